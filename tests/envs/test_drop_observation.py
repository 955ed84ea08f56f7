import gymnasium
import numpy as np
import pytest

from symtorch.envs.drop_observation import DropObservation
from symtorch.experiment.config.task import make_env


def test_a_box_loses_those_entries_and_their_bounds():
    whole = gymnasium.make("CartPole-v1")
    env = gymnasium.make(DropObservation(whole, [1, -1]).spec)
    np.testing.assert_array_equal(env.reset(seed=0)[0], whole.reset(seed=0)[0][[0, 2]])
    np.testing.assert_array_equal(env.observation_space.high, whole.observation_space.high[[0, 2]])


def test_a_goal_task_keeps_its_goals_and_its_reward():
    env = DropObservation(make_env("PointMaze_OpenDense-v3"), {"observation": [0, 1]})
    env.reset(seed=0)
    obs, reward, *_, info = env.step(np.ones(2))
    assert obs in env.observation_space and obs["observation"].shape == (2,)
    compute_reward = env.get_wrapper_attr("compute_reward")
    assert compute_reward(obs["achieved_goal"], obs["desired_goal"], info) == reward


@pytest.mark.parametrize(
    ("env_id", "entries", "cause"),
    [
        ("CartPole-v1", [4], "4 entries, counted from 0"),
        ("CartPole-v1", [0, 1, 2, 3], "drops all"),
        ("CartPole-v1", "1-2", "list of indices"),
        ("CartPole-v1", {"observation": [1]}, "list of indices"),
        ("FrozenLake-v1", [0], "only from an array"),
        ("PointMaze_Open-v3", [0], "by key"),
        ("PointMaze_Open-v3", {"observations": [0]}, "no key 'observations'.*observation"),
        ("PointMaze_Open-v3", {"desired_goal": [0]}, "must stay whole"),
    ],
)
def test_a_mistake_is_named(env_id, entries, cause):
    with pytest.raises(ValueError, match=cause):
        DropObservation(make_env(env_id), entries)
