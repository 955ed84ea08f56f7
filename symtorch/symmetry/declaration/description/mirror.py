"""One mirror of a robot: its plane, and what it does to each joint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symtorch.symmetry import maps
from symtorch.symmetry.declaration.description.names import Pairs, per_joint, pick
from symtorch.symmetry.declaration.notation import as_list, keyed, number
from symtorch.symmetry.maps import LeafMap, Matrix, SignedPermutation
from symtorch.symmetry.spaces import SymmetryError

AXES = "xyz"


class Mirror:
    """An entry of a description's `mirror`.

    Attributes:
        reflection: `(3, 3)`; what it does to a vector in the frame of the robot's base.
        signs, shifts: For each joint, its new angle is its sign times its partner's old angle,
            plus its shift.
        phase_sign: What it does to the sine and the cosine of a gait's phase.
    """

    def __init__(self, declared: Any, joints: list[str], feet: list[str], where: str) -> None:
        keys = ("swap", "negate", "normal", "shift", "phase_shift")
        fields = keyed(declared, where, keys, required=("swap", "negate") if joints else ())
        self.joints, self.feet, self.where = joints, feet, where
        self.reflection = _reflection(fields.get("normal", "y"), f"{where}.normal")
        self.pairs = Pairs(fields.get("swap", []), f"{where}.swap")
        negated = set(pick(fields.get("negate", []), joints, f"{where}.negate"))
        self.signs = np.array([-1.0 if name in negated else 1.0 for name in joints])
        self.shifts = per_joint(fields.get("shift", 0), joints, 0, f"{where}.shift")
        if (phase_shift := fields.get("phase_shift", 0.5)) not in (0, 0.5):
            raise SymmetryError(f"{where}.phase_shift is 0 or 0.5 cycles, not {phase_shift!r:.80}")
        self.phase_sign = -1.0 if phase_shift else 1.0
        self._check_joints()
        self._check_feet()

    @property
    def is_left_right(self) -> bool:
        return bool(np.allclose(self.reflection, np.diag([1, -1, 1])))

    def along(self, axes: str, where: str) -> np.ndarray:
        """The reflection of some of a vector's components, such as "xy"."""
        indices = [AXES.index(axis) for axis in axes]
        block = self.reflection[np.ix_(indices, indices)]
        if not np.allclose(block @ block, np.eye(len(axes))):
            raise SymmetryError(f"{where}: {self.where} mixes {axes} with the other components")
        return block

    def joint_map(
        self, names: Sequence[str], scale: np.ndarray, centre: np.ndarray | None, where: str
    ) -> LeafMap:
        """The map of the values `scale * (angle - centre)` of the joints in `names`.

        `scale` and `centre` hold a number for every joint. A rate or a torque has no centre.
        """
        own = np.array([self.joints.index(name) for name in names])
        source = self.pairs.source(names, where)
        sign, partner = self.signs[own], own[source]
        offset = np.zeros(len(names))
        if centre is not None:
            gap = sign * centre[partner] + self.shifts[own] - centre[own]
            offset = scale[own] * gap.round(12)
        factor = sign * scale[own] / scale[partner]
        if np.allclose(np.abs(factor), 1, rtol=1e-9, atol=0):
            return SignedPermutation(source, np.sign(factor), offset)
        maps.check_matrix_size(len(names))
        return Matrix(np.diag(factor)[:, source], offset)

    def _check_joints(self) -> None:
        """Mirroring twice must change nothing."""
        source = self.pairs.source(self.joints, "joints")
        for index, partner in enumerate(source):
            pair = f"{self.joints[index]!r} and {self.joints[partner]!r}"
            if self.signs[index] != self.signs[partner]:
                raise SymmetryError(f"{self.where}.negate must have both or neither of {pair}")
            if abs(self.shifts[index] + self.signs[index] * self.shifts[partner]) > 1e-6:
                raise SymmetryError(f"{self.where}.shift: those of {pair} do not undo each other")

    def _check_feet(self) -> None:
        """Feet are often named unlike their legs' joints, and so missed by the patterns."""
        stay = self.pairs.source(self.feet, "feet") == np.arange(len(self.feet))
        if self.is_left_right and len(stay) > 1 and stay.all():
            raise SymmetryError(f"{self.where}.swap pairs none of the feet {self.feet}")


def _reflection(declared: Any, where: str) -> np.ndarray:
    if isinstance(declared, str) and declared.lower() in list(AXES):
        declared = np.eye(3)[AXES.index(declared.lower())]
    if len(entries := as_list(declared)) != 3 or not any(entries):
        raise SymmetryError(f"{where} is x, y, z or a vector of 3 numbers, not {declared!r:.80}")
    normal = np.array([number(each, where) for each in entries])
    normal /= np.abs(normal).max()
    return np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal)
