"""From a comparison to verdicts."""

import numpy as np

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.report import MIN_REACH, Example, Finding, Verdict
from symtorch.diagnose.sample import REWARD, TERMINATED, Sample, column_names
from symtorch.diagnose.significance import MIN_PAIRS, NoisyTests, Standard
from symtorch.diagnose.transitions import take
from symtorch.symmetry.spaces import to_arrays

_VERDICTS: tuple[Verdict, ...] = ("holds", "inconclusive", "fails")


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
        tests = NoisyTests(real, comparison, excess, noise, standard)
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


def _example(real: Sample, comparison: Comparison, error: np.ndarray, column: int) -> Example:
    """A pair with a typical large error: the very worst is more often an accident."""
    pair = np.argsort(error)[-1 - np.count_nonzero(error > 0) // 10]
    row = int(comparison.rows[pair])
    obs, action, mapped_obs, mapped_action = (
        to_arrays(space, take(sample.transitions[role], row))
        for sample in (real, comparison.mapped)
        for role, space in zip(("obs", "action"), real.spaces, strict=True)
    )
    expected = float(comparison.mapped.effect[row, column])
    observed = expected - float(comparison.gap[pair, column])
    return Example(obs, action, mapped_obs, mapped_action, expected, observed)
