"""From comparisons to verdicts.

The statistic is the energy distance of Székely and Rizzo in each effect: how far a mapped outcome
lies from a real one of the same cause, less how far two real ones lie from each other. Its mean is
zero when the two have one distribution, and the mean absolute error when there is no noise.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.report import MIN_REACH, Example, Finding, Verdict
from symtorch.diagnose.sample import REWARD, TERMINATED, Sample, column_names
from symtorch.diagnose.transitions import take, to_native

MIN_PAIRS = 16
CAP = 0.5
CONTRADICTION_RATIO = 3
SUSPICIOUS = 2.4


class Standard(NamedTuple):
    """What a symmetry is held to.

    Attributes:
        tolerance: The violation to accept.
        strict: Whether outright contradictions fail it even when they are rare.
        false_fails: The chance of `fails` within the tolerance.
        false_holds: The chance of `holds` beyond it.
    """

    tolerance: float
    strict: bool
    false_fails: float
    false_holds: float = 0.01


def judge(real: Sample, comparison: Comparison, standard: Standard) -> list[Finding]:
    """The findings on dynamics, reward and termination."""
    aspects = (np.arange(real.width), np.array([REWARD]), np.array([TERMINATED]))
    names = [*column_names(real.spaces[0], "obs"), "reward", "terminated"]
    if len(comparison.rows) < MIN_PAIRS:
        return [Finding("inconclusive", 0.0, names[columns[0]]) for columns in aspects]
    error = _sizes(real, comparison.gap)
    if comparison.noise is None:
        violation = error.mean(0)
        fails, holds = violation > standard.tolerance, violation <= standard.tolerance
    else:
        noise = _sizes(real, comparison.noise)
        violation, fails, holds = _test(real, comparison, error, noise, standard)
        error -= noise
    holds &= comparison.reach >= MIN_REACH
    holds[: real.width] &= ~_unreached(real, comparison)
    severity = np.where(fails, 2, ~holds)
    findings = []
    for columns in aspects:
        column = columns[np.lexsort((violation[columns], severity[columns]))[-1]]
        verdicts: tuple[Verdict, ...] = ("holds", "inconclusive", "fails")
        example = _example(real, comparison, error[:, column], column) if fails[column] else None
        size = max(0.0, float(violation[column]))
        findings.append(Finding(verdicts[severity[column]], size, names[column], example))
    return findings


def _unreached(real: Sample, comparison: Comparison) -> np.ndarray:
    """The entries that often leave their usual value, but hardly ever in a compared row."""
    if comparison.noise is None:
        return np.zeros(real.width, bool)
    active = real.active[:, : real.width]
    often = np.count_nonzero(active, 0)
    return (often >= 200) & (np.count_nonzero(active[comparison.rows], 0) < often / 50)


def _sizes(real: Sample, difference: np.ndarray) -> np.ndarray:
    sizes = np.abs(difference)
    sizes /= real.unit
    sizes[:, real.effect_labels] = sizes[:, real.effect_labels] > 0
    return np.nan_to_num(sizes, copy=False, nan=1e6, posinf=1e6)


def _test(
    real: Sample, comparison: Comparison, error: np.ndarray, noise: np.ndarray, standard: Standard
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each effect's violation, whether it is surely too large, and whether it is surely not."""
    clusters = _Clusters(real, comparison)
    tests = 3 * error.shape[1] + 1
    sure, likely = (
        -NormalDist().inv_cdf(chance)
        for chance in (standard.false_fails / tests, standard.false_holds)
    )
    violation, deviation = clusters.mean(error - noise)
    holds = violation + clusters.student(likely) * deviation <= standard.tolerance
    fails = violation - clusters.student(sure) * deviation > standard.tolerance
    # A few violent steps, such as crashes, can drown a steady error; capping them brings it out.
    capped, deviation = clusters.mean(np.minimum(error, CAP) - np.minimum(noise, CAP))
    fails |= capped - clusters.student(sure) * deviation > standard.tolerance
    if comparison.identical and standard.strict:
        evidence = _contradictions(clusters, error > CAP, noise > CAP, real.width)
        fails |= evidence > sure
        holds &= evidence < SUSPICIOUS
        if not noise.any():
            # Chance would put each clash on the real side as often as on the mapped one.
            clash = error > CAP
            surprise = clusters.count(np.flatnonzero(clash.any(1))) * math.log(2)
            fails |= clash.any(0) & (surprise > -math.log(standard.false_fails))
    return np.where(fails, np.maximum(violation, capped), violation), fails, holds


