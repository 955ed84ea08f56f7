"""The MuJoCo simulation inside an environment."""

import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

FIELDS = ("qpos", "qvel", "act", "mocap_pos")
FREE_JOINT, SLIDE_JOINT = 0, 2  # mujoco.mjtJoint
# dm_control keeps its data four attributes down from an adapter for Gymnasium.
DEPTH, MAX_OBJECTS = 5, 500


class FloatingBase(NamedTuple):
    """Where a free body's quaternion and velocity begin in the state, and its pose at rest."""

    pose: int
    velocity: int
    rest: np.ndarray


class Physics:
    """MuJoCo's positions, velocities, activations and mocap positions, as one vector."""

    def __init__(self, data: Any) -> None:
        self.model, self._data = data.model, data
        self._ends = np.cumsum([getattr(data, name).size for name in FIELDS])
        self.size = int(self._ends[-1])

    @staticmethod
    def inside(core: Any) -> Physics | None:
        """The simulation that a bare environment holds, however it is built."""
        if (mujoco := sys.modules.get("mujoco")) is None:
            return None
        level = [core]
        for _ in range(DEPTH):
            owners = (each for each in level if not isinstance(each, type | ModuleType))
            level = [v for each in owners for v in getattr(each, "__dict__", {}).values()]
            for each in (vars(core).get("data"), *level):
                if isinstance(each, mujoco.MjData):
                    return Physics(each)
            level = level[:MAX_OBJECTS]
        return None

    @property
    def floating_bases(self) -> list[FloatingBase]:
        model, bases = self.model, []
        for joint in np.flatnonzero(model.jnt_type == FREE_JOINT):
            pose, velocity = model.jnt_qposadr[joint] + 3, model.nq + model.jnt_dofadr[joint]
            bases.append(FloatingBase(pose, velocity, model.qpos0[pose : pose + 4].copy()))
        return bases

    @property
    def places(self) -> np.ndarray:
        """Which entries are coordinates in space, and not angles, speeds or activations."""
        model, places = self.model, np.arange(self.size) >= self._ends[-2]
        places[model.jnt_qposadr[model.jnt_type == SLIDE_JOINT]] = True
        places[model.jnt_qposadr[model.jnt_type == FREE_JOINT, None] + np.arange(3)] = True
        return places

    @property
    def time(self) -> float:
        return self._data.time

    def read(self) -> np.ndarray:
        return np.concatenate([getattr(self._data, name) for name in FIELDS], axis=None)

    def write(self, state: np.ndarray) -> None:
        for name, values in zip(FIELDS, np.split(state, self._ends), strict=False):
            getattr(self._data, name).flat = values
        sys.modules["mujoco"].mj_forward(self.model, self._data)
