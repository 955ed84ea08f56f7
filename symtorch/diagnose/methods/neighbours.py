"""Comparing transitions whose observation and action are close, as in continuous control.

A real *anchor* is compared with its nearest mapped row, and with a real row as far away. Both
differences hold the same noise and the same error of the model, so any excess of the first is the
symmetry's doing. Where mapped rows are scarce beside real ones, the anchor is not used.
"""

import numpy as np
import torch
from torch import Tensor

from symtorch.diagnose.data.model import Embedding, Model
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.methods.comparison import Comparison

MAX_RANK = 8
MAX_USES = 2
# A model that leaves more than this share of an effect's variance is not used for it.
UNEXPLAINED = 0.9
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
        self._helps = [
            _helps(model(self._points[rows]), targets[rows])
            for rows, model in zip(self._halves, self._models, strict=True)
        ]
        self._residual = self._residuals(real, self._points)

    def compare(self, mapped: Sample) -> Comparison:
        points = self._embed(mapped.cause)
        blocks = [
            block
            for half in self._halves
            for block in np.array_split(half, -(-len(half) // BLOCK_ROWS))
        ]
        segment, real_points, sought = self.real.segment, self._points, self._anchors
        anchors, image, twin = np.hstack(
            [
                rows[
                    equally_far_triples(
                        real_points[rows], points[rows], segment[rows], sought[rows]
                    )
                ]
                for rows in blocks
            ]
        )
        # An agent that lingers would set hundreds of anchors against the same few rows.
        fresh = (_earlier_uses(image) < MAX_USES) & (_earlier_uses(twin) < MAX_USES)
        reached, (anchors, image, twin) = anchors, (each[fresh] for each in (anchors, image, twin))
        at_anchor = self._residual[anchors]
        gap = self._residuals(mapped, points)[image] - at_anchor
        noise = self._residual[twin] - at_anchor
        # A mask that the observation does not settle would be bent by the choice of action.
        gap[:, mapped.present_mask] = noise[:, mapped.present_mask] = 0
        sought = np.flatnonzero(sought)
        return Comparison(mapped, image, gap, sought, noise, (anchors, twin), False, reached)

    def _targets(self, sample: Sample) -> Tensor:
        return torch.from_numpy(sample.change * ~sample.effect_labels)

    def _residuals(self, sample: Sample, points: Tensor) -> np.ndarray:
        residual = np.where(sample.effect_labels, sample.effect, sample.change)
        for rows, model, helps in zip(self._halves, self._models, self._helps, strict=True):
            residual[rows] -= (model(points[rows]) * helps).numpy()
        return residual


def _helps(predicted: Tensor, targets: Tensor) -> Tensor:
    """Which effects a model predicts in episodes that it has not seen.

    It fits the others by accident, as when the one episode that paid also turned a cube, and then
    errs most at mapped rows.
    """
    return (targets - predicted).var(0, correction=0) < UNEXPLAINED * targets.var(0, correction=0)


def equally_far_triples(
    real: Tensor, mapped: Tensor, segment: np.ndarray, sought: np.ndarray, partners: int = 1
) -> np.ndarray:
    """Rows `(3, pairs)`: those `sought` that have them, their mapped neighbours and real ones."""
    first, stop = (np.searchsorted(segment, segment, side) for side in ("left", "right"))
    pool, every, found = torch.cat([mapped, real]), np.flatnonzero(sought), []
    norms = pool.square().sum(1)
    for anchors in np.array_split(every, len(every) // ANCHORS_AT_ONCE + 1):
        distance = torch.addmm(norms, real[anchors], pool.T, alpha=-2).numpy()
        distance = distance.reshape(len(anchors), 2, len(real))
        # Rows of one episode share hidden state, which a mapped row could never share.
        for start in np.unique(first[anchors]):
            distance[first[anchors] == start, :, start : stop[start]] = np.inf
        usable = _hide_the_closer(distance)
        for _ in range(partners):
            nearest = distance.argmin(2)[..., None]
            usable &= np.isfinite(np.take_along_axis(distance, nearest, 2)).all((1, 2))
            found.append(np.vstack([anchors, nearest[..., 0].T])[:, usable])
            np.put_along_axis(distance, nearest, np.inf, 2)
    return np.hstack(found)


def _earlier_uses(rows: np.ndarray) -> np.ndarray:
    order = np.argsort(rows, kind="stable")
    return (np.arange(len(rows)) - np.searchsorted(rows[order], rows[order]))[np.argsort(order)]


def _hide_the_closer(distance: np.ndarray) -> np.ndarray:
    """In `(anchors, 2, rows)`, hide rows nearer than the other side's nearest; say if few were."""
    radius = distance.min(2).max(1)
    closer = distance < radius[:, None, None]
    rank = np.array([np.count_nonzero(each) for each in closer])
    np.putmask(distance, closer, np.inf)
    return rank <= MAX_RANK
