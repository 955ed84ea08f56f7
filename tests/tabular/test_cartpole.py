import gymnasium
import numpy as np
import pytest

import symtorch
from symtorch.envs.paper_cartpole import GRID, CartPoleConstants
from symtorch.tabular import PaperSettings, TabularLearner, cartpole_trials, paper_learner


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa"])
@pytest.mark.parametrize(("method", "space"), [("none", 1), ("orbit", 2), ("copy", 3)])
def test_the_compiled_path_gives_the_general_paths_table(algorithm, method, space):
    env = gymnasium.make("symtorch/PaperCartPole-v0", 120, action_space=space, start_noise=0.05)
    settings = PaperSettings(algorithm=algorithm, epsilon_end=0.02, ties="random")
    learner = TabularLearner(env, settings, symtorch.known_symmetry(env), method=method)
    trials = cartpole_trials(learner, [5, 6], 40, threads=2)
    general = learner.restarted(6)
    reward, length, failed = zip(*general.train(episodes=40), strict=True)
    assert np.array_equal(trials.q[1], general.q)
    assert not np.array_equal(trials.q[0], general.q)
    np.testing.assert_array_equal([each[1] for each in trials[1:]], [reward, length, failed])


def test_the_modified_sarsa_is_the_loop_that_the_paper_describes():
    settings = PaperSettings(lr=0.5, gamma=0.9, epsilon_decay=None, epsilon_steps=0, ties="first")
    learner = paper_learner(2, True, settings, CartPoleConstants(start_noise=0.05))
    env, q = learner.env, np.zeros((7, 2, 9, 2, 3))

    def project(obs):
        return tuple(
            np.abs(np.subtract(axis, x)).argmin() for axis, x in zip(GRID, obs, strict=True)
        )

    for episode in range(30):
        state, done = project(env.reset(seed=None if episode else 0)[0]), False
        action = q[state].argmax()
        while not done:
            obs, reward, failed, timed_out, _ = env.step(action)
            pair, state, done = (*state, action), project(obs), failed or timed_out
            action = q[state].argmax()
            q[pair] += 0.5 * (reward + 0.9 * q[state][action] * (not failed) - q[pair])
            np.flip(q)[pair] = q[pair]
    np.testing.assert_array_equal(cartpole_trials(learner, [0], 30).q.reshape(q.shape), q)


def test_a_changed_task_is_not_run_as_the_compiled_one():
    env = gymnasium.make("symtorch/PaperCartPole-v0")
    clipped = TabularLearner(gymnasium.wrappers.ClipReward(env, -1, 1))
    for learner in (
        clipped,
        TabularLearner(env, grid=[[-1, 1]] * 4),
        TabularLearner(env.unwrapped),
    ):
        with pytest.raises(ValueError, match="is compiled"):
            cartpole_trials(learner, [0], 1)
