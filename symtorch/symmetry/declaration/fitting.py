"""Whether declared parts fit together into one group action.

An element is stored as one map from each part, in a fixed order. Such products cover the group
that the parts generate just when each part carries each other one into the declared ones.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from symtorch.symmetry.composed.affine import (
    ROUNDING,
    Affine,
    entry_name,
    from_joint,
    sparse,
    to_joint,
)
from symtorch.symmetry.composed.factors import Factor, Rows, Shift
from symtorch.symmetry.composed.turns import Turn
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.spaces import Spaces, SymmetryError

MAX_FACTORS = 64
_ALIKE = "it must treat every row alike"
_TOGETHER = "entries that turn, shift or scale together must be treated alike by both"


def fit_together(
    spaces: Spaces, generators: Sequence[JointMap], factors: Sequence[Factor]
) -> tuple[list[JointMap], list[Factor]]:
    """The generators without their reordering of rows, and the factors with the shifts implied.

    Raises:
        SymmetryError: Two parts do not fit; the message names them, and an entry where they clash.
    """
    _require_apart(spaces, factors)
    sets = [each for each in factors if isinstance(each, Rows)]
    maps = {f"generators[{at}]": from_joint(each) for at, each in enumerate(generators)}
    maps = {name: _without_reordering(spaces, name, each, sets) for name, each in maps.items()}
    continuous = _with_implied_shifts([f for f in factors if f not in sets], list(maps.values()))
    flows = [(factor.name, each) for factor in continuous for each in factor.generators()]
    for rows, (name, flow) in product(sets, flows):
        for reorder in rows.generators():
            _require_zero(spaces, reorder @ flow - flow @ reorder, name, rows.name, _ALIKE)
    if flows:
        _require_closed(spaces, flows, maps)
    return [to_joint(each, spaces) for each in maps.values()], [*continuous, *sets]


def _require_closed(
    spaces: Spaces, flows: list[tuple[str, Affine]], maps: dict[str, Affine]
) -> None:
    """Each map's conjugate of a flow, and each commutator of flows, must be a sum of flows."""
    for name, each in maps.items():
        span = _Span([flow @ each for _, flow in flows])
        for other, flow in flows:
            _require_zero(spaces, span.remainder(each @ flow), name, other, _TOGETHER)
    span = _Span([flow for _, flow in flows])
    for (name, first), (other, second) in combinations(flows, 2):
        commutator = first @ second - second @ first
        _require_zero(spaces, span.remainder(commutator), name, other, _TOGETHER)


def _require_apart(spaces: Spaces, factors: Sequence[Factor]) -> None:
    for first, second in combinations(factors, 2):
        alike = any(isinstance(first, kind) and isinstance(second, kind) for kind in (Rows, Turn))
        if alike and len(shared := np.intersect1d(first.moved, second.moved)):
            raise SymmetryError(
                f"{first.name} and {second.name} are not independent, as both move "
                f"{entry_name(spaces, shared[0])}: declare them as one"
            )


def _require_zero(spaces: Spaces, gap: Affine, name: str, other: str, rule: str) -> None:
    cells = gap.tocoo()
    if cells.nnz and np.abs(cells.data).max() > ROUNDING:
        entry = cells.row[np.abs(cells.data).round(6).argmax()]
        raise SymmetryError(
            f"{name} does not fit {other}, so together they are no group action: {rule}. "
            f"They clash at {entry_name(spaces, entry)}"
        )


def _without_reordering(spaces: Spaces, name: str, matrix: Affine, sets: Sequence[Rows]) -> Affine:
    """A map followed by the permutation that puts its rows back, so no element counts twice."""
    if not sets:
        return matrix
    images = abs(matrix).argmax(axis=0).ravel()
    owner, row = np.full((2, len(images)), -1)
    for index, rows in enumerate(sets):
        owner[rows.table], row[rows.table] = index, np.arange(len(rows.table))[:, None]
    targets = []
    for rows in sets:
        first = images[rows.table[:, 0]]
        target = sets[owner[first[0]]]
        whole = np.array_equal(np.sort(row[first]), np.arange(len(target.table)))
        if whole and (owner[first] == owner[first[0]]).all():
            matrix = target.matrix(row[first]) @ matrix
        targets.append(target if whole else rows)
    for rows, target in zip(sets, targets, strict=True):
        for before, after in zip(rows.generators(), target.generators(), strict=True):
            _require_zero(spaces, matrix @ before - after @ matrix, name, rows.name, _ALIKE)
    return matrix


def _with_implied_shifts(factors: Sequence[Factor], maps: Sequence[Affine]) -> list[Factor]:
    """Add each plain shift that a map or a rotation makes of a declared one, such as y from x."""
    turns = [each for factor in factors if isinstance(factor, Turn) for each in factor.generators()]
    shifts = [each for each in factors if isinstance(each, Shift)]
    others = [each for each in factors if each not in shifts]
    for shift in shifts:
        for each in (*maps, *turns):
            image = (each @ np.append(shift.direction, 0))[:-1]
            covered = np.any([known.direction for known in shifts], 0)
            new = np.flatnonzero((np.abs(image) > ROUNDING) & ~covered)
            if len(new) and np.ptp(image[new]) < ROUNDING and len(shifts) < MAX_FACTORS:
                shifts.append(Shift(f"translation[{len(shifts)}]", shift.size, new, shift.limit))
    return [*shifts, *others]


class _Span:
    """The linear combinations of some matrices, held as values in the cells that any fills."""

    def __init__(self, matrices: Sequence[Affine]) -> None:
        self.cells = sum(map(abs, matrices[1:]), abs(matrices[0])).nonzero()
        self.values = np.array([self._read(each) for each in matrices])
        self.solver = np.linalg.pinv(self.values @ self.values.T) @ self.values

    def remainder(self, matrix: Affine) -> Affine:
        """What is left of `matrix` beyond the nearest combination."""
        nearest = self.solver @ self._read(matrix) @ self.values
        return matrix - sparse().csr_array((nearest, self.cells), matrix.shape)

    def _read(self, matrix: Affine) -> np.ndarray:
        return matrix[self.cells] if len(self.cells[0]) else np.zeros(0)
