"""A walking task on a plain Gymnasium class, whose observation is put together from terms."""

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box

from tests.robot.robots import quadruped

VECTOR, AXIAL = np.array([1, -1, 1]), np.array([-1, 1, -1])
USUAL = ("height", "velocity", "spin", "gravity", "angles", "speeds", "command", "last")


class Walking(gymnasium.Env):
    """Follows a command with a PD controller of its own, whose actions are in a shuffled order.

    Args:
        lean: A sideways speed that the reward prefers.
    """

    def __init__(self, terms=USUAL, robot=None, noise=0.0, lean=0.0):
        self.terms, self.noise, self.lean = terms, noise, lean
        self.robot = robot or quadruped()
        self.world = mujoco.MjData(self.robot.model(actuator="motor"))
        self.world.model.actuator_ctrllimited[:] = False
        self.order = np.random.default_rng(0).permutation(12)
        self.action_space = Box(-1, 1, (12,), np.float64)
        self.observation_space = Box(-np.inf, np.inf, self.reset()[0].shape, np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.world.model, self.world)
        self.world.qvel = self.np_random.normal(0, 0.3, 18)
        self.command = self.np_random.uniform([0, -0.5, -1], [1, 0.5, 1])
        self.goal, self.phase = self.np_random.uniform(-1, 1, 2), self.np_random.random()
        self.last, self.age = np.zeros(12), 0
        return self.observe(), {}

    def step(self, action):
        data = self.world
        for _ in range(3):
            data.ctrl = 20 * (0.5 * action[self.order] - data.qpos[7:] + data.model.qpos0[7:])
            mujoco.mj_step(data.model, data)
        self.last, self.age, self.phase = action.copy(), self.age + 1, (self.phase + 0.03) % 1
        seen = self.parts()
        error = np.append(seen["velocity"][:2], seen["spin"][2]) - self.command - [0, self.lean, 0]
        reward = np.exp(-4 * error**2).sum() * ("command" in self.terms)
        reward -= np.linalg.norm(seen["goal"]) * ("goal" in self.terms)
        reward += seen["clock"][0] * (data.qpos[9] - data.qpos[12]) * ("clock" in self.terms)
        return self.observe(), float(reward), bool(seen["gravity"][2] > -0.99), self.age == 60, {}

    def parts(self):
        data, frame = self.world, np.zeros(9)
        mujoco.mju_quat2Mat(frame, data.qpos[3:7])
        frame = frame.reshape(3, 3)
        touching = data.model.geom_bodyid[data.contact.geom[:, 1]]
        return {
            "height": data.qpos[2:3],
            "velocity": data.qvel[:3] @ frame,
            "spin": data.qvel[3:6],
            "gravity": -frame[2],
            "attitude": data.qpos[3:7],
            "angles": data.qpos[7:],
            "speeds": data.qvel[6:],
            "contacts": np.bincount(touching, minlength=14)[2:] > 0,
            "command": self.command,
            "goal": (np.append(self.goal, 0) - data.qpos[:3]) @ frame,
            "clock": np.sin(2 * np.pi * self.phase + np.array([0, np.pi / 2])),
            "last": self.last,
        }

    def observe(self):
        parts = self.parts()
        obs = np.concatenate([parts[term] for term in self.terms], dtype=float)
        return obs + self.np_random.normal(0, self.noise, len(obs)) if self.noise else obs

    def mirrored_action(self, action):
        image = np.empty(12)
        image[self.order] = action[self.order][LEGS]
        return image

    def mirrored_obs(self, obs):
        """The true mirror, written out term by term."""
        parts = self.parts()
        ends = np.cumsum([len(parts[term]) for term in self.terms])
        signs = {"velocity": VECTOR, "gravity": VECTOR, "goal": VECTOR, "spin": AXIAL, "clock": -1}
        signs |= {"attitude": [1, *AXIAL], "command": [1, -1, -1]}
        images = []
        for term, part in zip(self.terms, np.split(obs, ends), strict=False):
            moved = part[LEGS] if term in ("angles", "speeds", "contacts") else part
            images.append(
                self.mirrored_action(part) if term == "last" else moved * signs.get(term, 1)
            )
        return np.concatenate(images)


LEGS = np.arange(12).reshape(2, 2, 3)[:, ::-1].ravel()
