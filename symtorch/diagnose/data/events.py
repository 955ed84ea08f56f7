"""The outcomes that can settle a return however few steps have them: prizes, penalties and ends."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

REWARD, TERMINATED = -2, -1
OUTLIER = 8
RARE = 0.1
NEGLIGIBLE = 0.01
TAIL = 0.05


class Event(NamedTuple):
    """The steps whose reward or termination lies beyond a threshold, to one side of the usual.

    Attributes:
        column: `REWARD` or `TERMINATED`.
        side: 1 for above the usual value, -1 for below.
        decisive: Whether it is rare and weighty, so that a mean over steps cannot vouch for it.
    """

    name: str
    column: int
    usual: float
    side: int
    threshold: float
    decisive: bool

    def size(self, effect: np.ndarray) -> np.ndarray:
        """`(rows,)`: how far each of these steps is from the usual value, and 0 for other steps."""
        distance = self.side * (effect[:, self.column] - np.float32(self.usual))
        return np.where(distance > self.threshold, distance, 0)


def find_events(effect: np.ndarray) -> list[Event]:
    """The events that occur among the effects `(rows, columns)` of some steps."""
    reward, ended = effect[:, REWARD], effect[:, TERMINATED].mean()
    usual = float(np.quantile(reward, 0.5, method="lower"))
    events = [*_reward_events(reward, usual, 1), *_reward_events(reward, usual, -1)]
    if ended:
        events.append(Event("terminations", TERMINATED, 0.0, 1, 0.5, bool(ended < RARE)))
    return events


def _reward_events(reward: np.ndarray, usual: float, side: int) -> Iterator[Event]:
    """Tiers of outliers, each far beyond the last; or, of a reward that has none, its tail."""
    name = "high rewards" if side > 0 else "low rewards"
    distance, rounding = side * (reward - np.float32(usual)), 1e-6 * abs(usual)
    tier, weighty = np.abs(distance), False
    threshold = max(OUTLIER * float(np.median(tier)), rounding)
    sparse, total = threshold == rounding, tier.sum()
    while len(tier := distance[distance > threshold]) and (
        sparse or tier.sum() > NEGLIGIBLE * total
    ):
        weighty = True
        yield Event(name, REWARD, usual, side, threshold, len(tier) < RARE * len(reward))
        threshold = OUTLIER * float(np.median(tier))
    if not sparse:
        threshold = max(float(np.quantile(distance, 1 - TAIL)), rounding)
        if (distance > threshold).any() and not weighty:
            yield Event(name, REWARD, usual, side, threshold, False)
