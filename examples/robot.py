"""A two-wheeled robot learns to follow commands, with the mirror that is found in its model."""

import sys
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np

import symtorch
from symtorch.robot import describe, find_mirrors

STEPS = int(sys.argv[1]) if sys.argv[1:] else 2000
MODEL = Path(__file__).with_name("cart.xml")


class Cart(gymnasium.Env):
    """Drive forward and turn at the commanded speeds. Each action is a wheel's speed."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (11,), np.float64)
    action_space = gymnasium.spaces.Box(-20, 20, (2,))

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(MODEL))
        self.data = mujoco.MjData(self.model)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.command = self.np_random.uniform([-0.8, 0, -2], [0.8, 0, 2])
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple:
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, nstep=10)
        obs = self.observe()
        miss = abs(obs[0] - self.command[0]) + abs(obs[5] - self.command[2]) / 2
        return obs, -miss, False, False, {}

    def observe(self) -> np.ndarray:
        """The base's velocity and spin in its own frame, the wheels' speeds, and the command."""
        attitude = np.empty(9)
        mujoco.mju_quat2Mat(attitude, self.data.qpos[3:7])
        velocity = self.data.qvel[:3] @ attitude.reshape(3, 3)
        return np.concatenate([velocity, self.data.qvel[3:], self.command])


env = gymnasium.wrappers.TimeLimit(Cart(), 25)
mirrors = find_mirrors(MODEL)
print("Each joint's image and sign:", mirrors[0].joints)

# The model says how the joints move; we say what the observation and the action hold.
terms = {"obs": ["vector", "axial", "joints", "command"], "action": "joints"}
mirror = symtorch.load_symmetry(describe(mirrors[:1]) | terms, env)
print(symtorch.verify(env, mirror, steps=5 * STEPS))

agent = symtorch.SAC(env, mirror)
print(f"Mean return before training: {agent.evaluate().mean():.1f}")
agent.learn(STEPS)
print(f"Mean return after {STEPS:,} steps: {agent.evaluate().mean():.1f}")
