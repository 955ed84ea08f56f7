"""Comparing transitions whose observation and action are the same, as in grids and games."""

import numpy as np

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.sample import Sample

MIN_REPEATS = 20


class Matches:
    """Finds, for a real row, a mapped row and another real row with the very same cause."""

    method = "matching identical states"
    exact = False

    def __init__(self, real: Sample) -> None:
        self.real, self._keys = real, _fingerprints(real.cause)
        self._twin = _partners(self._keys, self._keys)
        repeated = np.flatnonzero(self._twin >= 0)
        self.repeats = len(repeated) / len(real)
        self._deterministic = len(repeated) >= MIN_REPEATS and np.array_equal(
            real.effect[repeated], real.effect[self._twin[repeated]]
        )

    @property
    def suitable(self) -> bool:
        """Whether states recur, and not just the first few after a fixed start."""
        countable = self.repeats > 0.05 and not (self.real.cause[-256:] % 1).any()
        return countable or self.repeats > 0.5

    def compare(self, mapped: Sample) -> Comparison:
        real, image, twin = (
            self.real,
            _partners(self._keys, _fingerprints(mapped.cause)),
            self._twin,
        )
        if self._deterministic:
            # No repeat ever disagreed, so a state that was seen once can speak for itself.
            twin = np.where(twin < 0, np.arange(len(real)), twin)
        anchors = np.flatnonzero((image >= 0) & (twin >= 0))
        image, twin, effect = image[anchors], twin[anchors], real.effect[anchors]
        gap, noise = mapped.effect[image] - effect, real.effect[twin] - effect
        return Comparison(
            mapped, image, gap, noise, (anchors, twin), len(anchors) / len(real), True
        )


def _fingerprints(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row's exact values."""
    bits = (rows + np.float32(0)).view(np.uint32)  # Adding 0 turns -0 into 0.
    weights = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", bits ^ (bits >> 20), weights)


def _partners(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """For each row, a random other row of `offered` with its key, or -1."""
    order = np.argsort(offered, kind="stable")
    first, stop = (np.searchsorted(offered[order], wanted, side) for side in ("left", "right"))
    own = offered == wanted
    count = stop - first - own
    place = first + (np.random.default_rng(0).random(len(wanted)) * count).astype(int)
    place += own & (place >= np.argsort(order))
    return np.where(count > 0, order[place.clip(max=len(order) - 1)], -1)
