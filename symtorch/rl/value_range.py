"""The range of a task's values, which gives a network's outputs their units."""

from dataclasses import dataclass

import numpy as np

from symtorch.rl.replay.buffer import Replay, horizon, steps_ahead

# The range reaches this far past the largest return, and is widened once one comes this close.
ROOM, LEAST_ROOM = 2.0, 1.1
# A bound that has moved once is likely to creep on.
SLACK = 1.25


@dataclass
class ValueRange:
    """An interval that holds every value that matters, and grows with the rewards.

    It comes from rewards alone, since a range that followed the estimates would feed their errors.
    A value is a weighted mean of r / (1 - γ) over the steps that go on, and of the r that ends the
    episode, which gives `floor` and `ceiling`. Where large rewards are rare these are far too wide,
    so the range also stays within a multiple of the largest discounted return, `reach`.
    """

    low: float = 0.0
    high: float = 0.0
    floor: float = 0.0
    ceiling: float = 0.0
    reach: float = 0.0

    def follow(self, replay: Replay, new_steps: int) -> bool:
        """Take in the latest steps, and say whether the range has changed."""
        self._measure(replay, new_steps)
        low, high = (
            max(self.floor, -LEAST_ROOM * self.reach),
            min(self.ceiling, LEAST_ROOM * self.reach),
        )
        if self.low <= low and high <= self.high:
            return False
        slack = SLACK if self.low < self.high else 1.0
        if low < self.low:
            self.low = max(slack * self.floor, -ROOM * self.reach)
        if high > self.high:
            self.high = min(slack * self.ceiling, ROOM * self.reach)
        return True

    @property
    def units(self) -> tuple[float, float]:
        """The scale and the centre that take [-1, 1] to the range."""
        return (self.high - self.low) / 2 or 1.0, (self.high + self.low) / 2

    def _measure(self, replay: Replay, new_steps: int) -> None:
        gamma, steps = replay.settings.gamma, horizon(replay.settings.gamma)
        # Earlier steps too, since the new ones add to their returns.
        rows = replay.newest(new_steps + (ahead := steps_ahead(gamma)))
        rewards, last = (replay.columns[name][rows] for name in ("reward", "terminated"))
        bounds = np.where(last, 1, 1 / max(1 - gamma, 1e-9)) * rewards
        self.floor = min(self.floor, float(bounds.min()))
        self.ceiling = max(self.ceiling, float(bounds.max()))
        usual = abs(float(np.median(np.where(last, 0, rewards)))) * steps
        self.reach = max(self.reach, usual, float(np.abs(replay.returns(rows, ahead)[1]).max()))
        if replay.hindsight and replay.hindsight.share:
            stay = replay.hindsight.value_at_goal()
            self.ceiling, self.reach = max(self.ceiling, stay), max(self.reach, abs(stay))


def scalar_units(rewards: np.ndarray, gamma: float) -> tuple[float, float]:
    """A scale and a centre for a network with one output for each value, from some rewards.

    Where most steps pay the same, the centre is the worth of earning that for ever. A network that
    had to learn this constant would do so through its inputs, and so overstate it in unseen states.
    """
    usual = np.median(rewards)
    centre = float(usual) * horizon(gamma) if np.mean(rewards == usual) > 0.5 else 0.0
    return max(abs(centre) / 2, float(np.abs(rewards).max())) or 1.0, centre
