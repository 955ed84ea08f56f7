"""The map that takes each of some observations to its twin, and its declaration."""

from typing import Any, NamedTuple

import numpy as np

from symtorch.diagnose.data.columns import Columns
from symtorch.robot.matching import pair_up
from symtorch.symmetry.spaces import join, leaves

MAX_ROWS = 256
# A lopsided robot drifts to one side, so an offset must stand this far out of the scatter round it.
CLEAR = 5
# As a share of an entry's spread.
ROUNDING = 1e-4
# An entry is mixed with others if it fits this much worse than most do, and then this much better.
ASKEW = 10


class EntryMap(NamedTuple):
    """`y = sign * x[source] + offset`, and then `matrix` if there is one."""

    source: np.ndarray
    sign: np.ndarray
    offset: np.ndarray
    matrix: np.ndarray | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        mapped = self.sign * values[..., self.source] + self.offset
        return mapped if self.matrix is None else mapped @ self.matrix.T

    def declare(self, space: Any) -> Any:
        columns = Columns(space)
        middle = middles(columns)
        parts = zip(leaves(space).values(), columns.slices.values(), strict=True)
        return join(space, [self._declare_leaf(leaf, at, middle) for leaf, at in parts])

    def _declare_leaf(self, leaf: Any, at: slice, middle: np.ndarray) -> dict[str, Any]:
        source, sign, offset = self.source[at] - at.start, self.sign[at], self.offset[at]
        reflected = (sign < 0) & (offset != 0) & np.isclose(offset, 2 * middle[at], 1e-4)
        shifted = np.flatnonzero((offset != 0) & ~reflected).tolist()
        fields: dict[str, Any] = {
            "swap": [[a, b] for a, b in enumerate(source.tolist()) if a < b],
            "negate": np.flatnonzero((sign < 0) & ~reflected).tolist(),
            "reflect": np.flatnonzero(reflected).tolist(),
            "offset": {entry: float(f"{offset[entry]:.7g}") for entry in shifted},
        }
        if self.matrix is not None and (self.matrix[at, at] != np.eye(len(source))).any():
            fields["matrix"] = self.matrix[at, at].tolist()
        fields = {key: each for key, each in fields.items() if each}
        return {"axis": "flat"} | fields if fields and len(leaf.shape) > 1 else fields


def middles(columns: Columns) -> np.ndarray:
    """The middle of each column's bounds, or 0 where it lacks one."""
    bounds = columns.bounds()
    return np.where((np.abs(bounds) < 1e30).all(0), bounds, 0).mean(0)


def same_leaf(columns: Columns) -> np.ndarray:
    """`(columns, columns)`: the pairs that a declaration can exchange."""
    owner = np.searchsorted(
        [at.stop for at in columns.slices.values()], range(len(columns)), "right"
    )
    return (owner[:, None] == owner) & ~columns.labels


def fit_entry_map(real: np.ndarray, twin: np.ndarray, columns: Columns) -> EntryMap:
    """The map that undoes itself and takes rows of `real` nearest to those of `twin`.

    A value that the two share says nothing: it may be left in a history from the reset.
    """
    x, y = np.vstack([real, twin]), np.vstack([twin, real])
    telling = ~np.isclose(x, y, rtol=1e-6, atol=1e-9) & ~columns.labels
    entries, centre = np.arange(len(columns)), np.median(x, 0)
    misses = np.full((2, len(columns), len(columns)), np.inf)
    misses[0, entries, entries] = 0
    centred = (x - centre).astype(np.float32)
    for entry in np.flatnonzero(telling.any(0)):
        rows = np.flatnonzero(telling[:, entry])
        rows = rows[:: len(rows) // MAX_ROWS + 1]
        misses[:, entry] = _misses(centred[rows], y[rows, entry] - centre[entry])
    allowed = same_leaf(columns) | np.eye(len(columns), dtype=bool)
    # Of entries that are copies of each other, the first goes with the first.
    source = pair_up(np.where(allowed, misses.min(0), np.inf).round(4))
    both = misses[:, entries, source] + misses[:, source, entries]
    sign = np.where(both[1] < both[0], -1.0, 1.0)
    _carry_constants(source, x)
    residue = np.ma.masked_array(y - sign * x[:, source], ~telling)
    offset = np.ma.median(residue, axis=0).filled(0)
    offset = (offset - sign * offset[source]) / 2
    scatter = np.ma.median(np.abs(residue - offset), axis=0).filled(0)
    rounding = ROUNDING * np.abs(centred).mean(0)
    offset *= np.abs(offset) > np.maximum(CLEAR * scatter, rounding)
    offset *= offset[source] != 0
    return _with_matrix(EntryMap(source, sign, offset), x, y)


def _misses(candidates: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`(2, columns)`: the mean relative error of each column, and of minus it.

    No row counts for more than 1, as a contact's force may be huge.
    """
    wanted = wanted[:, None].astype(np.float32)
    sizes = np.abs(candidates) + np.abs(wanted) + 1e-3 * np.abs(wanted).mean() + 1e-20
    return np.array([(np.abs(wanted - sign * candidates) / sizes).mean(0) for sign in (1, -1)])


def _carry_constants(source: np.ndarray, values: np.ndarray) -> None:
    """A constant, such as a limb's mass, goes with the entry before it, if an equal one waits."""
    constant = (np.ptp(values, axis=0) < 1e-9) & (values[0] != 0)
    for entry in np.flatnonzero(constant[1:]) + 1:
        other = source[entry - 1] + 1
        free = entry < other < len(source) and (source[[entry, other]] == [entry, other]).all()
        if free and constant[other] and np.isclose(values[0, entry], values[0, other]):
            source[[entry, other]] = other, entry


def _with_matrix(signed: EntryMap, x: np.ndarray, y: np.ndarray) -> EntryMap:
    """Mix the entries that fit no other, if that fits: their frame is askew to the plane."""
    spread = np.median(np.abs(x - np.median(x, 0)), 0) + 1e-12
    errors = np.median(np.abs(signed(x) - y), 0) / spread
    loose = np.flatnonzero(errors > max(ROUNDING, ASKEW * np.quantile(errors, 0.4)))
    loose = np.union1d(loose, signed.source[loose]).astype(int)
    if not 0 < len(loose) < len(x) / 8:
        return signed
    ours, theirs = x[:, loose], y[:, loose]
    weights = 1 / (1 + np.square(ours / spread[loose]).mean(1, keepdims=True))
    block = np.linalg.lstsq(ours * weights, theirs * weights, rcond=1e-6)[0].T
    left = np.median(np.abs(ours @ block.T - theirs), 0) / spread[loose]
    if ASKEW * left.sum() > errors[loose].sum() or abs(np.linalg.det(block)) < 0.5:
        return signed
    for _ in range(4):  # Newton's iteration, to the nearest matrix that undoes itself.
        block = (block + np.linalg.inv(block)) / 2
    source, sign, offset = (each.copy() for each in signed[:3])
    source[loose], sign[loose], offset[loose] = loose, 1, 0
    matrix = np.eye(len(source))
    matrix[np.ix_(loose, loose)] = block.round(7) + 0.0
    return EntryMap(source, sign, offset, matrix)
