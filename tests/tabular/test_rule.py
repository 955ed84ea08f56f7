import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import symtorch
from symtorch.tabular import TabularLearner, TabularSettings

# (obs, action, reward, next_obs, terminated, next_action), learned with alpha = gamma = 1/2.
TRACE = [(1, 1, 8.0, 2, True, 0), (0, 0, 2.0, -1, False, 1), (-1, 0, 8.0, -2, True, 0)]
TRACE += [(0, 1, 2.0, 1, False, 1)]
# Plain: Q(1,1) = 4; Q(0,0) = 1; Q(-1,0) = 4; Q(0,1) = (2 + 4/2) / 2 = 2.
PLAIN = [[0, 0], [4, 0], [1, 2], [0, 4], [0, 0]]
# Mirrored, the first step sets Q(-1,0) = 4 too. The second gives (2 + 4/2) / 2 = 2 by the maximum,
# and (2 + 0) / 2 = 1 by SARSA's action. The third gives 6, and the fourth averages in 2 + 6/2.
MIRRORED_Q = [[0, 0], [6, 0], [3.5, 3.5], [0, 6], [0, 0]]
MIRRORED_SARSA = [[0, 0], [6, 0], [3, 3], [0, 6], [0, 0]]


def halves(**more):
    return TabularSettings(lr=0.5, gamma=0.5, **more)


@pytest.mark.parametrize(
    ("algorithm", "method", "expected"),
    [
        ("q_learning", "none", PLAIN),
        ("sarsa", "none", PLAIN),
        ("q_learning", "orbit", MIRRORED_Q),
        ("q_learning", "copy", MIRRORED_Q),
        ("sarsa", "orbit", MIRRORED_SARSA),
        ("sarsa", "copy", MIRRORED_SARSA),
    ],
)
def test_updates_follow_a_worked_trace(corridor, algorithm, method, expected):
    env = corridor()
    learner = TabularLearner(env, halves(algorithm=algorithm), env.mirror(), method=method)
    for transition in TRACE:
        learner.update(*transition)
    assert learner.q.tolist() == expected


@pytest.mark.parametrize(
    ("algorithm", "method", "own", "image"),
    [
        ("q_learning", "none", 3.0, 10.0),  # (2 + 8/2) / 2
        ("q_learning", "orbit", 3.0, 7.5),  # (10 + 2 + 6/2) / 2
        ("q_learning", "copy", 3.0, 3.0),
        ("sarsa", "none", 2.0, 10.0),  # (2 + 4/2) / 2
        ("sarsa", "orbit", 2.0, 6.5),  # (10 + 2 + 2/2) / 2
        ("sarsa", "copy", 2.0, 2.0),
    ],
)
def test_each_method_differs_on_a_lopsided_table(corridor, algorithm, method, own, image):
    env = corridor()
    learner = TabularLearner(env, halves(algorithm=algorithm), env.mirror(), method=method)
    learner.q[1:4] = [[6, 2], [10, 0], [4, 8]]
    learner.update(0, 1, 2.0, 1, False, 0)
    assert learner.q[1:4].tolist() == [[6, 2], [image, own], [4, 8]]


def test_algorithm_2_evaluates_the_reward_on_the_mapped_transition(corridor):
    env = corridor(pay=(-6, 0, 0, 0, 8))
    dynamics = env.mirror().dynamics_only(env.transition_reward, env.transition_terminated)
    learner = TabularLearner(env, halves(), dynamics)
    learner.update(1, 1, 8.0, 2, True)
    assert (learner.q[3, 1], learner.q[1, 0]) == (4, -3)


def spaces(states, actions):
    env = gymnasium.Env()
    env.observation_space, env.action_space = Discrete(states), Discrete(actions)
    return env


@pytest.mark.parametrize("method", ["orbit", "copy"])
def test_each_distinct_pair_is_updated_once(method):
    env = spaces(3, 5)
    turn = {"obs": {"swap": [[1, 2]]}, "action": {"cycle": [[1, 2, 3, 4]]}}
    symmetry = symtorch.load_symmetry({"generators": [turn]}, env)
    learner = TabularLearner(env, halves(), symmetry, method=method)
    learner.update(0, 0, 8.0, 0, True)  # all four elements fix this pair
    learner.update(1, 0, 4.0, 0, True)  # two elements lead to its one image
    learner.update(1, 1, 2.0, 0, True)  # a quarter turn is not its own inverse
    assert learner.q.tolist() == [[4, 0, 0, 0, 0], [2, 1, 0, 1, 0], [2, 0, 1, 0, 1]]


@pytest.mark.parametrize("method", ["orbit", "copy"])
def test_a_single_map_scales_by_eta_until_it_leaves_the_table(method):
    env = spaces(4, 1)
    shift = symtorch.CallableSymmetry(env, lambda s: s + 2, lambda s, a: a, eta=3)
    learner = TabularLearner(env, halves(), shift, method=method)
    learner.update(1, 0, 8.0, 1, True)
    learner.update(0, 0, 0.0, 1, False)
    assert learner.q.ravel().tolist() == [1, 4, 3, 12]
    learner.update(3, 0, 24.0, 3, True)
    assert learner.q.ravel().tolist() == [1, 4, 3, 18]


@pytest.mark.parametrize("method", ["orbit", "copy"])
def test_orbits_need_no_group(method):
    orbits = np.array([[7, -1], [-1, 7], [7, 3]])
    learner = TabularLearner(spaces(3, 2), halves(), orbits, method=method)
    learner.update(1, 1, 8.0, 0, True)
    learner.update(0, 1, 2.0, 2, False)
    assert learner.q.tolist() == [[4, 2], [0, 4], [4, 0]]


def test_the_mask_of_the_next_state_moves_with_the_transition(corridor):
    env = corridor()
    learner = TabularLearner(env, halves(), env.mirror(), method="orbit")
    learner.q[[1, 3]] = [[100, 8], [4, 100]]
    learner.update(0, 1, 0.0, 1, False, next_mask=[1, 0])
    assert learner.q[2].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"epsilon_decay": 0.5, "epsilon_end": 0}, [1, 0.5, 0.25, 0.125]),
        ({"epsilon_decay": 0.5, "epsilon_end": 0.3}, [1, 0.5, 0.3, 0.3]),
        ({"epsilon_start": 0.9, "epsilon_end": 0.1, "epsilon_steps": 2}, [0.9, 0.5, 0.1, 0.1]),
    ],
)
def test_exploration_follows_its_schedule(corridor, schedule, expected):
    learner = TabularLearner(corridor(), TabularSettings(**schedule))
    for chance in expected:
        assert learner.epsilon == pytest.approx(chance)
        learner.train(1)
