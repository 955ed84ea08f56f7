"""Comparing transitions whose observation and action are close, as in continuous control.

A real *anchor* is compared with its nearest mapped row, and with a real row as far away. Both
differences hold the same noise and the same error of the model, so any excess of the first is the
symmetry's doing. Where mapped rows are scarce beside real ones, the anchor is not used.
"""

import numpy as np
import torch
from torch import Tensor

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.model import Embedding, Model
from symtorch.diagnose.sample import Sample

MAX_RANK = 8
MAX_USES = 2
BLOCK_ROWS = 4096
ANCHORS_AT_ONCE = 128


class Neighbours:
    """Splits the sample in two, and judges each half with a model that was fitted to the other."""

    method = "comparing nearby states"
    exact = False

    def __init__(self, real: Sample, features: int, stride: int = 1) -> None:
        self.real = real
        self._anchors = np.arange(len(real)) % stride == 0
        self._embed = Embedding(real)
        self._points = self._embed(real.cause)
        self._halves = [np.flatnonzero(real.segment % 2 == half) for half in (0, 1)]
        targets = self._targets(real)
        self._models = [
            Model(self._points[rows], targets[rows], features) for rows in reversed(self._halves)
        ]
        self._residual = self._residuals(real, self._points)

    def compare(self, mapped: Sample) -> Comparison:
        points = self._embed(mapped.cause)
        blocks = [
            block
            for half in self._halves
            for block in np.array_split(half, -(-len(half) // BLOCK_ROWS))
        ]
        anchors, image, twin = np.hstack([self._triples(block, points) for block in blocks])
        reach = len(anchors) / int(self._anchors.sum())
        # An agent that lingers would set hundreds of anchors against the same few rows.
        fresh = (_earlier_uses(image) < MAX_USES) & (_earlier_uses(twin) < MAX_USES)
        anchors, image, twin = anchors[fresh], image[fresh], twin[fresh]
        at_anchor = self._residual[anchors]
        gap = self._residuals(mapped, points)[image] - at_anchor
        noise = self._residual[twin] - at_anchor
        return Comparison(mapped, image, gap, noise, (anchors, twin), reach, False)

    def _targets(self, sample: Sample) -> Tensor:
        return torch.from_numpy(sample.change * ~sample.effect_labels)

    def _residuals(self, sample: Sample, points: Tensor) -> np.ndarray:
        residual = np.where(sample.effect_labels, sample.effect, sample.change)
        for rows, model in zip(self._halves, self._models, strict=True):
            residual[rows] -= model(points[rows]).numpy()
        return residual

    def _triples(self, block: np.ndarray, mapped_points: Tensor) -> np.ndarray:
        """Rows `(3, pairs)`: anchors, their mapped neighbours and their real ones."""
        segment = self.real.segment[block]
        first, stop = (np.searchsorted(segment, segment, side) for side in ("left", "right"))
        pool = torch.cat([mapped_points[block], self._points[block]])
        norms, found = pool.square().sum(1), []
        every = np.flatnonzero(self._anchors[block])
        for anchors in np.array_split(every, len(every) // ANCHORS_AT_ONCE + 1):
            distance = torch.addmm(norms, pool[len(block) + anchors], pool.T, alpha=-2).numpy()
            distance = distance.reshape(len(anchors), 2, len(block))
            # Rows of one episode share hidden state, which a mapped row could never share.
            for start in np.unique(first[anchors]):
                distance[first[anchors] == start, :, start : stop[start]] = np.inf
            usable, partners = _equally_far(distance)
            found.append(np.vstack([anchors, partners.T])[:, usable])
        return block[np.hstack(found)]


def _earlier_uses(rows: np.ndarray) -> np.ndarray:
    order = np.argsort(rows, kind="stable")
    return (np.arange(len(rows)) - np.searchsorted(rows[order], rows[order]))[np.argsort(order)]


def _equally_far(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `(anchors, 2, rows)`, each side's first row at least as far as both sides' nearest."""
    radius = distance.min(2).max(1)
    closer = distance < radius[:, None, None]
    rank = np.count_nonzero(closer.reshape(len(radius), -1), 1)
    np.putmask(distance, closer, np.inf)
    return (rank <= MAX_RANK) & np.isfinite(distance.min(2)).all(1), distance.argmin(2)
