"""The left-right mirror of a free-standing MuJoCo model with hinge joints, read from the model."""

from typing import Any

import numpy as np

# For each entry of a block: the entry that it trades places with, and the sign that it takes.
Block = list[tuple[int, int]]

VECTOR = (1, -1, 1)
AXIAL = (-1, 1, -1)
QUATERNION = (1, *AXIAL)
INERTIA = (1, 1, 1, -1, 1, -1, *VECTOR, 1)  # xx, yy, zz, xy, xz, yz, mass times position, mass


class SkeletonMirror:
    """The reflection `y -> -y`, on each of the arrays that observations are cut from.

    Attributes:
        bodies: Each body's opposite number.
    """

    def __init__(self, env: Any) -> None:
        self._model = model = env.model
        self._hidden = 2 * env._exclude_current_positions_from_observation
        places = np.hstack([model.body_pos, model.body_ipos])
        self.bodies = [0]
        for body in range(1, model.nbody):
            rivals = np.flatnonzero(model.body_parentid == self.bodies[model.body_parentid[body]])
            rivals = rivals[rivals > 0]
            misses = np.abs(places[rivals] - places[body] * np.tile(VECTOR, 2)).sum(1)
            self.bodies.append(int(rivals[misses.argmin()]))
        self._hinges = [self._opposite(joint) for joint in range(1, model.njnt)]

    def positions(self) -> Block:
        block = _joined(_in_place(*VECTOR, *QUATERNION), self._hinges)
        return _last(block, len(block) - self._hidden)

    def velocities(self, count: int | None = None) -> Block:
        """Also serves for generalised forces; `count` keeps only the last so many."""
        block = _joined(_in_place(*VECTOR, *AXIAL), self._hinges)
        return block if count is None else _last(block, count)

    def actuators(self) -> Block:
        driven = (self._model.actuator_trnid[:, 0] - 1).tolist()
        return [(driven.index(self._hinges[each][0]), self._hinges[each][1]) for each in driven]

    def spatial_vectors(self, bodies: int) -> Block:
        """Velocities or forces of the last so many bodies, rotation first."""
        return self._per_body((*AXIAL, *VECTOR), bodies)

    def inertias(self, bodies: int) -> Block:
        return self._per_body(INERTIA, bodies)

    def _per_body(self, signs: tuple[int, ...], bodies: int) -> Block:
        width = len(signs)
        block = [(body * width + i, sign) for body in self.bodies for i, sign in enumerate(signs)]
        return _last(block, bodies * width)

    def _opposite(self, joint: int) -> tuple[int, int]:
        model = self._model
        body = model.jnt_bodyid[joint]
        other = joint - model.body_jntadr[body] + model.body_jntadr[self.bodies[body]]
        agreement = model.jnt_axis[joint] * AXIAL @ model.jnt_axis[other]
        return int(other) - 1, 1 if agreement > 0 else -1


def declare(*blocks: Block) -> dict[str, list[int]]:
    """The declaration of the map on these blocks, laid end to end."""
    whole = _joined(*blocks)
    return {
        "permute": [other for other, _ in whole],
        "negate": [other for other, sign in whole if sign < 0],
    }


def _in_place(*signs: int) -> Block:
    return list(enumerate(signs))


def _joined(*blocks: Block) -> Block:
    whole: Block = []
    for block in blocks:
        whole += [(other + len(whole), sign) for other, sign in block]
    return whole


def _last(block: Block, count: int) -> Block:
    dropped = len(block) - count
    return [(other - dropped, sign) for other, sign in block[dropped:]]
