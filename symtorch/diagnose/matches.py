"""Comparing transitions whose observation and action are the same, as in grids and games."""

import numpy as np

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.sample import Sample

MIN_REPEATS = 20
MAX_PARTNERS = 12


class Matches:
    """Finds, for a real row, a mapped row and another real row with the very same cause."""

    method = "matching identical states"
    exact = False

    def __init__(self, real: Sample) -> None:
        self.real, self._keys = real, _fingerprints(real.cause)
        rng = np.random.default_rng(0)
        twin = _partners(self._keys, self._keys, rng)
        repeated = np.flatnonzero(twin >= 0)
        self._repeats = len(repeated) / len(real)
        agree = np.array_equal(real.effect[repeated], real.effect[twin[repeated]])
        if agree and len(repeated) >= MIN_REPEATS:
            # No repeat ever disagreed, so a state that was seen once can speak for itself.
            twin = np.where(twin < 0, np.arange(len(real)), twin)
        # Where rows are narrow enough to be cheap, more partners for each average out the noise.
        more = 0 if agree else min(MAX_PARTNERS, 64 // real.effect.shape[1]) - 1
        self._twins = [twin, *(_partners(self._keys, self._keys, rng) for _ in range(more))]

    @property
    def suitable(self) -> bool:
        """Whether states recur, and not just the first few after a fixed start."""
        countable = self._repeats > 0.05 and not (self.real.cause[-256:] % 1).any()
        return countable or self._repeats > 0.5

    def compare(self, mapped: Sample) -> Comparison:
        real, keys, rng = self.real, _fingerprints(mapped.cause), np.random.default_rng(1)
        every = np.arange(len(real))
        triples = np.hstack(
            [[every, _partners(self._keys, keys, rng), each] for each in self._twins]
        )
        anchors, image, twin = triples[:, (triples >= 0).all(0)]
        effect, reach = real.effect[anchors], len(anchors) / triples.shape[1]
        gap, noise = mapped.effect[image] - effect, real.effect[twin] - effect
        return Comparison(mapped, image, gap, noise, (anchors, twin), reach, True)


def _fingerprints(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row's exact values."""
    bits = (rows + np.float32(0)).view(np.uint32)  # Adding 0 turns -0 into 0.
    weights = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", bits ^ (bits >> 20), weights)


def _partners(wanted: np.ndarray, offered: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, a random other row of `offered` with its key, or -1."""
    order = np.argsort(offered, kind="stable")
    first, stop = (np.searchsorted(offered[order], wanted, side) for side in ("left", "right"))
    own = offered == wanted
    count = stop - first - own
    place = first + (rng.random(len(wanted)) * count).astype(int)
    place += own & (place >= np.argsort(order))
    return np.where(count > 0, order[place.clip(max=len(order) - 1)], -1)
