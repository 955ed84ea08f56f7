"""From a comparison to findings on dynamics, reward and termination."""

import numpy as np

from symtorch.diagnose.data.events import REWARD, TERMINATED
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.judging.significance import MIN_PAIRS, MIN_REACH, NoisyTests, Standard
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.diagnose.report import Example, Finding, Verdict

_VERDICTS: tuple[Verdict, ...] = ("holds", "inconclusive", "inconclusive", "fails")
UNREACHED = "the data does not reach enough of the mapped states"


def judge(real: Sample, comparison: Comparison, standard: Standard) -> list[Finding]:
    """One finding for each aspect, by the mean error of its worst component."""
    aspects = np.split(np.arange(real.effect.shape[1]), [REWARD, TERMINATED])
    if len(comparison.rows) < (1 if comparison.noise is None else MIN_PAIRS):
        return [Finding.unknown(real.name(columns[0]), UNREACHED) for columns in aspects]
    excess = sizes(real, comparison.gap)
    if comparison.noise is None:
        violation = excess.mean(0)
        fails = violation > standard.tolerance
        doubtful = vague = np.zeros(len(violation), bool)
    else:
        noise = sizes(real, comparison.noise)
        outcomes = zip(*NoisyTests(real, comparison, excess, noise, standard).run(), strict=True)
        violation, fails, doubtful, vague = (np.max(each, 0) for each in outcomes)
        excess -= noise
    doubt = UNREACHED if comparison.reach < MIN_REACH else ""
    severity = np.select([fails, doubtful, vague | bool(doubt)], [3, 2, 1])
    findings = []
    for columns in aspects:
        column = columns[np.lexsort((violation[columns], severity[columns]))[-1]]
        shown = example(comparison, real, excess[:, column], column) if fails[column] else None
        verdict, size = _VERDICTS[severity[column]], max(0.0, float(violation[column]))
        unseen = bool(severity[column] == 1)
        findings.append(Finding(verdict, size, real.name(column), shown, doubt, unseen))
    return findings


def sizes(real: Sample, difference: np.ndarray) -> np.ndarray:
    """Differences of effects `(pairs, effects)` in units of a violation."""
    sizes = np.abs(difference)
    sizes /= real.unit
    sizes[:, real.effect_labels] = sizes[:, real.effect_labels] > 0
    return np.fmin(sizes, 1e6, out=sizes)  # A NaN becomes a huge error.


def example(comparison: Comparison, real: Sample, error: np.ndarray, column: int) -> Example:
    """A pair with a typical large error: the very worst is more often an accident."""
    pair = np.argsort(error)[-1 - np.count_nonzero(error > 0) // 10]
    row, mapped = int(comparison.rows[pair]), comparison.mapped
    expected = float(mapped.effect[row, column])
    observed = expected - float(comparison.gap[pair, column])
    return Example(*real.cause_of(row), *mapped.cause_of(row), expected, observed)
