"""What MuJoCo computes in random states and in their images."""

from collections.abc import Callable
from functools import cached_property

import mujoco
import numpy as np

from symtorch.robot.coordinates import StateMap
from symtorch.robot.skeleton import BALL, Skeleton

STATES = 24
# In radians, or for a slide in tenths of the robot's size.
SWING, SPEED = 0.6, 3.0
INSTANT = 1e-6

State = tuple[np.ndarray, np.ndarray]


class Simulation:
    """Random states of a robot in the air, away from its limits, and their mirror images."""

    def __init__(self, skeleton: Skeleton, state_map: StateMap) -> None:
        self._skeleton, self._model, self._map = skeleton, skeleton.model, state_map
        self._data, self._rng = mujoco.MjData(self._model), np.random.default_rng(0)
        # Random states break the equalities, whose forces would then drown all others.
        self._data.eq_active = False
        self._states = [self._draw() for _ in range(STATES)]

    def observe(self, field: str) -> np.ndarray:
        """`(2, states, entries)`: a field of `MjData` in each state, and in its image."""
        return self._fields[field]

    def acceleration_errors(self, controls: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """For each degree of freedom, the relative error of the mirrored acceleration."""
        model, squares = self._model, np.zeros((2, self._model.nv))
        low, high = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-1], [1]])
        for qpos, qvel in self._states:
            ctrl, (_, image_qvel) = self._rng.uniform(low, high), (image := self._map(qpos, qvel))
            later_qpos, later_qvel = qpos.copy(), qvel + INSTANT * self._at(qpos, qvel, ctrl).qacc
            mujoco.mj_integratePos(model, later_qpos, qvel, INSTANT)
            claimed = (self._map(later_qpos, later_qvel)[1] - image_qvel) / INSTANT
            found = self._at(*image, controls(ctrl)).qacc
            squares += np.square([claimed - found, (np.abs(claimed) + np.abs(found)) / 2])
        return np.sqrt(squares[0] / (squares[1] + 1e-6))

    def unmirrored_equalities(self) -> list[int]:
        """The equality constraints that, in the image, do not follow from those of the state."""
        rows = len(ids := self._equalities(self._draw())[0])
        if not rows:
            return []
        states = [self._draw() for _ in range(2 * rows + STATES)]
        # In one pose, each constraint's velocity is a fixed sum of the joints' velocities.
        states = [(states[0][0], qvel) for _, qvel in states]
        ours = np.array([self._equalities(each)[1] for each in states])
        theirs = np.array([self._equalities(self._map(*each))[1] for each in states])
        if ours.shape != theirs.shape:
            return sorted(set(ids.tolist()))
        left = theirs - ours @ np.linalg.lstsq(ours, theirs, rcond=1e-6)[0]
        missed, whole = (np.bincount(ids, np.square(each).sum(0)) for each in (left, theirs))
        return np.flatnonzero(missed > 0.05 * whole + 1e-12).tolist()

    @cached_property
    def _fields(self) -> dict[str, np.ndarray]:
        names = ("actuator_length", "actuator_velocity", "ten_length", "ten_velocity")
        seen: dict[str, list[np.ndarray]] = {name: [] for name in names}
        for state in (*self._states, *(self._map(*each) for each in self._states)):
            data = self._at(*state)
            for name in names:
                seen[name].append(getattr(data, name).copy())
        return {name: np.array(np.split(np.array(rows), 2)) for name, rows in seen.items()}

    def _equalities(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        self._data.eq_active = self._model.eq_active0
        data = self._at(*state)
        data.eq_active = False
        return data.efc_id[: data.ne].copy(), data.efc_vel[: data.ne].copy()

    def _at(
        self, qpos: np.ndarray, qvel: np.ndarray, ctrl: np.ndarray | float = 0
    ) -> mujoco.MjData:
        data = self._data
        data.qpos, data.qvel, data.ctrl = qpos, qvel, ctrl
        mujoco.mj_forward(self._model, data)
        return data

    def _draw(self) -> State:
        model, rng, links = self._model, self._rng, self._skeleton.links
        move, qvel = np.zeros((2, model.nv))
        for link in links:
            dofs = np.flatnonzero(model.dof_jntid == link.joint)
            linear = model.jnt_type[link.joint] == mujoco.mjtJoint.mjJNT_SLIDE
            unit = self._skeleton.size / 10 if linear else 1.0
            low, high = -SWING * unit, SWING * unit
            if link.limits is not None and link.kind != BALL:
                low, high = (link.limits.mean() + np.array([low, high])).clip(*link.limits)
            move[dofs] = rng.uniform(low, high, len(dofs))
            qvel[dofs] = rng.normal(0, SPEED * unit, len(dofs))
        qpos = model.qpos0.copy()
        mujoco.mj_integratePos(model, qpos, move, 1.0)
        return qpos, qvel
