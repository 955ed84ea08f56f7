"""Small tasks with known answers. Importing this module registers some of them."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete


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


class Trapdoor(gymnasium.Env):
    """Two steps. The second costs 1, and its only legal action is the side that is shown."""

    action_space = Discrete(2)

    def __init__(self, mask_in="info", sides=(0, 1)):
        self.in_obs, self.sides = mask_in == "obs", sides
        place = Discrete(3)
        masks = Box(0, 1, (2,), np.int8)
        self.observation_space = Dict(place=place, action_mask=masks) if self.in_obs else place

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 2
        return self.observe()

    def step(self, action):
        if self.place != 2 and action != self.place:
            raise RuntimeError("an illegal action")
        over = self.place != 2
        self.place = self.place if over else int(self.np_random.choice(self.sides))
        obs, info = self.observe()
        return obs, -1.0 * over, over, False, info

    def observe(self):
        mask = np.int8([self.place != 1, self.place != 0])
        if self.in_obs:
            return {"place": self.place, "action_mask": mask}, {}
        return self.place, {"action_mask": mask}


TRAPDOOR_MIRROR = {"generators": [{"obs": {"swap": [0, 1]}, "action": {"swap": [0, 1]}}]}


class LongWalk(gymnasium.Env):
    """A line whose only reward is at its far end, seen in any units."""

    action_space = Discrete(2)

    def __init__(self, prize=1.0, cost=0.0, offset=0.0, scale=1.0, length=8):
        self.prize, self.cost, self.offset, self.scale, self.length = (
            prize,
            cost,
            offset,
            scale,
            length,
        )
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.observe(), {}

    def step(self, action):
        # Which action leads on depends on the place, so the observation matters.
        self.place = max(0, self.place + (1 if action == (self.place >= 4) else -1))
        there = self.place == self.length
        return self.observe(), self.prize if there else -self.cost, there, False, {}

    def observe(self):
        return self.offset + self.scale * np.array([self.place, 0.3])


class Dials(gymnasium.Env):
    """One step: set each dial to the value shown. `together` pays only if all are right."""

    def __init__(self, counts, together=False):
        self.together, start = together, -np.ones_like(counts)
        self.observation_space = MultiDiscrete(counts, start=start)
        self.action_space = MultiDiscrete(counts, start=start)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers(self.action_space.nvec) - 1
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        right = action == self.shown
        return self.shown, float(right.all() if self.together else right.mean()), True, False, {}


class Faulty(CartPoleEnv):
    """Goes wrong on its `after`-th step, for as long as the file `fuse` exists."""

    def __init__(self, fuse, after, fault):
        super().__init__()
        self.fuse, self.left, self.fault = Path(fuse), after, fault

    def step(self, action):
        obs, reward, *rest = super().step(action)
        self.left -= 1
        if self.left or not self.fuse.exists():
            return obs, reward, *rest
        if self.fault == "raise":
            raise ConnectionError("the simulator has gone")
        return (obs * np.nan, reward, *rest) if self.fault == "obs" else (obs, np.nan, *rest)


gymnasium.register("Trapdoor-v0", Trapdoor)
gymnasium.register("Faulty-v0", Faulty, max_episode_steps=200, disable_env_checker=True)
