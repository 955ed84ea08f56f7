import itertools

import gymnasium
import numpy as np
import torch
from gymnasium.utils.env_checker import check_env

import symtorch


def play(env, planes, action):
    env.agent, env.goal = (tuple(np.argwhere(plane)[0]) for plane in np.asarray(planes))
    return env.step(int(action))[:3]


def test_the_grid_follows_the_gymnasium_interface():
    env = gymnasium.make("symtorch/GridGoal-v0")
    check_env(env.unwrapped)
    assert (env.spec.max_episode_steps, env.spec.reward_threshold) == (30, 0.9)


def test_start_and_goal_cover_every_distinct_pair():
    env = gymnasium.make("symtorch/GridGoal-v0", size=2)
    pairs = {tuple(env.reset(seed=seed)[0].reshape(2, 4).argmax(1)) for seed in range(200)}
    assert pairs == set(itertools.permutations(range(4), 2))


def test_all_eight_symmetries_commute_with_the_simulator():
    env = gymnasium.make("symtorch/GridGoal-v0", size=3).unwrapped
    symmetry = symtorch.known_symmetry(env)
    assert symmetry.order == 8
    for cells in itertools.permutations(range(9), 2):
        obs = torch.eye(9)[list(cells)].view(2, 3, 3)
        for action, g in itertools.product(torch.arange(4), range(8)):
            after, *outcome = play(env, obs, action)
            mapped, *mapped_outcome = play(
                env, symmetry.map_obs(g, obs), symmetry.map_action(g, action)
            )
            assert np.array_equal(mapped, symmetry.map_obs(g, torch.tensor(after)))
            assert outcome == mapped_outcome
