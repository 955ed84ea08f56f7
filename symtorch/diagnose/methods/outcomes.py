"""Comparing the steps that have an event with the mapped and the real steps most like them.

A reward or an end is mostly settled by where a step arrives, so likeness here includes the next
observation. It stresses the few directions in which the event's steps stand out, such as the offset
from a goal, which the many other entries would drown.
"""

import numpy as np
import torch
from torch import Tensor

from symtorch.diagnose.data.events import Event
from symtorch.diagnose.data.model import Embedding
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.diagnose.methods.neighbours import equally_far_triples

MIN_EVENTS_TO_FIT = 3
PARTNERS = 3
DIRECTIONS = 8
STRESS = 4.0
TRIAL_ANCHORS = 128
# So many steps without the event for each anchor, that one seldom meets another by chance.
OTHERS = 24


class Outcomes:
    """The comparer of one event.

    Args:
        anchors: The most steps with the event to examine.
    """

    method = "comparing nearby outcomes"
    exact = False

    def __init__(self, whole: Sample, event: Event, anchors: int) -> None:
        rng = np.random.default_rng(0)
        has = event.size(whole.effect) > 0
        chosen = rng.permutation(np.flatnonzero(has))[: 2 * anchors]
        rest = rng.permutation(np.flatnonzero(~has))[
            : OTHERS * min(anchors, max(32, 2 * len(chosen)))
        ]
        rows = np.sort(np.append(chosen, rest))
        self.real = real = whole.excerpt(rows, has)
        self._sought = np.flatnonzero(np.isin(rows, chosen[:anchors]))
        self._embed, has = Embedding(real), has[rows]
        points = self._points(real)
        halves = [np.flatnonzero(real.segment % 2 == half) for half in (0, 1)]
        if min(has[half].sum() for half in halves) < MIN_EVENTS_TO_FIT:
            self._views = [(np.arange(len(real)), points[:0].T)]
        else:  # A metric would favour the very steps that it was fitted to.
            pairs = zip(halves, reversed(halves), strict=True)
            self._views = [
                (used, _best_directions(points[fit], has[fit], real.segment[fit]))
                for used, fit in pairs
            ]
        self._real_points = [_viewed(points[rows], directions) for rows, directions in self._views]

    def compare(self, mapped: Sample) -> Comparison:
        real, points, found = self.real, self._points(mapped), []
        for (rows, directions), ours in zip(self._views, self._real_points, strict=True):
            theirs, anchors = _viewed(points[rows], directions), np.isin(rows, self._sought)
            found.append(
                rows[equally_far_triples(ours, theirs, real.segment[rows], anchors, PARTNERS)]
            )
        anchors, image, twin = np.hstack(found)
        gap, noise = (
            each - real.effect[anchors] for each in (mapped.effect[image], real.effect[twin])
        )
        return Comparison(mapped, image, gap, self._sought, noise, (anchors, twin), identical=False)

    def _points(self, sample: Sample) -> Tensor:
        arrival = np.hstack([sample.effect[:, : sample.width], sample.cause[:, sample.width :]])
        return torch.cat([self._embed(sample.cause), self._embed(arrival)], 1)


def _viewed(points: Tensor, directions: Tensor) -> Tensor:
    return torch.cat([points / points.shape[1] ** 0.5, points @ directions], 1)


def _best_directions(points: Tensor, has_event: np.ndarray, segment: np.ndarray) -> Tensor:
    """As many directions as best bring each step with the event next to another."""
    directions, events = _directions(points, has_event), np.flatnonzero(has_event)
    anchors = events[:: len(events) // TRIAL_ANCHORS + 1]
    distance = torch.cdist(points[anchors], points).square() / points.shape[1]
    distance[torch.from_numpy(segment[anchors, None] == segment)] = torch.inf
    agreement = []
    for along in (points @ directions).T:
        distance += (along[anchors, None] - along).square()
        agreement.append(has_event[distance.numpy().argmin(1)].sum())
    return directions[:, : np.argmax(agreement) + 1]


def _directions(points: Tensor, has_event: np.ndarray) -> Tensor:
    """`(inputs, directions)`, along which the event's steps differ most in mean or in spread.

    This is sliced average variance estimation (Cook and Weisberg, 1991), with one slice.
    """
    centred, size = (points - points.mean(0)).double(), points.shape[1]
    variance, axes = torch.linalg.eigh(centred.T @ centred / len(points))
    whiten = axes / (variance + 0.01).sqrt()
    events, overall = centred[has_event] @ whiten, (variance / (variance + 0.01)).diag()
    mean, trust = events.mean(0), len(events) / (len(events) + size)
    covariance = torch.eye(size) + trust * (torch.cov(events.T) - overall)
    turns = torch.linalg.eigh(covariance)[1]
    turns = torch.cat([turns, (mean / (mean.norm() + 1e-12))[:, None]], 1)
    spread = (turns * (covariance @ turns)).sum(0).clamp(min=1e-3)
    divergence = (spread + (mean @ turns) ** 2 - 1 - spread.log()).clamp(min=0)
    best = divergence.topk(min(DIRECTIONS, size))
    weight = (best.values / (best.values[0] + 1e-12) / spread[best.indices].clamp(max=1)).sqrt()
    return (STRESS * whiten @ turns[:, best.indices] * weight).float()