def _contradictions(
    clusters: "_Clusters", error: np.ndarray, noise: np.ndarray, width: int
) -> np.ndarray:
    """How strongly, in standard deviations, mapped outcomes clash where real ones agree."""
    error, noise = (np.column_stack([each, each[:, :width].any(1)]) for each in (error, noise))
    evidence = clusters.sign_test(error - np.float32(CONTRADICTION_RATIO) * noise)
    # An error that is spread thinly over an image shows only in the whole; blame its worst entry.
    culprit = evidence[:width].argmax()
    evidence[culprit] = max(evidence[culprit], evidence[-1])
    return evidence[:-1]


class _Clusters:
    """Standard errors for pairs that are dependent wherever they draw on the same segment."""

    def __init__(self, real: Sample, comparison: Comparison) -> None:
        rows = (comparison.rows, *comparison.witnesses)
        self._groupings = [np.unique(real.segment[each], return_inverse=True)[1] for each in rows]
        # Kish's effective number, as a few long segments may hold most of the pairs.
        counts = (np.bincount(each) for each in self._groupings)
        self._freedom = min(each.sum() ** 2 / np.square(each).sum() for each in counts) - 1

    def mean(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and its standard error, by multiway clustering."""
        mean = values.mean(0, dtype=np.float64)
        centred = values - mean.astype(np.float32)
        one_way, independent = self._squared_sums(centred), np.einsum("ij,ij->j", centred, centred)
        variance = np.maximum(one_way.sum(0) - 2 * independent, one_way.max(0))
        return mean, np.sqrt(variance) / len(values)

    def sign_test(self, values: np.ndarray) -> np.ndarray:
        """Self-normalised sums, which stay small however few segments hold the evidence."""
        return values.sum(0) / np.sqrt(self._squared_sums(values).max(0) + 1e-9)

    def count(self, chosen: np.ndarray) -> int:
        """How many independent segments hold the chosen pairs."""
        return min(len(np.unique(group[chosen])) for group in self._groupings)

    def student(self, normal: float) -> float:
        """A quantile of Student's t, from that of the normal distribution (Wallace's bound)."""
        if self._freedom < 2:
            return 1e30
        return math.sqrt(self._freedom * math.expm1(normal**2 / (self._freedom - 0.5)))

    def _squared_sums(self, values: np.ndarray) -> np.ndarray:
        table = torch.from_numpy(values)
        sums = (
            table.new_zeros(group.max() + 1, table.shape[1]).index_add_(
                0, torch.from_numpy(group), table
            )
            for group in self._groupings
        )
        return np.stack([each.square().sum(0).numpy() for each in sums])


def _example(real: Sample, comparison: Comparison, error: np.ndarray, column: int) -> Example:
    """A pair with a typical large error: the very worst is more often an accident."""
    pair = np.argsort(error)[-1 - np.count_nonzero(error > 0) // 10]
    row = int(comparison.rows[pair])
    obs, action, mapped_obs, mapped_action = (
        to_native(space, take(sample.transitions[role], row))
        for sample in (real, comparison.mapped)
        for role, space in zip(("obs", "action"), real.spaces, strict=True)
    )
    expected = float(comparison.mapped.effect[row, column])
    observed = expected - float(comparison.gap[pair, column])
    return Example(obs, action, mapped_obs, mapped_action, expected, observed)
