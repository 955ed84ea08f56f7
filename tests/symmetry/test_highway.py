from copy import deepcopy

import numpy as np
import pytest
import torch

from symtorch import known_symmetry
from symtorch.experiment.config.task import make_env

FEATURES = ["presence", "x", "y", "vx", "vy", "heading", "cos_h", "sin_h", "lat_off", "ang_off"]


def highway(observation=(), **config):
    seen = {"type": "Kinematics", **dict(observation)}
    defaults = {"right_lane_reward": 0, "vehicles_count": 6, "observation": seen}
    return make_env("highway-fast-v0", config=defaults | config).unwrapped


def mirrored(env):
    twin, last = deepcopy(env), env.config["lanes_count"] - 1
    for car in twin.road.vehicles:
        car.position[1], car.heading = 4 * last - car.position[1], -car.heading
        car.target_lane_index = (*car.target_lane_index[:2], last - car.target_lane_index[2])
        car.on_state_update()
    return twin


def steps_that_differ(env, steps):
    """Play at random, beside a simulator that starts each step from the mirrored state."""
    mirror, element = known_symmetry(env).finite_part, torch.tensor(1)
    env.reset(seed=0)
    differ = 0
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        seen, *same, _ = mirrored(env).step(int(mirror.map_action(element, torch.tensor(action))))
        obs, *outcome, _ = env.step(action)
        image = mirror.map_obs(element, torch.tensor(obs))
        differ += not (np.allclose(image, seen, atol=1e-5) and np.allclose(outcome, same))
        if any(outcome[1:]):
            env.reset()
    return differ


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"observation": {"features": FEATURES, "vehicles_count": 9, "normalize": False}},
        {"observation": {"features_range": {"x": [-200, 200]}}},
        {"action": {"type": "DiscreteMetaAction", "longitudinal": False}},
        {"action": {"type": "DiscreteMetaAction", "lateral": False}},
    ],
)
def test_the_mirror_is_exact_on_two_lanes(config):
    env = highway(lanes_count=2, **config)
    assert known_symmetry(env).tolerance is None
    assert steps_that_differ(env, 15) == 0


def test_the_mirror_is_nearly_exact_on_three_lanes():
    env = highway()
    assert known_symmetry(env).order == 48 and known_symmetry(env).tolerance
    assert steps_that_differ(env, 40) <= 2


@pytest.mark.parametrize(
    "config",
    [
        {"right_lane_reward": 0.1},
        {"action": {"type": "ContinuousAction"}},
        {"observation": {"absolute": True}},
        {"observation": {"features_range": {"y": [-10, 20]}}},
        {"observation": {"features_range": {"y": [-6, 6]}}},
    ],
)
def test_only_the_orders_remain_where_the_mirror_does_not_fit(config):
    assert known_symmetry(highway(**config)).order == 24
