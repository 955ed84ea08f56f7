import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import symtorch


class Corridor(gymnasium.Env):
    """States -2 to 2 and moves -1 and +1, as the actions 0 and 1. Any state may be the first."""

    def __init__(self, pay=(1.0, 0.0, -0.2, 0.0, 1.0), slip=0.0):
        self.observation_space, self.action_space = Discrete(5, start=-2), Discrete(2)
        self.pay, self.slip = np.array(pay), slip

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = int(self.np_random.integers(-1, 2))
        return self.at, {}

    def step(self, action):
        self.at += (2 * action - 1) * (-1 if self.np_random.random() < self.slip else 1)
        return self.at, self.pay[self.at + 2], abs(self.at) == 2, False, {}

    def transition_reward(self, obs, action, next_obs):
        return next_obs.double().new_tensor(self.pay)[next_obs + 2]

    def transition_terminated(self, obs, action, next_obs):
        return next_obs.abs() == 2

    def mirror(self):
        swaps = {"obs": {"swap": [[-2, 2], [-1, 1]]}, "action": {"swap": [[0, 1]]}}
        return symtorch.load_symmetry({"generators": [swaps]}, self)

    def optimal_q(self, gamma):
        q = np.zeros((5, 2))
        for _ in range(1000):
            arrive = self.pay + gamma * q.max(1)
            moves = np.stack([arrive[:-2], arrive[2:]], 1)
            q[1:4] = (1 - self.slip) * moves + self.slip * moves[:, ::-1]
        return q


@pytest.fixture(scope="session")
def corridor():
    return Corridor
