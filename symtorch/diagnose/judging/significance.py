"""The tests that tell a violation from noise.

The main statistic is the energy distance in each effect: how far a mapped outcome lies from a real
one of the same cause, less how far two real ones lie from each other. Its mean is zero when the two
have one distribution, and the mean absolute error when there is no noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from symtorch.diagnose.data.model import Embedding, Model
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.judging.clusters import Clusters, normal_quantile
from symtorch.diagnose.methods.comparison import Comparison

EXACT_TOLERANCE = 0.001
MIN_PAIRS = 16
MIN_REACH = 0.5
# Comparing states that are only close can leave a violation of this size where there is none.
MODEL_ERROR = 0.005
MAX_SHIFT_COLUMNS, MAX_SHIFT_PAIRS = 64, 50_000
SHIFT_FEATURES = 96
# Errors that count as a plain clash, and as any at all.
CLASH, SLIGHT = 0.5, 0.01
CLASH_RATIO = 3
SUSPICIOUS = 2.4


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


class Outcome(NamedTuple):
    """What one test makes of each effect `(effects,)`.

    Attributes:
        doubtful: Whether there is a sign of a fault.
        vague: Whether there is too little data to rule one out.
    """

    violation: np.ndarray
    fails: np.ndarray
    doubtful: np.ndarray
    vague: np.ndarray


class NoisyTests:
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
        self._segments = comparison.segments(real)
        self._clusters = Clusters(self._segments)
        # Each effect takes at most six tests.
        self._chance = standard.false_fails / (6 * error.shape[1])
        self._nothing = np.zeros(error.shape[1], bool)

    def run(self) -> Iterator[Outcome]:
        yield self._on_average(self._error - self._noise)
        yield self._unreached()
        if self._real.cause.shape[1] <= MAX_SHIFT_COLUMNS and self._noise.any():
            yield self._shifts()
        if self._comparison.identical:
            # The mapped state may be the calmer one.
            calmer = self._on_average(self._noise - self._error)
            yield Outcome(
                calmer.violation * calmer.fails, calmer.fails, self._nothing, self._nothing
            )
            if self._standard.strict:
                yield from map(self._clashes, (CLASH, SLIGHT))
            return
        # A few violent steps, such as crashes, set the unit and could drown a steady error.
        gain = self._real.unit / self._real.calm_unit
        yield self._on_average(
            np.minimum(self._error * gain, 1) - np.minimum(self._noise * gain, 1)
        )

    def _on_average(self, excess: np.ndarray) -> Outcome:
        standard, quantile = self._standard, self._clusters.quantile
        mean, deviation = self._clusters.estimate(excess)
        fails = mean - quantile(self._chance) * deviation > standard.tolerance
        vague = mean + quantile(standard.false_holds) * deviation > standard.tolerance
        clear = mean - quantile(0.01 / len(mean)) * deviation > MODEL_ERROR
        return Outcome(mean, fails, clear & (standard.strict | vague), vague)

    def _shifts(self) -> Outcome:
        """A shift of the mean that noise hides: learn its sign in one half, test in the other."""
        real, comparison, standard = self._real, self._comparison, self._standard
        image_half, twin_half = self._segments[[0, -1]] % 2
        pairs = np.flatnonzero(image_half == twin_half)
        pairs = pairs[:MAX_SHIFT_PAIRS]
        halves = [image_half[pairs] == half for half in (0, 1)]
        if min(map(np.count_nonzero, halves)) < MIN_PAIRS or comparison.reach < MIN_REACH:
            return Outcome(*[self._nothing] * 4)
        # Any numbering of discrete values will do: under the symmetry, no mean shifts.
        unit = np.where(real.effect_labels, real.change.std(0).clip(min=1), real.unit)
        shift = (comparison.gap - comparison.noise)[pairs] / unit
        shift *= comparison.identical | ~real.effect_labels
        shift = torch.from_numpy(np.nan_to_num(shift).clip(-4, 4))
        points, aligned = (
            Embedding(real)(comparison.mapped.cause[comparison.rows[pairs]]),
            0 * shift,
        )
        features = SHIFT_FEATURES if comparison.identical and len(pairs) > 8 * SHIFT_FEATURES else 0
        for fitted, tested in (halves, halves[::-1]):
            guess = Model(points[fitted], shift[fitted], features)(points[tested])
            aligned[tested] = shift[tested] * (guess / (guess.abs().mean(0) + 1e-12)).clamp(-1, 1)
        clusters = Clusters(self._segments[::2, pairs])
        mean, deviation = clusters.estimate(aligned.numpy())
        deviation *= 2**0.5  # The two halves' results rise and fall together.
        # What looks like noise may be the model's error, which lopsided data pushes one way.
        lowest = mean - (not comparison.identical) * (1 - comparison.reach) * self._noise.mean(0)
        fails = lowest - clusters.quantile(self._chance) * deviation > standard.tolerance
        clear = lowest - clusters.quantile(0.01 / len(mean)) * deviation > 2 * MODEL_ERROR
        doubtful = clear & (standard.strict | (mean > standard.tolerance))
        return Outcome(mean * clear, fails, doubtful, self._nothing)

    def _clashes(self, size: float) -> Outcome:
        """Whether mapped outcomes are plainly at odds with real ones, where those agree."""
        clusters, error, noise = self._clusters, self._error > size, self._noise > size
        evidence = clusters.sign_test(error - np.float32(CLASH_RATIO) * noise)
        fails = evidence > normal_quantile(self._chance)
        doubtful = evidence > SUSPICIOUS
        if not noise.any():
            doubtful |= error.any(0) & (size == CLASH)
            # Chance would put each clash on the real side as often as on the mapped one.
            chance = 0.5 ** clusters.count(np.flatnonzero(error.any(1)))
            fails |= error.any(0) & (chance < self._standard.false_fails / 4)
        weighty = (size == CLASH) | ((self._error - self._noise).mean(0) > EXACT_TOLERANCE)
        return Outcome(self._nothing, fails & weighty, doubtful & weighty, self._nothing)

    def _unreached(self) -> Outcome:
        """Doubt an effect that the map often sends to values which it never really takes."""
        real, mapped = self._real.effect, self._comparison.mapped.effect
        stray = (mapped < real.min(0)) | (mapped > real.max(0))
        strays, usual = (np.count_nonzero(each, 0) for each in (stray, self._real.active))
        doubtful = (strays >= 30) & (strays > usual / 2)
        for column in np.flatnonzero(doubtful):  # One long episode may go where no other does.
            doubtful[column] = len(np.unique(self._real.segment[stray[:, column]])) >= 6
        return Outcome(self._nothing, self._nothing, doubtful, self._nothing)
