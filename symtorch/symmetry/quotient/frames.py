"""Choosing each factor's element from an observation, so that its whole orbit has one image.

Each frame takes float64 vectors `(*batch, entries)` to their images and the parameters used.
Saved policies depend on these choices.
"""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from symtorch.symmetry.composed.affine import entry_name
from symtorch.symmetry.composed.factors import Rows, Shift
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.composed.turns import Turn
from symtorch.symmetry.packing import Packing
from symtorch.symmetry.quotient.directions import Direction
from symtorch.symmetry.spaces import Spaces, SymmetryError, is_real, leaves
from symtorch.symmetry.table import Entries, Table

Frame = Callable[[Tensor], tuple[Tensor, Tensor]]
# A score weighs each entry this much less than the one before, which nearly orders by each in turn.
NEXT_IN_LINE = 1e-4


class Frames:
    """The frames of all of a group's factors, in the order in which they apply.

    Attributes:
        packing: Gives the vectors that they act on. With `with_finite`, these also hold the
            entries that the generators move.
        shifted: A mask of their entries that are positions.
    """

    def __init__(self, group: ComposedSymmetry, with_finite: bool) -> None:
        _require_frame(group)
        needed = group.moved(with_finite)[: group.obs_size]
        self.packing = Packing(group.observation_space, np.flatnonzero(needed))
        entries, links = self.packing.entries, group.links[self.packing.entries]
        self.named = {
            key: np.searchsorted(entries, at[np.isin(at, entries)])
            for key, at in group.frame.items()
        }
        factors = [each.restricted(entries) for each in group.factors]
        shifts = [each for each in factors if isinstance(each, Shift)]
        turns = [each for each in factors if isinstance(each, Turn)]
        sets = [each for each in factors if isinstance(each, Rows)]
        shifted = self.shifted = _mask(len(entries), *(each.moved for each in shifts))
        turned = _mask(len(entries), *(each.moved for each in turns))
        self.leaders = [
            _invariant_order(rows, turns, turned, links)
            for rows in sets
            if turned[rows.table].any()
        ]
        self.origin = Origin(shifts, self.name("origin"), links) if shifts else None
        self.directions = [
            Direction(turn, self.name("direction"), shifted, links, self.leaders, _rounding(group))
            for turn in turns
        ]
        flipped = group.finite_moved()[entries]
        self.orders = [_column_order(rows, self.name("sort"), flipped) for rows in sets]

    def name(self, key: str) -> np.ndarray:
        """The entries of the vectors that the declaration names under `key`."""
        return self.named.get(key, np.zeros(0, int))

    def __call__(self, x: Tensor, sort: bool) -> tuple[Tensor, list[Tensor]]:
        found = []
        frames: list[Frame] = [self.origin] if self.origin else []
        frames += [*self.directions, *(self.orders if sort else ())]
        for frame in frames:
            x, parameters = frame(x)
            found.append(parameters)
        return x, found


class Origin:
    """Shifts the mean of some anchors to zero.

    The anchors are those named, or else the first entries that the shifts move, a fixed row before
    the others. With each come all that the group exchanges with it, so no element changes the mean.
    """

    def __init__(self, shifts: Sequence[Shift], named: np.ndarray, links: np.ndarray) -> None:
        directions = np.array([each.direction for each in shifts])
        anchors, copies = np.isin(links, links[named]), np.bincount(links)[links]
        rank = np.linalg.matrix_rank
        for count, shift in enumerate(shifts, 1):
            for entry in sorted(shift.entries, key=copies.__getitem__):
                if rank(directions[:count] * anchors) == rank(directions[:count]):
                    break
                anchors |= links == links[entry]
        seen = directions[:, anchors]
        self.anchors, self.directions = np.flatnonzero(anchors), directions
        self.centring = -seen.T @ np.linalg.pinv(seen @ seen.T)
        self._anchors, self._directions = Entries(self.anchors), Table(directions)
        self._centring = Table(self.centring)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        amounts = self._anchors.take(x) @ self._centring.on(x.device, x.dtype)
        return x + amounts @ self._directions.on(x.device, x.dtype), amounts


class Order:
    """Sorts rows by a weighted sum of their entries and of their squares."""

    def __init__(
        self, rows: Rows, weights: np.ndarray, of_squares: np.ndarray | None = None
    ) -> None:
        self.rows, self.weights, self.of_squares = rows, weights, of_squares
        self._weights = Table(weights)
        self._of_squares = None if of_squares is None else Table(of_squares)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        rows = self.rows.read(x)
        keys = rows @ self._weights.on(x.device, x.dtype)
        if self._of_squares is not None:
            keys = keys + rows.square() @ self._of_squares.on(x.device, x.dtype)
        order = keys.argsort(dim=-1, stable=True)
        return self.rows.apply(order, x), order


def priorities(size: int, first: Sequence[int] | np.ndarray) -> np.ndarray:
    """Weights of a score that the `first` two entries decide, and the rest break its ties.

    Those are unrelated numbers, so unequal vectors do not tie. NumPy keeps this stream for ever.
    """
    weights = NEXT_IN_LINE**2 * np.random.RandomState(0).uniform(1, 2, size)
    for place, entry in enumerate(list(dict.fromkeys(first))[:2]):
        weights[entry] = NEXT_IN_LINE**place
    return weights


def _column_order(rows: Rows, named: np.ndarray, flipped: np.ndarray) -> Order:
    """By the named columns, and then by those that no generator moves, so a mirror keeps it."""
    columns = [int(column) for entry in named for column in np.nonzero(rows.table == entry)[1]]
    unflipped_first = flipped[rows.table[0]].argsort(stable=True)
    return Order(rows, priorities(rows.table.shape[1], [*columns, *unflipped_first]))


def _invariant_order(
    rows: Rows, turns: Sequence[Turn], turned: np.ndarray, links: np.ndarray
) -> Order:
    """An order that no rotation changes: the rows with the longest vectors come first."""
    first = rows.table[0]
    in_vector = np.isin(first, np.concatenate([each.vectors.ravel() for each in turns]))
    generic = np.random.RandomState(0).uniform(1, 2, links.max() + 1)[links[first]]
    return Order(rows, NEXT_IN_LINE * generic * ~turned[first], -generic * in_vector)


def _mask(size: int, *entries: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(size), np.concatenate([np.zeros(0, int), *entries]))


def _rounding(group: ComposedSymmetry) -> float:
    """A bound on the relative error of the observation's coarsest real numbers."""
    reals = filter(is_real, leaves(group.observation_space).values())
    return 4 * max(float(np.finfo(leaf.dtype).eps) for leaf in reals)


def _require_frame(group: ComposedSymmetry) -> None:
    for factor in group.factors:
        if not (factor.moved < group.obs_size).any():
            raise SymmetryError(
                f"{factor.name} moves nothing in the observation, so it has no frame: use "
                "method=random, or RandomAugment"
            )
    movers = {
        "origin": (Shift, "translation"),
        "direction": (Turn, "rotation"),
        "sort": (Rows, "permutation"),
    }
    for key, entries in group.frame.items():
        moved, mover = group.moved(), "part"
        if key in movers:
            kind, mover = movers[key]
            moved = _mask(group.size, *(f.moved for f in group.factors if isinstance(f, kind)))
        if len(unmoved := entries[~moved[entries]]):
            name = entry_name(Spaces.of(group), unmoved[0])
            raise SymmetryError(f"frame.{key} names {name}, which no {mover} of the group moves")
