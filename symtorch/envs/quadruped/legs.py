"""A model's legs, found from its tree of joints, and a pose to stand in."""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy.optimize import least_squares

BASE_DOFS = 6
STANCE = 0.68  # The height of the hips, as a share of a leg's length.


class Leg(NamedTuple):
    """`joints` run from the base to the knee, `foot` is a geom, and `length` is thigh and shin."""

    joints: list[int]
    foot: int
    length: float
    is_left: bool


def find_legs(model: mujoco.MjModel) -> list[Leg]:
    """The limbs of two or more joints that end below the base, whose free joint comes first."""
    data = _posed(model, _straight(model))
    solid = np.flatnonzero(model.geom_contype)
    legs = []
    for tip in sorted(set(range(BASE_DOFS, model.nv)) - set(model.dof_parentid)):
        joints = _chain(model, tip)
        geoms = solid[model.body_weldid[model.geom_bodyid[solid]] == model.dof_bodyid[tip]]
        if len(joints) < 2 or not len(geoms):
            continue
        hip, knee = data.xanchor[joints[-2:]]
        foot = geoms[np.linalg.norm(data.geom_xpos[geoms] - knee, axis=1).argmax()]
        if (end := data.geom_xpos[foot])[2] < 0:
            side_view = np.diff([hip, knee, end], axis=0)[:, [0, 2]]
            length = np.linalg.norm(side_view, axis=1).sum()
            legs.append(Leg(joints, int(foot), float(length), bool(end[1] > 0)))
    if len(legs) != 4:
        raise ValueError(
            f"it has {len(legs)} legs, and not 4. A leg is a chain of two or more joints that ends "
            "below the base in a collision shape or a link for the foot"
        )
    return legs


def home_pose(model: mujoco.MjModel, legs: list[Leg]) -> np.ndarray:
    """The joint angles of the keyframe "home", or else of a crouch."""
    key = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
    return model.key_qpos[key, 7:].copy() if key >= 0 else _crouch(model, legs)


def _crouch(model: mujoco.MjModel, legs: list[Leg]) -> np.ndarray:
    """Joint angles within their limits that put each foot below its hip, on a bent leg."""
    start = _straight(model)
    feet, hips, knees = zip(*((leg.foot, *leg.joints[-2:]) for leg in legs), strict=True)
    data = _posed(model, start)
    goals = data.xanchor[list(hips)] - [(0, 0, STANCE * leg.length) for leg in legs]
    goals[:, 1] = data.geom_xpos[list(feet), 1]

    def errors(angles: np.ndarray) -> np.ndarray:
        data.qpos[7:] = angles
        mujoco.mj_kinematics(model, data)
        # A knee that can bend either way points inwards, and any other joint stays where it was.
        misses, outwards = data.geom_xpos[list(feet)] - goals, data.xanchor[list(knees), 0]
        return np.r_[misses.ravel(), 0.05 * outwards, 0.002 * (angles - start)]

    return least_squares(errors, start, bounds=_limits(model), gtol=1e-12).x.round(3)


def _chain(model: mujoco.MjModel, dof: int) -> list[int]:
    """The joints from the base to a degree of freedom."""
    if dof < BASE_DOFS:
        return []
    return [*_chain(model, model.dof_parentid[dof]), int(model.dof_jntid[dof])]


def _limits(model: mujoco.MjModel) -> np.ndarray:
    return np.where(model.jnt_limited[1:], model.jnt_range[1:].T, [[-np.inf], [np.inf]])


def _straight(model: mujoco.MjModel) -> np.ndarray:
    return model.qpos0[7:].clip(*_limits(model))


def _posed(model: mujoco.MjModel, angles: np.ndarray) -> mujoco.MjData:
    """The robot with its base level, at the origin."""
    data = mujoco.MjData(model)
    data.qpos = np.r_[0, 0, 0, 1, 0, 0, 0, angles]
    mujoco.mj_kinematics(model, data)
    return data
