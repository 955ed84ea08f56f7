"""Small tasks with continuous actions or goals, and known answers."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary


class Regulator(gymnasium.Env):
    """x' = Ax + Bu, at a cost of x'Qx + u'Ru. The plant is unstable, and couples its states."""

    A, B = np.array([[1.02, 0.3], [0, 0.9]]), np.array([[0.1], [0.5]])
    Q, R = np.diag([1.0, 0.2]), np.eye(1) * 0.5

    def __init__(self):
        self.observation_space, self.action_space = Box(-np.inf, np.inf, (2,), float), Box(-3, 3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 2)
        return self.x, {}

    def step(self, u):
        cost, self.x = self.x @ self.Q @ self.x + u @ self.R @ u, self.A @ self.x + self.B @ u
        return self.x, -cost, False, False, {}


class Aim(gymnasium.Env):
    """One step: the best action is `centre` plus the observation."""

    def __init__(self, low, high, centre, shape=(2,), dtype=np.float32, reward_scale=1.0):
        self.observation_space = Box(-1, 1, shape)
        self.action_space = Box(
            np.full(shape, low, dtype), np.full(shape, high, dtype), dtype=dtype
        )
        self.centre, self.reward_scale = centre, reward_scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = self.np_random.uniform(-1, 1, self.observation_space.shape).astype(np.float32)
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action)
        miss = np.abs(action - self.centre - self.obs).clip(max=5).mean()
        return self.obs, -miss * self.reward_scale, True, False, {}


class Walk(gymnasium.Env):
    """A point in the plane, which pays `rewards[1]` within 0.15 of its goal."""

    def __init__(self, rewards=(-1.0, 0.0), ends=False):
        plane = Box(-np.inf, np.inf, (2,))
        self.observation_space = Dict(observation=plane, achieved_goal=plane, desired_goal=plane)
        self.action_space, self.rewards, self.ends = Box(-1, 1, (2,)), np.array(rewards), ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        return self.shown(), {}

    def step(self, action):
        self.place = self.place + 0.25 * action / max(1, np.linalg.norm(action))
        goals = self.place, self.goal
        outcome = self.compute_reward(*goals, {}), self.compute_terminated(*goals, {})
        return self.shown(), *outcome, False, {"is_success": self.arrived(*goals)}

    def shown(self):
        return everywhere(self.place.copy()) | {"desired_goal": self.goal.copy()}

    def arrived(self, achieved, desired):
        return np.linalg.norm(achieved - desired, axis=-1) < 0.15

    def compute_reward(self, achieved, desired, info):
        return self.rewards[self.arrived(achieved, desired).astype(int)]

    def compute_terminated(self, achieved, desired, info):
        return self.ends and bool(self.arrived(achieved, desired))  # for one row alone


def everywhere(entries):
    return dict.fromkeys(("observation", "achieved_goal", "desired_goal"), entries)


PLANE = {
    "generators": [{"obs": everywhere({"negate": [1]}), "action": {"negate": [1]}}],
    "rotation": {"obs": everywhere([[0, 1]]), "action": [[0, 1]]},
    "translation": [{"obs": everywhere([axis])} for axis in (0, 1)],
}


class Bits(gymnasium.Env):
    """Flip bits to match a pattern. It has no `compute_terminated`, and takes one row at a time."""

    def __init__(self, count=10):
        bits, self.action_space = MultiBinary(count), Discrete(count)
        self.observation_space = Dict(achieved_goal=bits, desired_goal=bits)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.action_space.n), dtype="i1")
        return {"achieved_goal": self.bits, "desired_goal": self.goal}, {}

    def step(self, action):
        self.bits[action] ^= 1
        reward = self.compute_reward(self.bits, self.goal, {})
        obs = {"achieved_goal": self.bits, "desired_goal": self.goal}
        return obs, reward, reward == 0, False, {"success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return -float(achieved.tobytes() != desired.tobytes())


gymnasium.register("Regulator-v0", Regulator, max_episode_steps=10)
gymnasium.register("Walk-v0", Walk, max_episode_steps=15)
gymnasium.register("Bits-v0", Bits, max_episode_steps=12)
