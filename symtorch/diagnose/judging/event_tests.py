"""Judging a symmetry on the steps that have an event, each by its size and not by its rarity."""

import numpy as np

from symtorch.diagnose.data.events import Event
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.judging.clusters import Clusters, normal_quantile
from symtorch.diagnose.judging.judge import example
from symtorch.diagnose.judging.significance import MIN_REACH, Standard
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.diagnose.report import Finding

MIN_CONFIRMED = 5
# Errors, as shares of an event's size, that mark a slight change, a large one and its absence.
MISSES = np.array([0.02, 0.4, 0.8])
RATIO = 2
SUSPICIOUS, SURE = 2.2, 3
# Few or blurred events can rule out a loss of this share of them, and no less.
RESOLUTION = 0.3
ROUGH_MATCH = 0.2


def judge_event(real: Sample, comparison: Comparison, event: Event, standard: Standard) -> Finding:
    """The violation is the share of the event's total size that its images get wrong.

    It holds only if enough of the images were seen to have the event too.
    """
    size, name = event.size(real.effect), real.name(event.column)
    comparison = comparison.among(size > 0)
    size = size[comparison.anchors]
    seen = len(comparison.sought)
    doubt = f"the data bears out too few images of its {event.name}, of which it has {seen:,}"
    if not len(size):
        return Finding.unknown(name, doubt)

    def share_lost(difference: np.ndarray) -> np.ndarray:
        # The anchor is what a mapped row is compared with, or else what was mapped and replayed.
        other = size + event.side * difference[:, event.column] * (
            1 if comparison.witnesses else -1
        )
        return np.fmin(np.abs(other - size) / np.maximum(size, other), 1)

    error = share_lost(comparison.gap)
    if comparison.noise is None:
        violation = float(error @ size / size.sum())
        fails, suspect = violation > standard.tolerance, False
        confirmed = len(size) >= MIN_CONFIRMED
    else:
        noise = share_lost(comparison.noise)
        violation, fails, suspect, confirmed = _noisy(real, comparison, error, noise, standard)
        error = error - noise
    if fails:
        return Finding("fails", violation, name, example(comparison, real, error, event.column))
    if suspect:
        return Finding("inconclusive", violation, name)
    if confirmed and comparison.reach >= MIN_REACH:
        return Finding("holds", violation * (comparison.noise is None), name)
    return Finding.unknown(name, doubt)


def _noisy(
    real: Sample, comparison: Comparison, error: np.ndarray, noise: np.ndarray, standard: Standard
) -> tuple[float, bool, bool, bool]:
    """The violation, and whether it fails, is suspect, and is ruled out.

    If the symmetry holds, a mapped step agrees with a real one as often as two real ones agree.
    """
    clusters = Clusters(comparison.segments(real))
    missed, slipped = ((each[:, None] > MISSES).astype(np.float32) for each in (error, noise))
    hit, kept = 1 - missed, 1 - slipped
    excess = (error - noise)[:, None]
    agreement = max(1 - noise.mean(), 1e-3)
    (violation,), (deviation,) = (each / agreement for each in clusters.estimate(excess))
    chance = standard.false_fails / (1 + 2 * len(MISSES))
    # Rows that are only close agree more with whichever side has more of them nearby.
    margin = standard.tolerance if comparison.identical else max(standard.tolerance, RESOLUTION)
    fails = violation - clusters.quantile(chance) * deviation > margin
    if standard.strict or violation > RATIO * standard.tolerance:
        clashes = np.hstack([missed - RATIO * slipped, kept - RATIO * hit])
        fails |= clusters.sign_test(clashes).max() > normal_quantile(chance)
    sign = clusters.sign_test(missed - slipped).max()
    suspect = sign > SURE or (sign > SUSPICIOUS and violation > RESOLUTION / 2)
    suspect &= standard.strict or violation > standard.tolerance
    borne_out = clusters.count(np.flatnonzero(hit[:, -1])) >= MIN_CONFIRMED
    sharp = comparison.identical or hit[:, -1].mean() >= ROUGH_MATCH
    confirmed = borne_out and sharp and violation < max(standard.tolerance, RESOLUTION)
    return max(0.0, float(violation)), bool(fails), bool(suspect), bool(confirmed)
