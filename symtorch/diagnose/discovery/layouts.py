"""The ways in which interchangeable rows may lie in a task's spaces, likeliest first."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from symtorch.diagnose.data.sample import Sample
from symtorch.symmetry.spaces import join, leaves, split

MAX_COLUMNS = 1024
MIN_COUNT, MAX_FLAT_COUNT, MAX_BLOCK = 3, 32, 16
# A pass, or the ego car, may stand before or after the rows.
MAX_EXTRAS = 2
MAX_STRETCHES, MAX_OPTIONS, MAX_COMBINATIONS = 6, 64, 512
MOSTLY = 0.5
# How far a correlation may change: at most, and beyond what chance does to it.
MISMATCH, LOPSIDED = 0.3, 0.05
MEASURED_ROWS = 8192


class Piece(NamedTuple):
    """Some rows in one leaf.

    Attributes:
        table: `(rows, entries)`: their columns.
        fields: Their declaration, if none is fixed.
        numbers: What the declaration calls each row.
        extras: What it calls those that are always fixed.
    """

    table: np.ndarray
    fields: dict[str, Any]
    numbers: range
    extras: list[int]

    def declare(self, moving: Sequence[int]) -> dict[str, Any] | str:
        moved = [self.numbers[row] for row in sorted(moving)]
        fixed = sorted({*self.extras, *self.numbers} - {*moved})
        if len(fixed) > len(moved) and "size" not in self.fields:
            return self.fields | {"rows": moved}
        return self.fields | {"fixed": fixed} if fixed else self.fields or "all"


class Layout(NamedTuple):
    """The pieces of each leaf of the observation and then of the action."""

    pieces: tuple[tuple[Piece, ...], ...]

    @property
    def table(self) -> np.ndarray:
        return np.hstack([piece.table for leaf in self.pieces for piece in leaf])

    def declare(self, spaces: Sequence[Any], moving: Sequence[int]) -> dict[str, Any]:
        """The permutation of these rows, as a file has it."""
        lists = ([piece.declare(moving) for piece in leaf] for leaf in self.pieces)
        declared = (each[0] if len(each) == 1 else each or {} for each in lists)
        return {"obs": join(spaces[0], declared), "action": join(spaces[1], declared)}


def column_count(real: Sample) -> int:
    return sum(_size(leaf) for space in real.spaces for leaf in leaves(space).values())


def layouts(real: Sample) -> list[Layout]:
    """Those under which exchanging some two rows keeps the correlations of random play."""
    before, after = (_columns(real, role) for role in ("obs", "next_obs"))
    values = np.hstack([before, after - before])
    alike, correlation = _alike(before), _correlation(values)
    halves = (_correlation(each) for each in np.array_split(values, 2))
    limit = min(MISMATCH, LOPSIDED + np.abs(np.subtract(*halves)).max())
    observed, acted = (list(leaves(space).values()) for space in real.spaces)
    every = observed + acted
    starts = np.cumsum([0, *map(_size, every)]).tolist()
    lengths = {length for leaf in every for length in leaf.shape or [_size(leaf)]}
    counts = {length - extras for length in lengths for extras in range(MAX_EXTRAS + 1)}
    scored: list[tuple[int, int, float, int, Layout]] = []
    for count in filter(MIN_COUNT.__le__, counts | set(range(MAX_FLAT_COUNT + 1))):
        options = [
            [*islice(_options(leaf, start, count, alike), MAX_OPTIONS), ()]
            for leaf, start in zip(every, starts, strict=False)
        ]
        for pieces in islice(product(*options), MAX_COMBINATIONS):
            if any(pieces[: len(observed)]):
                table = (layout := Layout(pieces)).table
                if (mismatch := _mismatch(correlation, table)) < limit:
                    scored.append((-count, -table.size, mismatch, len(scored), layout))
    return [each[-1] for each in sorted(scored)]


def _size(leaf: Any) -> int:
    return int(leaf.n if isinstance(leaf, Discrete) else np.prod(leaf.shape))


def _columns(real: Sample, role: str) -> np.ndarray:
    """An observation and the action, with a column for each value of a Discrete."""
    stride, columns = len(real) // MEASURED_ROWS + 1, []
    for space, value in zip(real.spaces, map(real.transitions.get, (role, "action")), strict=True):
        for leaf, part in zip(leaves(space).values(), split(space, value), strict=True):
            part = part[::stride].numpy()
            part = part.reshape(len(part), -1)
            columns.append(
                part == leaf.start + np.arange(leaf.n) if isinstance(leaf, Discrete) else part
            )
    return np.hstack(columns, dtype=np.float32)


def _alike(values: np.ndarray) -> np.ndarray:
    """`(columns, columns)`: whether two have about the same mean and spread."""
    mean, spread = values.mean(0), values.std(0) + 1e-6
    wider = np.maximum.outer(spread, spread)
    return (np.abs(mean[:, None] - mean) < wider) & (np.minimum.outer(spread, spread) > wider / 2)


def _correlation(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(0)
    standard = centred / (centred.std(0) + 1e-6)
    return standard.T @ standard / len(values)


def _mismatch(correlation: np.ndarray, table: np.ndarray) -> float:
    """The largest change in a correlation, for the best of a few pairs of rows to exchange."""
    errors = []
    for first in {0, len(table) // 2, len(table) - 2}:
        pair = table[first : first + 2]
        pair = np.hstack([pair, pair + len(correlation) // 2])
        order = np.arange(len(correlation))
        order[pair] = pair[::-1]
        errors.append(np.abs(correlation[pair[1]][:, order] - correlation[pair[0]]).max())
    return min(errors)


def _options(leaf: Any, start: int, count: int, alike: np.ndarray) -> Iterator[tuple[Piece, ...]]:
    """The ways in which a leaf that begins at column `start` may hold so many rows."""
    shape = leaf.shape or (_size(leaf),)
    columns = start + np.arange(_size(leaf)).reshape(shape)
    first = int(leaf.start) if isinstance(leaf, Discrete) else 0
    for axis, length in enumerate(shape):
        if 0 <= (extras := length - count) <= MAX_EXTRAS:
            table, numbers = (
                np.moveaxis(columns, axis, 0).reshape(length, -1),
                range(first, first + length),
            )
            for rows in (slice(offset, offset + count) for offset in sorted({0, extras})):
                if _mostly_alike(table[rows], alike):
                    fields = {"axis": axis} if len(shape) > 1 else {}
                    yield (
                        Piece(table[rows], fields, numbers[rows], [*{*numbers} - {*numbers[rows]}]),
                    )
    if len(leaf.shape) == 1 and len(columns) > count + MAX_EXTRAS:
        found = [
            each for at in range(len(columns)) for each in _stretches(columns, at, count, alike)
        ]
        yield from sorted(found, key=lambda pieces: -sum(piece.table.size for piece in pieces))


def _stretches(
    columns: np.ndarray, at: int, count: int, alike: np.ndarray
) -> Iterator[tuple[Piece, ...]]:
    """Blocks of a flat vector from `at` on: one stretch, or several end to end."""
    for size in range(1, min(MAX_BLOCK, (len(columns) - at) // count) + 1):
        pieces: tuple[Piece, ...] = ()
        for start in range(at, len(columns) - count * size + 1, count * size)[:MAX_STRETCHES]:
            table = columns[start : start + count * size].reshape(count, size)
            if not _mostly_alike(table, alike):
                break
            fields = {"start": start, "size": size, "count": count}
            yield (pieces := (*pieces, Piece(table, fields, range(count), [])))


def _mostly_alike(table: np.ndarray, alike: np.ndarray) -> bool:
    return alike[table[1:], table[:-1]].all(1).mean() >= MOSTLY
