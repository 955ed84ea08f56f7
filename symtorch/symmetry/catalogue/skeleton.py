"""The left-right mirror of Ant or Humanoid, on each array that their observations are cut from."""

from typing import Any

from symtorch.symmetry.catalogue.entry import NoKnownSymmetry

# For each entry of a block: the entry that it trades places with, and the sign that it takes.
Block = list[tuple[int, int]]

VECTOR = (1, -1, 1)
AXIAL = (-1, 1, -1)
QUATERNION = (1, *AXIAL)
INERTIA = (1, 1, 1, -1, 1, -1, *VECTOR, 1)  # xx, yy, zz, xy, xz, yz, mass times position, mass


class SkeletonMirror:
    """The reflection `y -> -y` of a free-standing robot with hinge joints.

    Attributes:
        bodies: Each body's opposite number.
        actuators: The block of the action.
    """

    def __init__(self, env: Any) -> None:
        from symtorch.robot import find_mirrors  # MuJoCo is optional.

        mirrors = [each for each in find_mirrors(env.model) if each.normal[1] == 1]
        if not mirrors or mirrors[0].offsets or len(mirrors[0].bodies) < env.model.nbody - 1:
            raise NoKnownSymmetry(f"this {type(env).__name__}'s model was changed, and is lopsided")
        self._hidden = 2 * env._exclude_current_positions_from_observation
        self._hinges, self.actuators = map(_numbered, (mirrors[0].joints, mirrors[0].actuators))
        self.bodies = [0, *(image + 1 for image, _ in _numbered(mirrors[0].bodies))]

    def positions(self) -> Block:
        block = _joined(_in_place(*VECTOR, *QUATERNION), self._hinges)
        return _last(block, len(block) - self._hidden)

    def velocities(self, count: int | None = None) -> Block:
        """Also serves for generalised forces; `count` keeps only the last so many."""
        block = _joined(_in_place(*VECTOR, *AXIAL), self._hinges)
        return block if count is None else _last(block, count)

    def spatial_vectors(self, bodies: int) -> Block:
        """Velocities or forces of the last so many bodies, rotation first."""
        return self._per_body((*AXIAL, *VECTOR), bodies)

    def inertias(self, bodies: int) -> Block:
        return self._per_body(INERTIA, bodies)

    def _per_body(self, signs: tuple[int, ...], bodies: int) -> Block:
        width = len(signs)
        block = [(body * width + i, sign) for body in self.bodies for i, sign in enumerate(signs)]
        return _last(block, bodies * width)


def declare(*blocks: Block) -> dict[str, list[int]]:
    """The declaration of the map on these blocks, laid end to end."""
    whole = _joined(*blocks)
    return {
        "permute": [other for other, _ in whole],
        "negate": [other for other, sign in whole if sign < 0],
    }


def _numbered(images: dict[str, tuple[str, Any]]) -> Block:
    names = list(images)
    return [(names.index(image), sign) for image, sign in images.values()]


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
