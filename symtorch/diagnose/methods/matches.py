"""Comparing transitions whose observation and action are the same, as in grids and games."""

import numpy as np

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.methods.comparison import Comparison

MIN_REPEATS = 20
MAX_PARTNERS = 4
NUMBERS_IN_CACHE = 2**16


class Matches:
    """Finds, for a real row, a mapped row and another real row with the very same cause."""

    method = "matching identical states"
    exact = False

    def __init__(self, real: Sample) -> None:
        self.real, self._keys = real, _fingerprints(real.cause)
        rng, every = np.random.default_rng(0), np.arange(len(real))
        (twin,) = _partners(self._keys, self._keys, every, rng)
        repeated = np.flatnonzero(twin >= 0)
        self.repeats = len(repeated) / len(real)
        differs = (real.effect[repeated] != real.effect[twin[repeated]]).any(0)
        self._masks_settled = not differs[real.present_mask].any()
        if len(repeated) >= MIN_REPEATS and not differs.any():
            # No repeat ever disagreed, so a state that was seen once can speak for itself.
            self._apart, self._twins = every, np.where(twin < 0, every, twin)[None]
        else:
            # Rows of one episode share hidden state, which a mapped row could never share. Where
            # rows are narrow enough to be cheap, more partners for each average out the noise.
            count = max(1, min(MAX_PARTNERS, 64 // real.effect.shape[1]))
            self._apart = real.segment
            self._twins = _partners(self._keys, self._keys, self._apart, rng, count)

    @property
    def suitable(self) -> bool:
        """Whether states recur, and not just the first few after a fixed start."""
        countable = self.repeats > 0.05 and not (self.real.cause[-256:] % 1).any()
        return countable or self.repeats > 0.5

    def compare(self, mapped: Sample) -> Comparison:
        real, keys, rng = self.real, _fingerprints(mapped.cause), np.random.default_rng(1)
        every, count = np.arange(len(real)), len(self._twins)
        images = _partners(self._keys, keys, self._apart, rng, count)
        triples = np.stack([np.tile(every, count), images.ravel(), self._twins.ravel()])
        anchors, image, twin = triples[:, (triples >= 0).all(0)]
        gap, noise = (
            each - real.effect[anchors] for each in (mapped.effect[image], real.effect[twin])
        )
        if not self._masks_settled:  # Then the choice of action bends the mask's chances.
            gap[:, real.present_mask] = noise[:, real.present_mask] = 0
        return Comparison(mapped, image, gap, every, noise, (anchors, twin))


def _fingerprints(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row's exact values."""
    weights = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    hashes = []
    for block in np.array_split(rows, 1 + rows.size // NUMBERS_IN_CACHE):
        bits = (block + np.float32(0)).view(np.uint32)  # Adding 0 turns -0 into 0.
        hashes.append(np.einsum("ij,j->i", bits ^ (bits >> 20), weights))
    return np.concatenate(hashes)


def _partners(
    wanted: np.ndarray,
    offered: np.ndarray,
    segment: np.ndarray,
    rng: np.random.Generator,
    count: int = 1,
) -> np.ndarray:
    """`(count, rows)`: random rows of `offered` with each row's key, in other segments; or -1."""
    bits = np.uint64(len(segment).bit_length())
    wanted, offered, segment = wanted >> bits << bits, offered >> bits << bits, segment.astype("u8")
    order = np.argsort(offered := offered + segment)
    # Looking keys up in their own order is several times quicker.
    asked = np.argsort(own := wanted + segment)
    marks = np.stack([wanted, own, own + 1, wanted + (np.uint64(1) << bits)])
    places = np.empty(marks.shape, int)
    places[:, asked] = np.searchsorted(offered[order], marks[:, asked])
    first, own_first, own_stop, stop = places
    choices = stop - first - (own_stop - own_first)
    place = first + (rng.random((count, len(wanted))) * choices).astype(int)
    place += (place >= own_first) * (own_stop - own_first)
    return np.where(choices > 0, order[place.clip(max=len(order) - 1)], -1)
