"""Small tasks whose symmetries are known by construction."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from symtorch.diagnose.data.play import Budget, Player

MIRROR = {"generators": [{"obs": {"negate": "all"}, "action": {"negate": "all"}}]}


def record(env, steps, seed=0):
    player = Player(env, seed, Budget(steps))
    return player.sample(player.play(1)).transitions


class Drift(gymnasium.Env):
    """A noisy point in the plane, with a quadratic cost. It reuses its observation array."""

    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(-1, 1, (2,), np.float64)

    def __init__(self, start=0.0, noise=(0.05, 0.05), pull=0.9, walls=(-9, 9), goal=0.0):
        self.start, self.noise, self.pull, self.walls, self.goal = start, noise, pull, walls, goal
        self.place = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[:], self.age = self.start + self.np_random.normal(0, 0.5, 2), 0
        return self.place, {}

    def step(self, action):
        noise = self.np_random.normal(0, self.noise[int(self.place[0] > 0)], 2)
        self.place[:] = self.pull * self.place + 0.2 * action + noise
        self.age += 1
        ended = not self.walls[0] < self.place[0] < self.walls[1]
        return self.place, -np.square(self.place - self.goal).sum(), ended, self.age == 20, {}


class Corridor(gymnasium.Env):
    """A slippery walk with Dict observations, whose discrete values do not start at 0."""

    observation_space = Dict(cell=Discrete(7, start=-3), speed=Box(-1, 1, (1,)))
    action_space = Discrete(3, start=-1)
    mirror = {  # noqa: RUF012
        "generators": [
            {
                "obs": {"cell": {"swap": [[-3, 3], [-2, 2], [-1, 1]]}, "speed": {"negate": [0]}},
                "action": {"swap": [[-1, 1]]},
            }
        ]
    }

    def __init__(self, slips=(0.2, 0.2)):
        self.slips = slips

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 1
        return self._observe(0), {}

    def step(self, action):
        move = 0 if self.np_random.random() < self.slips[int(action > 0)] else int(action)
        self.cell += move
        ended = abs(self.cell) == 3
        return self._observe(move), float(ended), ended, False, {}

    def _observe(self, move):
        return {"cell": self.cell, "speed": np.array([move], np.float32)}
