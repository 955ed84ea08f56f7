"""Checking a map against mirrored episodes, for a task that hides part of its state."""

from itertools import count, repeat
from typing import Any

import numpy as np

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.discovery.reflection import Reflection
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.diagnose.state.stage import REPEATABLE, beyond_rounding
from symtorch.diagnose.state.twins import Episode, Theatre
from symtorch.symmetry import Symmetry


class TwinCheck:
    """A `Comparer` for the one map of `mirror`: it sets each step's image beside its twin.

    The episodes are also played again unmirrored, with other luck, which shows any noise.

    Attributes:
        episode: Which of the episodes each row of `real` is from.
    """

    method = "mirrored episodes"

    def __init__(
        self,
        theatre: Theatre,
        episodes: list[Episode],
        reflection: Reflection,
        mirror: Symmetry,
        played: Sample,
    ) -> None:
        rows: list[tuple[Any, ...]] = []
        for number, each in enumerate(episodes):
            runs = each, reflection.twin(each, luck=1), theatre.twin(each, luck=2)
            rows += zip(repeat(number), count(), *(run.steps for run in runs), strict=False)
        numbers, ages, *steps = zip(*rows, strict=True)
        real, twin, again = (theatre.player.sample(each, played) for each in steps)
        errors = (np.abs(real.mapped(mirror, 1).effect - twin.effect) / played.unit).mean(1)
        kept = np.flatnonzero(np.array(ages) >= _memory(np.array(ages), errors))
        self.real, self._twin = real.excerpt(kept), twin.effect[kept]
        self.episode = np.array(numbers)[kept]
        self._again = again.mapped(mirror, 1).effect[kept]
        noise = beyond_rounding(real.effect[kept], again.effect[kept])
        self.exact = bool((np.abs(noise) / played.unit).mean(0).max() < REPEATABLE)

    def compare(self, mapped: Sample) -> Comparison:
        rows = np.arange(len(mapped))
        gap, noise = (beyond_rounding(mapped.effect, each) for each in (self._twin, self._again))
        return Comparison(mapped, rows, gap, rows, None if self.exact else noise)


def _memory(ages: np.ndarray, errors: np.ndarray) -> int:
    """For how many steps a twin's observations still show its reset, which was not mirrored."""
    oldest = int(np.quantile(ages, 0.6))
    by_age = np.array([np.median(errors[ages == age]) for age in range(oldest + 1)])
    settled = by_age <= 1.2 * np.median(errors[ages >= oldest]) + 1e-6
    return min(oldest, max(1, int(settled.argmax()))) if settled.any() else oldest
