"""Small tasks with known answers. Importing this module registers some of them."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box, Dict, Discrete


class Corridor(gymnasium.Env):
    """Cells -2 to 2 and moves -1 to 1. Either end pays its reward and ends the episode."""

    def __init__(self, left=1.0, right=1.0, starts=(-1, 0, 1)):
        self.observation_space, self.action_space = Discrete(5, start=-2), Discrete(3, start=-1)
        self.ends, self.starts = {-2: left, 2: right}, starts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.choice(self.starts))
        return self.cell, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.cell += int(action)
        return self.cell, self.ends.get(self.cell, 0.0), self.cell in self.ends, False, {}


CORRIDOR_MIRROR = {
    "generators": [{"obs": {"swap": [[-2, 2], [-1, 1]]}, "action": {"swap": [-1, 1]}}]
}


class Counter(gymnasium.Env):
    """Shows its step count, always in the same array, and pays 1 a step until `length`."""

    def __init__(self, length=3, terminate=False, reward=1.0):
        self.observation_space, self.action_space = Box(0, 100, (1,)), Discrete(2)
        self.length, self.terminate, self.reward = length, terminate, reward
        self.obs = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.obs[0] = 0
        return self.obs, {}

    def step(self, action):
        self.obs += 1
        over = bool(self.obs[0] >= self.length)
        return self.obs, self.reward, over and self.terminate, over and not self.terminate, {}


class PointAtTheLight(gymnasium.Env):
    """One step: pick the lit side of a picture, or action 2 if `ignore` is set."""

    def __init__(self):
        self.observation_space = Dict(image=Box(0, 255, (6, 6, 1), np.uint8), ignore=Discrete(2))
        self.action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.ignore = self.np_random.integers(2, size=2).tolist()
        return self.observe(), {}

    def step(self, action):
        return self.observe(), float(action == (2 if self.ignore else self.side)), True, False, {}

    def observe(self):
        image = np.zeros((6, 6, 1), np.uint8)
        image[:, 4 * self.side : 4 * self.side + 2] = 255
        return {"image": image, "ignore": self.ignore}


LIGHT_MIRROR = {
    "generators": [{"obs": {"image": {"flip": 1}, "ignore": {}}, "action": {"swap": [0, 1]}}]
}


class Signaller(CartPoleEnv):
    """Signals a process once, part-way through training: the one that removes `fuse` does."""

    def __init__(self, fuse="", after=0, number=signal.SIGKILL, group=False):
        super().__init__()
        self.fuse, self.left, self.number, self.group = Path(fuse), after, number, group

    def step(self, action):
        self.left -= 1
        if self.left == 0 and self.fuse.is_file():
            self.fuse.unlink()
            os.kill(0 if self.group else os.getpid(), self.number)
        return super().step(action)


gymnasium.register("Signaller-v0", Signaller, max_episode_steps=200)
gymnasium.register("Counter-v0", Counter, disable_env_checker=True)
gymnasium.register("PointAtTheLight-v0", PointAtTheLight, reward_threshold=1.0)
