"""Mirrors as the contents of a symmetry file: see docs/legged-robots.md for the format."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from symtorch.robot.mirror import Mirror
from symtorch.robot.skeleton import BALL

# The tolerance to state, for each unit of a mirror's error and of its lopsidedness. Past the
# most, a check could hardly fail.
PER_ERROR, PER_LOPSIDEDNESS, MAX_TOLERANCE = 5, 1, 0.3
ON_JOINT = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)


def describe(mirrors: Sequence[Mirror]) -> dict[str, Any]:
    """A symmetry file for some mirrors of one robot, with the usual terms of a walking task.

    The observation is the base's velocity, its spin, gravity, a command, the joints' offsets and
    speeds, and the last action. The action has an entry for each actuator, or else for each joint.
    """
    if not mirrors:
        raise ValueError("there is no mirror to describe: `nearest_mirror` says what rules one out")
    skeleton = mirrors[0].skeleton
    numbers = sorted(each.joint for each in skeleton.links if each.kind > BALL)
    joints = [skeleton.name("joint", each) for each in numbers]
    driven = _driven_joints(mirrors, joints)
    # An actuator that is no stand-in for one joint gets an entry of its own among the joints.
    extra = [] if driven is not None else [_actuator(name) for name in mirrors[0].actuators]
    action: Any = {"joint_targets": driven or extra, "preserve_order": True}
    terms = [{term: joints} if extra else term for term in ("joint_offsets", "joints")]
    planes = [_plane(each, joints + extra) for each in mirrors]
    described = {
        "joints": joints + extra,
        "mirror": planes[0] if len(planes) == 1 else planes,
        "action": "joint_targets" if driven == joints else action,
        "obs": ["vector", "axial", "vector", "command", *(terms if joints else []), "action"],
    }
    slack = max(PER_ERROR * each.error + PER_LOPSIDEDNESS * each.lopsidedness for each in mirrors)
    tolerance = float(f"{min(slack, MAX_TOLERANCE):.1g}")
    return described | ({"tolerance": tolerance} if slack > 1e-4 else {})


def _driven_joints(mirrors: Sequence[Mirror], joints: list[str]) -> list[str] | None:
    """Each actuator's joint, if the actuators move just as those do. With none, all the joints."""
    skeleton, actuators = mirrors[0].skeleton, mirrors[0].actuators
    if not actuators:
        return joints
    if not np.isin(skeleton.model.actuator_trntype, np.array(ON_JOINT, int)).all():
        return None
    driven = [skeleton.name("joint", each) for each in skeleton.model.actuator_trnid[:, 0]]
    joint_of = dict(zip(actuators, driven, strict=True))
    alike = all(
        mirror.joints.get(joint_of[name]) == (joint_of[image], sign)
        for mirror in mirrors
        for name, (image, sign) in mirror.actuators.items()
    )
    return driven if alike and len(set(driven) & set(joints)) == len(driven) else None


def _plane(mirror: Mirror, listed: list[str]) -> dict[str, Any]:
    images = mirror.joints | {
        _actuator(name): (_actuator(image), sign)
        for name, (image, sign) in mirror.actuators.items()
    }
    order = {name: position for position, name in enumerate(listed)}
    along = np.flatnonzero(mirror.normal)
    shift = {images[n][0]: round(mirror.offsets[n], 9) for n in listed if n in mirror.offsets}
    return {
        "normal": "xyz"[along[0]] if len(along) == 1 else mirror.normal.round(9).tolist(),
        "swap": [
            [name, images[name][0]] for name in listed if order[name] < order[images[name][0]]
        ],
        "negate": [name for name in listed if images[name][1] < 0],
    } | ({"shift": shift} if shift else {})


def _actuator(name: str) -> str:
    return f"{name} (actuator)"
