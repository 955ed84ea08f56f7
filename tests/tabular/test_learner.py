import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Discrete

import symtorch
from symtorch.graph import FiniteMDP
from symtorch.tabular import TabularLearner, TabularSettings

CONVERGING = TabularSettings(lr=1, lr_decay=0.75, gamma=0.8, epsilon_end=1)


@pytest.mark.parametrize("method", ["none", "orbit", "copy"])
@pytest.mark.parametrize(("slip", "error"), [(0.0, 1e-4), (0.3, 0.03)])
def test_q_learning_converges_to_the_optimum(corridor, method, slip, error):
    env = corridor(slip=slip)
    learner = TabularLearner(env, CONVERGING, env.mirror(), method=method)
    learner.train(30_000)
    np.testing.assert_allclose(learner.q, env.optimal_q(0.8), atol=error)


@pytest.mark.parametrize("method", ["none", "orbit", "copy"])
def test_sarsa_converges_to_the_value_of_its_own_policy(corridor, method):
    env = corridor(pay=(1, 0, 0, 0, 1))
    settings = CONVERGING.model_copy(update={"algorithm": "sarsa"})
    learner = TabularLearner(env, settings, env.mirror(), method=method)
    learner.train(30_000)
    side = 0.5 / (1 - 0.5 * 0.8**2)  # under random actions, V(1) = (1 + 0.8 * 0.8 V(1)) / 2
    np.testing.assert_allclose(learner.q[2:4], [[0.8 * side] * 2, [0.64 * side, 1]], atol=0.02)


def test_algorithm_2_converges_under_a_lopsided_reward_where_copying_cannot(corridor):
    env = corridor(pay=(-1, 0.3, 0, 0, 2))
    settings = TabularSettings(lr=1, gamma=0.8, epsilon_end=1)
    dynamics = env.mirror().dynamics_only(env.transition_reward, env.transition_terminated)
    relabelling, copying = (TabularLearner(env, settings, x) for x in (dynamics, env.mirror()))
    relabelling.train(500)
    copying.train(500)
    np.testing.assert_allclose(relabelling.q, env.optimal_q(0.8))
    assert np.abs(copying.q - env.optimal_q(0.8)).max() > 1
    with pytest.raises(ValueError, match="dynamics alone"):
        TabularLearner(env, settings, dynamics, method="copy")


def test_a_time_out_is_not_a_termination(corridor):
    env = corridor()
    learner = TabularLearner(
        wrappers.TimeLimit(env, 1), CONVERGING.model_copy(update={"lr_decay": 0})
    )
    assert {each.length for each in learner.train(1000)} == {1}
    np.testing.assert_allclose(learner.q, env.optimal_q(0.8))


def test_actions_may_start_anywhere(corridor):
    env = wrappers.TransformAction(corridor(), lambda action: action + 7, Discrete(2, start=-7))
    learner = TabularLearner(env, CONVERGING)
    learner.train(1000)
    assert [learner.greedy(obs) for obs in (-1, 1)] == [-7, -6]


def test_one_seed_fixes_a_run_however_it_is_paused(corridor):
    whole = TabularLearner(corridor(slip=0.2), seed=3)
    paused, other = whole.restarted(3, corridor(slip=0.2)), whole.restarted(4, corridor(slip=0.2))
    episodes = whole.train(700)
    assert [each for _ in range(100) for each in paused.train(7)] == episodes
    assert np.array_equal(paused.q, whole.q)
    assert other.train(700) != episodes


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa"])
def test_masked_actions_are_neither_taken_nor_bootstrapped_from(algorithm):
    env = gymnasium.make("symtorch/Graph-v0", rewards=-np.ones(100))
    settings = TabularSettings(algorithm=algorithm, lr=1, gamma=0.1, epsilon_end=1)
    learner, allowed = TabularLearner(env, settings), FiniteMDP.from_env(env).allowed
    learner.train(20_000)
    assert not learner.q[~allowed].any()
    np.testing.assert_allclose(learner.q[allowed], -1 / 0.9, atol=1e-3)


def test_random_actions_and_ties_are_uniform():
    class Bandit(gymnasium.Env):
        observation_space, action_space = Discrete(1), Discrete(4)

        def reset(self, *, seed=None):
            return 0, {"action_mask": [1, 0, 1, 1]}

        def step(self, action):
            taken.append(action)
            return 0, 0.0, False, False, {}

    for chance in (0, 1):
        taken = []
        TabularLearner(Bandit(), TabularSettings(epsilon_steps=0, epsilon_end=chance)).train(9000)
        np.testing.assert_allclose(np.bincount(taken), [3000, 0, 3000, 3000], rtol=0.06)


def test_tuple_observations_learn_to_stick_on_twenty_one():
    env = gymnasium.make("Blackjack-v1")
    learner = TabularLearner(env, TabularSettings(lr=1, lr_decay=1))
    learner.train(4000)
    stick, hit = learner.q[learner.states.index((21, 10, 0))]
    assert stick > 0 > hit


def test_the_mirror_lets_a_grid_balance_gymnasiums_cart_pole():
    env, other = gymnasium.make("CartPole-v1"), gymnasium.make("CartPole-v1")
    grid = [[0], [0], [-0.1, -0.03, 0.03, 0.1], [-1, -0.3, 0.3, 1]]
    settings = TabularSettings(lr=1, lr_decay=0.6)
    learner = TabularLearner(env, settings, symtorch.known_symmetry(env), grid=grid)
    untrained = learner.evaluate(other, 3)
    learner.train(10_000)
    assert untrained < 20 < 100 < learner.evaluate(other, 3)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda env: TabularLearner(gymnasium.make("Pendulum-v1"), grid=3), "Discrete actions"),
        (lambda env: TabularLearner("FrozenLake-v1"), "expected one environment"),
        (lambda env: TabularLearner(env, method="copy"), "needs a symmetry"),
        (lambda env: TabularLearner(env, method="random"), "must be one of"),
        (lambda env: TabularLearner(env, None, np.zeros((2, 5), int)), r"shape \(5, 2\)"),
        (lambda env: TabularLearner(env).train(), "how long"),
        (lambda env: TabularLearner(env).update(0, 2, 0.0, 1, False), "2 is not in Discrete"),
        (lambda env: TabularLearner(env).update(0, 1, np.nan, 1, False), "must be finite"),
        (lambda env: TabularLearner(env).greedy(0, [0, 0]), "allow an action"),
        (lambda env: TabularSettings(learning_rate=1), "unknown key"),
    ],
)
def test_misuse_names_its_cause(corridor, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(corridor())


def test_a_pickled_learner_goes_on_as_the_original_does():
    learner = TabularLearner(gymnasium.make("CliffWalking-v1"))
    learner.train(100)
    learner.update(0, 1, -1, 1, False)
    twin = pickle.loads(pickle.dumps(learner))
    assert twin.train(500) == learner.train(500)
    np.testing.assert_array_equal(twin.q, learner.q)
