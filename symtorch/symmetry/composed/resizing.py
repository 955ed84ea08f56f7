"""The same rows, more or fewer of them: what lets a policy for 10 servers act on 100."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from symtorch.symmetry.composed.affine import leaf_starts
from symtorch.symmetry.composed.copying import Copying
from symtorch.symmetry.composed.factors import Rows
from symtorch.symmetry.spaces import Spaces, SymmetryError, categories, leaves, with_leaves

Shape = tuple[int, ...]


class Resizing:
    """Spaces and sets with other numbers of rows. New rows follow the last one, and are like it.

    Args:
        old, sets: The spaces, and the permutations that act on them.
        shapes: New shapes of the first leaves, from which the numbers of rows are read. An
            empty shape says nothing.

    Attributes:
        spaces, sets: The new ones.
        like: For each new entry, an old one with the same meaning.
        copying: Carries the other parts: the first old row stands for each new one.
    """

    def __init__(self, old: Spaces, sets: Sequence[Rows], shapes: Sequence[Shape]) -> None:
        starts = leaf_starts(old)
        labels = np.full((starts[-1], 3), -1)  # each entry's set, row and column
        for index, rows in enumerate(sets):
            labels[rows.table] = np.stack(
                [0 * rows.table + index, *np.indices(rows.table.shape)], -1
            )
        every = [leaf for space in old for leaf in leaves(space).values()]
        cuts = [_Cut(x, labels[a:b, :2]) for x, (a, b) in zip(every, pairwise(starts), strict=True)]
        before = [len(rows.table) for rows in sets]
        after = _counts(cuts, shapes, before)
        built, likes, new_rows = zip(*(cut.resized(before, after) for cut in cuts), strict=True)
        _require_shapes(built, shapes)
        remaining = iter(built)
        self.spaces = Spaces(*(with_leaves(space, remaining) for space in old))
        self.like = np.concatenate([at + start for at, start in zip(likes, starts, strict=False)])
        new, row = labels[self.like], np.concatenate(new_rows)
        self.sets = [
            replace(rows, size=len(row), table=_table(new[:, 0] == index, row, new[:, 2]))
            for index, rows in enumerate(sets)
        ]
        self.copying = self._copying(sets, np.flatnonzero(row < 0))

    @classmethod
    def to_spaces(cls, old: Spaces, sets: Sequence[Rows], new: Spaces) -> Self:
        if any(list(leaves(a)) != list(leaves(b)) for a, b in zip(old, new, strict=True)):
            raise SymmetryError(f"{new} has other parts than {old}")
        resizing = cls(old, sets, [_shape(x) for space in new for x in leaves(space).values()])
        if (leaf_starts(resizing.spaces) != leaf_starts(new)).any():
            raise SymmetryError(f"{new} differs from {old} by more than its number of rows")
        resizing.spaces = new
        return resizing

    def _copying(self, old: Sequence[Rows], outside: np.ndarray) -> Copying:
        tables = [outside[None], *(rows.table for rows in self.sets)]
        most = max(map(len, tables))
        new = [np.pad(x, ((0, most - len(x)), (0, 0)), constant_values=-1) for x in tables]
        firsts = [self.like[outside], *(rows.table[0] for rows in old)]
        return Copying(np.concatenate(firsts), np.hstack(new), len(self.like))


def _table(members: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    table = np.empty((row[members].max() + 1, column[members].max() + 1), int)
    table[row[members], column[members]] = np.flatnonzero(members)
    return table


class _Cut:
    """A leaf, cut across the one axis along which its rows lie.

    A *cell* is an entry of its flat encoding, or a whole component of a MultiDiscrete.
    """

    def __init__(self, leaf: Any, labels: np.ndarray) -> None:
        self.leaf, self.shape, self.widths = leaf, _shape(leaf), np.ones(len(labels), int)
        self.values_are_rows = False
        if isinstance(leaf, spaces.MultiDiscrete):
            counts = categories(leaf)[1]
            if (labels[counts.cumsum() - counts].repeat(counts, 0) == labels).all():
                self.widths = counts
            else:
                self.shape, self.values_are_rows = (len(labels),), True
        self.firsts = np.cumsum(self.widths) - self.widths
        cells = labels[self.firsts].reshape(*self.shape, 2)
        varying = [axis for axis in range(len(self.shape)) if np.diff(cells, axis=axis).any()]
        if len(varying) > 1:
            raise SymmetryError(
                f"the rows of {leaf} lie along no one axis, so their number is fixed"
            )
        self.axis = varying[0] if varying else 0
        self.line = np.moveaxis(cells, self.axis, 0).reshape(self.shape[self.axis], -1, 2)[:, 0]

    def resized(self, before: list[int], after: list[int]) -> tuple[Any, np.ndarray, np.ndarray]:
        """The new leaf; and for each of its entries, an old one like it, and its row or -1."""
        taken: list[tuple[int, int]] = []
        for (index, row), run in groupby(range(len(self.line)), lambda at: tuple(self.line[at])):
            places = list(run)
            if index >= 0 and row == before[index] - 1:
                taken += [(at, new) for new in range(row, after[index]) for at in places]
            elif index < 0 or row < after[index]:
                taken += [(at, row) for at in places]
        positions, rows = np.array(taken).T
        cells: Any = np.arange(len(self.widths)).reshape(self.shape).take(positions, self.axis)
        widths = self.widths[cells.ravel()]
        like = np.repeat(self.firsts[cells.ravel()] - np.cumsum(widths) + widths, widths)
        rows = rows[np.indices(cells.shape)[self.axis]].ravel().repeat(widths)
        return self._leaf_of(cells), like + np.arange(len(like)), rows

    def _leaf_of(self, cells: np.ndarray) -> Any:
        leaf = self.leaf
        if cells.shape == self.shape:
            return leaf
        if isinstance(leaf, spaces.Box):
            return spaces.Box(leaf.low.take(cells), leaf.high.take(cells), dtype=leaf.dtype)
        if isinstance(leaf, spaces.Discrete):
            return spaces.Discrete(len(cells), start=leaf.start)
        if isinstance(leaf, spaces.MultiBinary):
            return spaces.MultiBinary(cells.shape if cells.ndim > 1 else len(cells))
        if self.values_are_rows:
            components = np.searchsorted(leaf.nvec.cumsum(), cells, "right")
            counts = np.bincount(components).reshape(leaf.shape)
            return spaces.MultiDiscrete(counts, leaf.dtype, start=leaf.start)
        return spaces.MultiDiscrete(leaf.nvec.take(cells), leaf.dtype, start=leaf.start.take(cells))


def _counts(cuts: Sequence[_Cut], shapes: Sequence[Shape], before: list[int]) -> list[int]:
    """Each set's number of rows, from the leaves that hold no other set."""
    after = list(before)
    for cut, shape in zip(cuts, shapes, strict=False):
        held = set(cut.line[:, 0]) - {-1}
        if shape and len(shape) == len(cut.shape) and len(held) == 1 and not cut.values_are_rows:
            (index,) = held
            per_row = np.count_nonzero(cut.line[:, 1] == 0)
            added = (shape[cut.axis] - cut.shape[cut.axis]) // per_row
            after[index] = max(int(before[index] + added), 1)
    return after


def _require_shapes(built: Sequence[Any], shapes: Sequence[Shape]) -> None:
    for leaf, shape in zip(built, shapes, strict=False):
        if shape and shape != _shape(leaf):
            raise SymmetryError(
                f"the shape {shape} differs from the declared one by more than its number of rows, "
                "or holds several sets, whose numbers it does not tell"
            )


def _shape(leaf: Any) -> Shape:
    return (int(leaf.n),) if isinstance(leaf, spaces.Discrete) else tuple(leaf.shape) or (1,)
