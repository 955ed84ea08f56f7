"""Answers from a simulator whose state can be set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symtorch.diagnose.data.events import REWARD
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.diagnose.state.stage import Stage, beyond_rounding, telling_rows

MIN_REPLAYS, EXACT_REPLAYS = 32, 3000
GLANCE, GROSS = 256, 0.5
SURPRISE = 0.5


class Simulator:
    """Puts the simulator in each mapped state, and compares what follows with the map's claim.

    A step may leave derived quantities a substep behind, so replays are compared with replays.
    Where steps are random, each real cause is replayed twice in a row, to measure the noise.

    Args:
        steps: The most that the real replays may take.
        seed: Fixes the noise of each comparison.

    Attributes:
        allowance: The most steps that a comparison may take.
        typical: Which real rows are from plain play, and were not sought out.
    """

    def __init__(self, stage: Stage, steps: int, seed: int) -> None:
        self.stage, self._seed, recorded = stage, seed, stage.sample
        replays = self.allowance = max(MIN_REPLAYS, steps)
        self.exact = not stage.noisy
        if self.exact:
            self._replay_real(telling_rows(recorded, min(replays, EXACT_REPLAYS)))
            # A rare gust would pass the control, and then be blamed on the symmetry.
            surprise = np.abs(self.real.effect - recorded.effect[self._rows]) / recorded.unit
            legible = stage.reader.legible(self.real.obs, stage.states[self._rows])
            self.exact = surprise[legible].max(initial=0) < SURPRISE
        if not self.exact:
            # An event that is left to chance must be tried many times to show its odds.
            self._replay_real(telling_rows(recorded, replays // 2, repeat=True), times=2)
            # Among these rows events are common, and so is their noise.
            spread = self.real.effect[:, REWARD:].std(0)
            self.real.unit = np.append(recorded.unit[:REWARD], recorded.unit[REWARD:].clip(spread))
            self.exact = not beyond_rounding(self.real.effect[::2], self.real.effect[1::2]).any()
        self.method = "setting the simulator's state" if self.exact else "sampling from set states"
        self.typical = self._rows < stage.played

    def compare(self, mapped: Sample, places: Sequence[int] = ()) -> Comparison:
        """An image is left out if one of its columns `places` lies beyond all the real ones.

        That may be behind a wall, where a simulator can be put and a task never is.
        """
        self.stage.player.reseed(self._seed + 1)
        seen, image = self.real.obs[:, places], mapped.obs[:, places]
        inside = ((image >= seen.min(0)) & (image <= seen.max(0))).all(1)
        # A turn takes the corners of a square of actions outside it, and claims nothing there.
        every = np.flatnonzero(inside & self.stage.can_act(mapped))
        every = every if len(every) > len(mapped) / 20 else np.arange(len(mapped))
        every = every[: max(2, self.allowance - self._second_looks)]
        rows, gap = self._gaps(mapped, every[:GLANCE])
        if (
            self.exact
            and len(rows)
            and np.fmin(np.abs(gap) / self.real.unit, 9).mean(0).max() > GROSS
        ):
            every = every[:GLANCE]  # More would only drive the simulator into impossible states.
        else:
            more = self._gaps(mapped, every[GLANCE:])
            rows, gap = map(np.concatenate, zip((rows, gap), more, strict=True))
        if not self.exact:
            noise = beyond_rounding(mapped.effect[rows], mapped.effect[rows ^ 1])
            return Comparison(mapped, rows, gap, every, noise)
        # What does not happen twice was a gust after all.
        error = np.fmin(np.abs(gap) / self.real.unit, 1e6).max(1, initial=0)
        worst = np.sort(np.argsort(-error)[: min(self._second_looks, np.count_nonzero(error))])
        again, second = self._gaps(mapped, rows[worst])
        at = np.searchsorted(rows, again)
        gap[at] = np.where(np.abs(second) < np.abs(gap[at]), second, gap[at])
        return Comparison(mapped, rows, gap, every)

    @property
    def _second_looks(self) -> int:
        return self.allowance // 64 * self.exact

    def _replay_real(self, rows: np.ndarray, times: int = 1) -> None:
        stage, rows = self.stage, rows.repeat(times)
        stage.player.reseed(self._seed)
        steps: list[Any] = list(stage.replay(stage.sample, rows, rows))
        stage.leave()
        taken = np.array([step is not None and step.next_obs is not None for step in steps])
        kept = np.flatnonzero(taken.reshape(-1, times).all(1).repeat(times))
        self._rows, self.real = (
            rows[kept],
            stage.player.sample([steps[i] for i in kept], stage.sample),
        )
        self.real.segment = np.arange(len(kept)) // times

    def _gaps(self, mapped: Sample, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows that could be entered, and their claims less what followed."""
        stage, mask = self.stage, mapped.present_mask
        steps = dict(zip(rows.tolist(), stage.replay(mapped, rows, self._rows[rows]), strict=True))
        stage.leave()
        entered = {row: step for row, step in steps.items() if step is not None}
        found = mapped.effect.copy()
        if taken := {row: step for row, step in entered.items() if step.next_obs is not None}:
            found[list(taken)] = stage.player.sample(list(taken.values()), self.real).effect
        for row in entered.keys() - taken.keys():
            found[row, mask] = entered[row].action_mask
        rows = np.array(list(entered), int)
        return rows, beyond_rounding(mapped.effect[rows], found[rows])
