"""Written-out policies for Gymnasium-Robotics' goal tasks, and their transitions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symtorch.batches import map_arrays

Policy = Callable[[Any], np.ndarray]

STRIDE = 0.05  # metres that a full action moves the gripper's target
UP = np.array([0, 0, 1.0])
NOISE = 0.1


def towards(obs: Any, target: np.ndarray, fingers: float = 0) -> np.ndarray:
    move = (target - obs["observation"][:3]) / STRIDE
    return np.append(move / max(1, np.abs(move).max()), fingers)


def reach(obs: Any) -> np.ndarray:
    return towards(obs, obs["desired_goal"])


def push(obs: Any, pace: float = 0.5) -> np.ndarray:
    """Go over the object to its far side, come down, and push."""
    gripper, place = obs["observation"][:3], obs["achieved_goal"]
    left, offset = (obs["desired_goal"] - place) * (1 - UP), (gripper - place) * (1 - UP)
    if (distance := float(np.linalg.norm(left))) < 0.02:
        return np.zeros(4)
    ahead, height = left / distance, gripper[2] - place[2]
    along = offset @ ahead
    if along < -0.02 and np.linalg.norm(offset - along * ahead) < 0.02:
        depth = pace * min(distance, 0.06) - 0.035 if height < 0.015 else -0.06
        return towards(obs, place + depth * ahead)
    if height < 0.04 and np.linalg.norm(offset) < 0.09 and along > -0.04:
        return towards(obs, gripper + STRIDE * UP)
    return towards(obs, place - 0.06 * ahead + 0.06 * UP * (along > -0.04))


def slide(obs: Any) -> np.ndarray:
    """Strike the puck towards the goal while it is within reach. It seldom stops there."""
    moving = np.linalg.norm(obs["observation"][14:16] + obs["observation"][20:22]) > 0.012
    return np.zeros(4) if moving or obs["achieved_goal"][0] > 1.25 else push(obs, pace=1.5)


def pick_and_place(obs: Any) -> np.ndarray:
    offset, opening = obs["observation"][6:9], obs["observation"][9:11].sum()
    if np.linalg.norm(offset) > 0.02:
        above = STRIDE * UP * (np.linalg.norm(offset[:2]) > 0.015)
        return towards(obs, obs["achieved_goal"] + above, 1)
    target = obs["achieved_goal"] if opening > 0.055 else obs["desired_goal"] - offset
    return towards(obs, target, -1)


def roll(obs: Any) -> np.ndarray:
    return 4 * (obs["desired_goal"] - obs["achieved_goal"]) - obs["observation"][2:]


POLICIES: dict[str, Policy] = {
    "FetchReach-v4": reach,
    "FetchPush-v4": push,
    "FetchSlide-v4": slide,
    "FetchPickAndPlace-v4": pick_and_place,
    "PointMaze_Open-v3": roll,
}


def act(policy: Policy, obs: Any, exploring: float, rng: np.random.Generator) -> np.ndarray:
    """A slightly noisy action; or, with the chance `exploring`, a random one."""
    action = policy(obs).clip(-1, 1)
    if rng.random() < exploring:
        return rng.uniform(-1, 1, action.shape)
    return (action + rng.normal(0, NOISE, action.shape)).clip(-1, 1)


def play(env: Any, policy: Policy, steps: int, seed: int, exploring: float) -> dict[str, Any]:
    """Transitions in time order, as `Monitor` takes them."""
    rng, obs, rows = np.random.default_rng(seed), env.reset(seed=seed)[0], []
    for _ in range(steps):
        row = {"obs": obs, "action": act(policy, obs, exploring, rng)}
        obs, reward, terminated, truncated, _ = env.step(row["action"])
        rows.append(row | {"reward": reward, "next_obs": obs, "terminated": terminated})
        obs = env.reset()[0] if terminated or truncated else obs
    return map_arrays(lambda *column: np.stack(column), *rows)
