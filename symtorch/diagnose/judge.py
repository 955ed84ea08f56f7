"""From comparisons to verdicts.

The statistic is the energy distance of Székely and Rizzo in each effect: how far a mapped outcome
lies from a real one of the same cause, less how far two real ones lie from each other. Its mean is
zero when the two have one distribution, and the mean absolute error when there is no noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symtorch.diagnose.clusters import Clusters, normal_quantile
from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.report import MIN_REACH, Example, Finding, Verdict
from symtorch.diagnose.sample import REWARD, TERMINATED, Sample, column_names
from symtorch.diagnose.transitions import take, to_native

MIN_PAIRS = 16
# Comparing states that are only close can leave a violation of this size where there is none.
MODEL_ERROR = 0.005
CLASH = 0.5
CLASH_RATIO = 3
SUSPICIOUS = 2.4
_VERDICTS: tuple[Verdict, ...] = ("holds", "inconclusive", "fails")


class Standard(NamedTuple):
    """What a symmetry is held to.

    Attributes:
        tolerance: The violation to accept.
        strict: Whether it claims to be exact, so that a clear fault counts however rare it is.
        false_fails: The chance of `fails` within the tolerance.
        false_holds: The chance of `holds` beyond it.
    """

    tolerance: float
    strict: bool
    false_fails: float
    false_holds: float = 0.05


class _Outcome(NamedTuple):
    """What one test makes of each effect `(effects,)`."""

    violation: np.ndarray
    fails: np.ndarray
    doubtful: np.ndarray


def judge(real: Sample, comparison: Comparison, standard: Standard) -> list[Finding]:
    """The findings on dynamics, reward and termination."""
    aspects = (np.arange(real.width), np.array([REWARD]), np.array([TERMINATED]))
    names = [*column_names(real.spaces[0], "obs"), "reward", "terminated"]
    if len(comparison.rows) < (1 if comparison.noise is None else MIN_PAIRS):
        return [Finding("inconclusive", 0.0, names[columns[0]]) for columns in aspects]
    excess = _sizes(real, comparison.gap)
    if comparison.noise is None:
        violation = excess.mean(0)
        fails, doubtful = violation > standard.tolerance, np.zeros(len(names), bool)
    else:
        noise = _sizes(real, comparison.noise)
        tests = _Tests(real, comparison, excess, noise, standard)
        violation, fails, doubtful = (np.max(each, 0) for each in zip(*tests.run(), strict=True))
        excess -= noise
    severity = np.where(fails, 2, doubtful | (comparison.reach < MIN_REACH))
    findings = []
    for columns in aspects:
        column = columns[np.lexsort((violation[columns], severity[columns]))[-1]]
        example = _example(real, comparison, excess[:, column], column) if fails[column] else None
        size = max(0.0, float(violation[column]))
        findings.append(Finding(_VERDICTS[severity[column]], size, names[column], example))
    return findings


def _sizes(real: Sample, difference: np.ndarray) -> np.ndarray:
    sizes = np.abs(difference)
    sizes /= real.unit
    sizes[:, real.effect_labels] = sizes[:, real.effect_labels] > 0
    return np.fmin(sizes, 1e6, out=sizes)  # A NaN becomes a huge error.


class _Tests:
    """The tests of noisy evidence. `error` and `noise` are sizes `(pairs, effects)`."""

    def __init__(
        self,
        real: Sample,
        comparison: Comparison,
        error: np.ndarray,
        noise: np.ndarray,
        standard: Standard,
    ) -> None:
        self._real, self._comparison, self._standard = real, comparison, standard
        self._error, self._noise = error, noise
        self._segments = real.segment[np.stack([comparison.rows, *comparison.witnesses])]
        self._clusters = Clusters(self._segments)
        # Each effect takes at most three tests.
        self._chance = standard.false_fails / (3 * error.shape[1])
        self._nothing = np.zeros(error.shape[1], bool)

    def run(self) -> Iterator[_Outcome]:
        yield self._on_average(self._error - self._noise)
        yield self._unreached()
        if self._comparison.identical:
            if self._standard.strict:
                yield self._clashes()
            return
        # A few violent steps, such as crashes, set the unit and could drown a steady error.
        gain = self._real.unit / self._real.calm_unit
        yield self._on_average(
            np.minimum(self._error * gain, 1) - np.minimum(self._noise * gain, 1)
        )

    def _on_average(self, excess: np.ndarray) -> _Outcome:
        standard, quantile = self._standard, self._clusters.quantile
        mean, deviation = self._clusters.estimate(excess)
        fails = mean - quantile(self._chance) * deviation > standard.tolerance
        doubtful = mean + quantile(standard.false_holds) * deviation > standard.tolerance
        if standard.strict:
            doubtful |= mean - quantile(0.01 / len(mean)) * deviation > MODEL_ERROR
        return _Outcome(mean, fails, doubtful)

    def _clashes(self) -> _Outcome:
        """Whether mapped outcomes are plainly at odds with real ones, where those agree."""
        clusters, error, noise = self._clusters, self._error > CLASH, self._noise > CLASH
        evidence = clusters.sign_test(error - np.float32(CLASH_RATIO) * noise)
        fails = evidence > normal_quantile(self._chance)
        if not noise.any():
            # Chance would put each clash on the real side as often as on the mapped one.
            chance = 0.5 ** clusters.count(np.flatnonzero(error.any(1)))
            fails |= error.any(0) & (chance < self._standard.false_fails / 3)
        return _Outcome(self._nothing, fails, evidence > SUSPICIOUS)

    def _unreached(self) -> _Outcome:
        """Doubt an effect that the map often sends to values which it never really takes."""
        real, mapped = self._real.effect, self._comparison.mapped.effect
        strays = np.count_nonzero((mapped < real.min(0)) | (mapped > real.max(0)), 0)
        often = np.count_nonzero(self._real.active, 0)
        return _Outcome(self._nothing, self._nothing, (strays >= 30) & (strays > often / 2))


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
