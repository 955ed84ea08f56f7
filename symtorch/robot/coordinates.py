"""A mirror's action on MuJoCo's positions and velocities."""

from typing import NamedTuple

import numpy as np

from symtorch.robot.geometry import Plane, product, quaternion, rotated
from symtorch.robot.matching import Pair
from symtorch.robot.skeleton import BALL, FREE, Skeleton

CONJUGATE = np.array([1, -1, -1, -1])


class _Swivel(NamedTuple):
    """A ball or free joint, whose quaternion `q` becomes `left * q * right`.

    Attributes:
        places, image_places: Where its quaternion and its angular velocity lie.
        matrix: Takes a vector from its body's frame to its image's.
        lever: For a free joint, the image of its origin in its own frame.
    """

    places: tuple[slice, slice]
    image_places: tuple[slice, slice]
    left: np.ndarray
    right: np.ndarray
    matrix: np.ndarray
    lever: np.ndarray | None


class StateMap:
    """Maps `(qpos, qvel)` to their mirror image. Joints that are in no pair stay as they are.

    Attributes:
        plane: The plane in the world.
    """

    def __init__(self, skeleton: Skeleton, pairs: list[Pair], plane: Plane) -> None:
        self.plane, self._reflection, model = plane, plane.reflection, skeleton.model
        self._swivels = [_swivel(skeleton, p, plane) for p in pairs if p.link.kind in (FREE, BALL)]
        plain = [each for each in pairs if each.link.kind > BALL]
        joints = np.array([(each.link.joint, each.image.joint) for each in plain], int)
        self._positions = model.jnt_qposadr[joints.reshape(-1, 2).T]
        self._velocities = model.jnt_dofadr[joints.reshape(-1, 2).T]
        self._signs = np.array([each.sign for each in plain])
        self._offsets = np.array([joint_offset(skeleton, each) for each in plain])

    def __call__(self, qpos: np.ndarray, qvel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        position, velocity = np.array(qpos, float), np.array(qvel, float)
        position[self._positions[1]] = self._signs * qpos[self._positions[0]] + self._offsets
        velocity[self._velocities[1]] = self._signs * qvel[self._velocities[0]]
        for (pose, spin), (new_pose, new_spin), left, right, matrix, lever in self._swivels:
            position[new_pose] = product(left, np.array(qpos[pose], float), right)
            velocity[new_spin] = -matrix @ qvel[spin]
            if lever is not None:
                place, speed = (slice(each.start - 3, each.start) for each in (pose, spin))
                position[place] = self._reflection(qpos[place])
                velocity[speed] = self._reflection.matrix @ qvel[speed]
                if lever.any():
                    position[place] -= rotated(position[pose], lever)
                    velocity[speed] -= rotated(position[pose], np.cross(velocity[spin], lever))
        return position, velocity


def joint_offset(skeleton: Skeleton, pair: Pair) -> float:
    """`c` in `image's position = sign * position + c`, which counts MJCF's `ref` too."""
    model = skeleton.model
    rest, image_rest = model.qpos0[model.jnt_qposadr[[pair.link.joint, pair.image.joint]]]
    offset = float(image_rest - pair.sign * rest + pair.offset)
    return round(offset, 9) if abs(offset) > 1e-8 else 0.0


def _swivel(skeleton: Skeleton, pair: Pair, plane: Plane) -> _Swivel:
    model, link, image = skeleton.model, pair.link, pair.image
    skipped = 3 * (link.kind == FREE)
    starts = [(model.jnt_qposadr[j], model.jnt_dofadr[j]) for j in (link.joint, image.joint)]
    ours, theirs = (
        (slice(q + skipped, q + skipped + 4), slice(v + skipped, v + skipped + 3))
        for q, v in starts
    )
    matrix, lever = image.frame.T @ pair.inner.matrix @ link.frame, None
    if link.kind == FREE:
        outside = plane.reflection.matrix
        lever = ((pair.inner(link.anchor) - link.anchor) @ link.frame).round(12)
    else:
        outside = image.frame.T @ pair.outer.matrix @ link.frame
    # Minus a reflection is a half turn, and the two minus signs cancel.
    left, right = quaternion(-outside), quaternion(-matrix) * CONJUGATE
    rest = model.qpos0[ours[0]]
    left *= 1 if product(left, rest, right) @ model.qpos0[theirs[0]] >= 0 else -1
    return _Swivel(ours, theirs, left, right, matrix, lever)
