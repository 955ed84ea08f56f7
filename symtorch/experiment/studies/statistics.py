"""Estimates over seeds, with 95% percentile bootstrap intervals."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

RESAMPLES = 4000


def readable(number: float, digits: int = 4) -> str:
    """To so many significant digits, and in full from there on: 0.1235, 475.2, 1,000."""
    whole = 999.5 <= abs(number) < 1e15
    return f"{number:,.0f}" if whole else f"{number:.{digits}g}"


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        value, low, high = (format(x, spec) if spec else readable(x) for x in self)
        return f"{value} [{low}, {high}]"

    def __str__(self) -> str:
        return format(self)

    def as_steps(self, budget: int) -> str:
        """In whole steps, where infinity stands for more than the budget."""
        return f"{self:,.0f}".replace("inf", f">{budget:,}")


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the last axis."""
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(-1)


def bootstrap(statistic: Callable[..., Any], *samples: Any) -> Estimate:
    """A statistic of independent samples, which it reduces along their last axis."""
    rng, arrays = np.random.default_rng(0), [np.asarray(each, float) for each in samples]
    resampled = statistic(*(rng.choice(each, (RESAMPLES, len(each))) for each in arrays))
    # No interpolation, which would turn an infinite end into NaN.
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")
    return Estimate(float(statistic(*arrays)), float(low), float(high))


def median_of(values: Any) -> Estimate:
    return bootstrap(partial(np.median, axis=-1), values)


def mean_of(values: Any) -> Estimate:
    return bootstrap(partial(np.mean, axis=-1), values)


def speed_up(baseline: Any, baseline_budget: float, ours: Any, our_budget: float) -> Estimate:
    """The baseline's median cost over ours, where a seed that never finished costs infinity.

    All that is known of such a seed is that it needs more than its budget. The value and the low
    end assume the worst for us, and the high end assumes the best.
    """

    def least(theirs: np.ndarray, own: np.ndarray) -> np.ndarray:
        return np.median(np.minimum(theirs, baseline_budget), -1) / np.median(own, -1)

    def most(theirs: np.ndarray, own: np.ndarray) -> np.ndarray:
        return np.median(theirs, -1) / np.median(np.minimum(own, our_budget), -1)

    return bootstrap(least, baseline, ours)._replace(high=bootstrap(most, baseline, ours).high)


def curve_speed_up(
    baseline_steps: Any, baseline_scores: Any, our_steps: Any, our_scores: Any
) -> Estimate:
    """The baseline's steps over ours, to reach the score at which the worse of the two ends.

    This needs no threshold. Scores are `(seeds, evaluations)`, and a side's curve is the rising one
    that is nearest to their mean, so that one lucky evaluation does not count as arriving.
    """
    from scipy.optimize import isotonic_regression  # slow to import, and every command comes here

    sides = (baseline_steps, np.asarray(baseline_scores)), (our_steps, np.asarray(our_scores))

    def ratio(*seeds: np.ndarray) -> float:
        curves = [
            (steps, isotonic_regression(scores[chosen.astype(int)].mean(0)).x)
            for (steps, scores), chosen in zip(sides, seeds, strict=True)
        ]
        level = min(curve[-1] for _, curve in curves)
        theirs, own = (_steps_to(level, *each) for each in curves)
        return theirs / own

    each_resample = np.vectorize(ratio, signature="(m),(n)->()")
    return bootstrap(each_resample, *(range(len(scores)) for _, scores in sides))


def _steps_to(level: float, steps: Any, rising: np.ndarray) -> float:
    """Where a rising curve first meets a level that it reaches, in a line between evaluations."""
    after = int(np.searchsorted(rising, level))
    around = slice(max(0, after - 1), after + 1)
    return float(np.interp(level, rising[around], steps[around]))
