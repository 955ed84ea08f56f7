"""The task: walk at the commanded speeds."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer
from gymnasium.spaces import Box

from symtorch.envs.quadruped.legs import find_legs, home_pose
from symtorch.envs.quadruped.scene import CAMERA, FLOOR, TIMESTEP, build_scene, fit_to_size
from symtorch.robot import load_spec

SUBSTEPS = 10
DT = SUBSTEPS * TIMESTEP
ACTION_SCALE = 0.4
START_NOISE = 0.1
# The errors of the forward, sideways and turning speeds at which the reward falls to 1/e.
SPEED_ERRORS = np.array([0.5, 0.5, 1.0])
ACTION_CHANGE_COST = 0.05
FALLEN = 0.5  # The cosine of the base's tilt.


class Quadruped(gymnasium.Env[np.ndarray, np.ndarray]):
    """A four-legged robot on a flat floor follows a command of three speeds.

    An action sets each servo's target, within ±0.4 radians of the home pose, 20 times a second. The
    observation is the base's velocity and spin and the direction of gravity, all in the base's
    frame; the command; the joints' offsets from the home pose and their speeds; and the last
    action. See docs/legged-robots.md for the reward.

    Args:
        model: An MJCF or URDF file of a robot that faces along x. Its keyframe "home" is the home
            pose; without one, each foot stands below its hip on a bent leg.
        forward: The range of forward commands, in m/s. Each episode draws one command.
        sideways, turn: The largest commands to either side, in m/s and rad/s.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": round(1 / DT)}  # noqa: RUF012

    def __init__(
        self,
        model: str | PathLike[str],
        forward: Sequence[float] = (0.0, 1.0),
        sideways: float = 0.3,
        turn: float = 1.0,
        render_mode: str | None = None,
    ) -> None:
        if np.shape(forward) != (2,):
            raise ValueError(f"forward is a range, such as [0, 1], not {forward!r}")
        self.commands = np.sort(np.array([forward, (-sideways, sideways), (-turn, turn)], float)).T
        spec = load_spec(model)
        try:
            self.model = build_scene(spec)
            self.legs = find_legs(self.model)
        except ValueError as error:
            raise ValueError(f"{model} cannot walk: {error}") from None
        fit_to_size(self.model, float(np.mean([leg.length for leg in self.legs])))
        self.data, self.home = mujoco.MjData(self.model), home_pose(self.model, self.legs)
        self._home_targets = self.home[self.model.actuator_trnid[:, 0] - 1]
        self.command, self.last_action = np.zeros(3), np.zeros(self.model.nu)
        self.observation_space = Box(-np.inf, np.inf, self._observe().shape)
        self.action_space = Box(-1, 1, (self.model.nu,))
        self.render_mode = render_mode
        self._renderer = MujocoRenderer(self.model, self.data, None, 480, 360, camera_name=CAMERA)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Stand still near the home pose. `options` may give the "command"."""
        super().reset(seed=seed)
        command = (options or {}).get("command", self.np_random.uniform(*self.commands))
        offsets = self.np_random.uniform(-START_NOISE, START_NOISE, len(self.home))
        rest = np.zeros(len(self.home) + self.model.nu)
        self.set_observation(np.r_[np.zeros(8), -1, np.reshape(command, 3), offsets, rest])
        if self.render_mode == "human":
            self.render()
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        action, data = np.asarray(action, float).clip(-1, 1), self.data
        data.ctrl = self._home_targets + ACTION_SCALE * action
        before = data.qpos.copy()
        mujoco.mj_step(self.model, data, SUBSTEPS)
        # The mean speeds over the step are far smoother than those at its end.
        mean = np.empty(self.model.nv)
        mujoco.mj_differentiatePos(self.model, mean, DT, before, data.qpos)
        attitude = self._attitude()
        speeds = np.array([*(mean[:3] @ attitude[:, :2]), mean[5]])
        tracking = np.exp(-np.square((speeds - self.command) / SPEED_ERRORS).sum())
        change, upright = np.square(action - self.last_action).mean(), attitude[2, 2]
        reward = tracking - (1 - upright**2) - ACTION_CHANGE_COST * change
        self.last_action = action
        if self.render_mode == "human":
            self.render()
        return self._observe(), float(reward), bool(upright < FALLEN), False, {"speeds": speeds}

    def set_observation(self, obs: np.ndarray) -> None:
        """Enter a state that shows `obs`, with the lowest foot on the floor."""
        model, data, obs = self.model, self.data, np.array(obs, float)
        velocity, spin, gravity, self.command = obs[:12].reshape(4, 3)
        offsets, rates, self.last_action = np.split(obs[12:], [len(self.home), 2 * len(self.home)])
        mujoco.mj_resetData(model, data)
        mujoco.mju_quatZ2Vec(data.qpos[3:7], gravity * (1, 1, -1))
        data.qpos[:3], data.qpos[7:] = (0, 0, 10), self.home + offsets
        data.qvel = np.r_[self._attitude() @ velocity, spin, rates]
        mujoco.mj_kinematics(model, data)
        floor = model.geom(FLOOR).id
        gaps = (mujoco.mj_geomDistance(model, data, floor, leg.foot, 20, None) for leg in self.legs)
        data.qpos[2] -= min(gaps) + 1e-6  # Or rounding would decide whether it touches.
        mujoco.mj_forward(model, data)

    def render(self) -> Any:
        return self._renderer.render(self.render_mode)

    def close(self) -> None:
        self._renderer.close()

    def _attitude(self) -> np.ndarray:
        matrix = np.empty(9)
        mujoco.mju_quat2Mat(matrix, self.data.qpos[3:7])
        return matrix.reshape(3, 3)

    def _observe(self) -> np.ndarray:
        attitude, qpos, qvel = self._attitude(), self.data.qpos, self.data.qvel
        base = qvel[:3] @ attitude, qvel[3:6], -attitude[2], self.command
        joints = qpos[7:] - self.home, qvel[6:], self.last_action
        return np.concatenate([*base, *joints], dtype=np.float32)
