"""Checking any number of symmetries against one body of evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from symtorch.diagnose.data.events import REWARD, TERMINATED, Event
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import MIN_ROWS
from symtorch.diagnose.judging.event_tests import judge_event
from symtorch.diagnose.judging.judge import judge, sizes
from symtorch.diagnose.judging.significance import EXACT_TOLERANCE, MIN_REACH, Standard
from symtorch.diagnose.judging.ties import Ties
from symtorch.diagnose.judging.trials import Trial, moving_places, trials
from symtorch.diagnose.methods.comparison import Comparer, Comparison
from symtorch.diagnose.methods.matches import Matches
from symtorch.diagnose.methods.neighbours import Neighbours
from symtorch.diagnose.methods.outcomes import Outcomes
from symtorch.diagnose.methods.simulator import Simulator
from symtorch.diagnose.report import Finding, Report, worst
from symtorch.symmetry import Symmetry

STATISTICAL_TOLERANCE = 0.05
MIN_EXERCISE = 30
MAX_SWITCHES = 2048
SWITCH_LENIENCE = 5
MOSTLY_MOVED = 0.6
# Noise, in units of a violation, in which a real difference may be lost.
BLURRED = 0.3


class Effort(NamedTuple):
    """How much of some recorded transitions to use.

    Attributes:
        rows: The most recent rows to compare.
        anchors: How many of them to find neighbours for.
        features: The size of the model.
        events: How many steps with each event to examine, among all the rows.
    """

    rows: int
    anchors: int
    features: int
    events: int


@dataclass
class Evidence:
    """What symmetries are weighed against.

    Attributes:
        complete: Whether the comparer lists every transition that the task has.
        typical: Which of its rows are from plain play, if others were sought out.
        recorded, effort: Where to look further for an event that the comparer cannot vouch for.
        goals: A comparer of rewards alone, which vouches for the reward if it has varied in it.
        refuters: Comparers that see too little to vouch for anything, each with a factor on the
            tolerance.
    """

    comparer: Comparer
    complete: bool = False
    typical: np.ndarray | None = None
    recorded: Sample | None = None
    effort: Effort | None = None
    goals: Comparer | None = None
    refuters: list[tuple[Comparer, float]] = field(default_factory=list)
    _outcomes: dict[Event, Outcomes] = field(default_factory=dict, init=False)

    @staticmethod
    def in_transitions(real: Sample, effort: Effort) -> Evidence:
        real.require_finite()
        latest = real.part(slice(-effort.rows, None)) if len(real) > effort.rows else None
        real = real.untangled()
        recent = real if latest is None else latest.untangled()
        recent.events = real.events
        if (matches := Matches(recent)).suitable:
            return Evidence(matches, recorded=real, effort=effort)
        neighbours = Neighbours(recent, effort.features, max(1, len(recent) // effort.anchors))
        return Evidence(neighbours, recorded=real, effort=effort, refuters=[*_switches(real)])

    def weigh(
        self,
        symmetry: Symmetry,
        false_fails: float,
        tolerance: float | None = None,
        planned: list[Trial] | None = None,
    ) -> Report:
        """Test enough elements to vouch for the group, and report the worst of each aspect.

        Without a `tolerance`, it is the symmetry's or the method's own, whichever is larger.
        """
        comparer, real, planned = self.comparer, self.comparer.real, planned or trials(symmetry)
        strict = not (tolerance or symmetry.tolerance)
        if tolerance is None:
            own = EXACT_TOLERANCE if comparer.exact else STATISTICAL_TOLERANCE
            tolerance = max(symmetry.tolerance or 0, own)
        tests = max(1, len(planned)) * (2 + len(self.refuters) + 2 * len(real.events))
        standard = Standard(tolerance, strict, false_fails / tests)
        findings = [Finding("holds", 0.0, name) for name in ("obs", "reward", "terminated")]
        reach, compared, part = 1.0, np.arange(len(real)), ""
        compare = comparer.compare
        if isinstance(comparer, Simulator) and not strict:
            compare = partial(comparer.compare, places=moving_places(symmetry, real))
        for trial in planned:
            comparison = compare(trial.image_of(real))
            if MIN_REACH <= comparison.reach <= reach:
                compared = np.unique(comparison.rows)
            reach = min(reach, comparison.reach)
            findings += self._findings(trial, comparison, standard)
            if failed := worst(findings).verdict == "fails":
                part = trial.name if len(planned) > 1 else ""
                break
        else:
            failed = False
            if planned and (doubt := self.unpaid()):
                findings.append(Finding.unknown("reward", doubt))
        doubted = 0 if comparer.exact else false_fails if failed else standard.false_holds
        scope = reach, _unexercised(real, compared), len(self.recorded or real), part
        return Report.of(findings, comparer.method, tolerance, 1 - doubted, *scope)

    def _findings(self, trial: Trial, comparison: Comparison, standard: Standard) -> list[Finding]:
        real = self.comparer.real
        if self.typical is None or standard.strict:
            findings = judge(real, comparison, standard)
        else:  # A stated tolerance is for the states that an agent meets, not for the most extreme.
            findings = judge(real, comparison.among(self.typical), standard)
        moved = (comparison.mapped.cause != real.cause).any(1)
        if moved.mean() < MOSTLY_MOVED and not self.complete:
            # The steps that a map leaves alone agree with themselves, and would dilute the rest.
            comparison = comparison.among(moved)
            findings += judge(real, comparison, standard)
        findings += self._events(trial, comparison, moved, standard)
        if self.goals is not None:
            findings += self._computed_rewards(trial, self.goals, standard)
        if worst(findings).verdict != "fails":
            findings += self._refutations(trial, standard)
        if (
            worst(findings).verdict != "fails"
            and comparison.noise is not None
            and len(comparison.rows)
        ):
            findings += self._lost_in_noise(comparison, sizes(real, comparison.noise), standard)
        return findings

    def _events(
        self, trial: Trial, comparison: Comparison, moved: np.ndarray, standard: Standard
    ) -> Iterator[Finding]:
        real = self.comparer.real
        for event in real.events:
            # An event that the map leaves alone needs no image.
            has = event.size(real.effect) > 0
            needed = event.decisive and not self.complete and (not has.any() or moved[has].any())
            needed &= not (event.column == REWARD and self._goals_vouch)
            finding = None
            if comparison.identical:
                finding = judge_event(real, comparison, event, standard)
            unsettled = finding is None or (finding.verdict == "inconclusive" and needed)
            if self.recorded is not None and unsettled:
                near = self._near(event)
                second = judge_event(
                    near.real, near.compare(trial.image_of(near.real)), event, standard
                )
                finding = second if finding is None or finding.unseen else worst([finding, second])
            if finding is not None and (needed or not finding.unseen):
                yield finding

    def _near(self, event: Event) -> Outcomes:
        assert self.recorded is not None and self.effort is not None
        if event not in self._outcomes:
            self._outcomes[event] = Outcomes(self.recorded, event, self.effort.events)
        return self._outcomes[event]

    @staticmethod
    def _computed_rewards(trial: Trial, goals: Comparer, standard: Standard) -> Iterator[Finding]:
        comparison = goals.compare(trial.image_of(goals.real))
        yield judge(goals.real, comparison, standard)[1]

    def _refutations(self, trial: Trial, standard: Standard) -> Iterator[Finding]:
        for comparer, lenience in self.refuters:
            lenient = standard._replace(tolerance=lenience * standard.tolerance)
            findings = judge(
                comparer.real, comparer.compare(trial.image_of(comparer.real)), lenient
            )
            # Rows that were chosen by their dynamics are no fair sample of their rewards.
            yield from (f for f in findings[: 3 if lenience == 1 else 1] if f.verdict == "fails")

    def _lost_in_noise(
        self, comparison: Comparison, noise: np.ndarray, standard: Standard
    ) -> Iterator[Finding]:
        """Doubts about faults that the comparison would have been too blurred to show."""
        real, blurred = self.comparer.real, noise.mean(0) > BLURRED
        if standard.strict and blurred[REWARD] and _only_equates(real, comparison.mapped):
            doubt = (
                "the map only claims that some values or actions are worth the same, and the "
                "reward is too noisy to show that; state a tolerance to accept it"
            )
            yield Finding("inconclusive", 0.0, "reward", doubt=doubt)
        if not comparison.identical and self._ties is not None:
            allowed = 0 if standard.strict else standard.tolerance
            loosened = (self._ties.loosened(comparison.mapped) - allowed) * blurred
            if loosened.max() > 0:
                name = real.name(int(loosened.argmax()))
                doubt = f"the map breaks the ties between {name} and the other entries of a step"
                yield Finding("inconclusive", 0.0, name, doubt=doubt)

    @cached_property
    def _ties(self) -> Ties | None:
        return Ties.of(self.comparer.real)

    @cached_property
    def _goals_vouch(self) -> bool:
        return bool(self.goals and self.goals.real.active[:, REWARD].sum() >= MIN_EXERCISE)

    def unpaid(self) -> str:
        """Why the data says nothing of returns, if so: then any map keeps the reward."""
        effect = (self.recorded or self.comparer.real).effect
        reward = effect[:, REWARD]
        if self.complete or self._goals_vouch or np.ptp(reward) > 0:
            return ""
        if reward[0] and effect[:, TERMINATED].any():  # The return is then the episode's length.
            return ""
        ended = " and no episode terminated" if reward[0] else ""
        return f"nothing exercised the reward: it was always {reward[0]:g}{ended}"


def _only_equates(real: Sample, mapped: Sample) -> bool:
    """Whether a map changes nothing that happens in a step, or only renames discrete states."""
    moved = (mapped.cause != real.cause).any(0)
    renames = real.cause_labels[moved].all() and not moved[real.width :].any()
    return bool(renames or (mapped.change == real.change).all())


def _switches(real: Sample) -> Iterator[tuple[Neighbours, float]]:
    """A comparer of just the few steps that switch a flag.

    A wrong contact flag spoils too few steps to move the mean, but it spoils most of these.
    """
    rows = np.flatnonzero(real.switching)
    if MIN_ROWS <= len(rows) <= len(real) / 4:
        switches = real.part(rows := rows[-MAX_SWITCHES:])
        switches.segment = np.unique(real.segment[rows], return_inverse=True)[1]
        if switches.segment[-1] >= 16:
            yield Neighbours(switches, features=16), SWITCH_LENIENCE


def _unexercised(real: Sample, rows: np.ndarray) -> tuple[str, ...]:
    """The components that hardly vary in these rows, and the discrete actions hardly taken."""
    varied = np.count_nonzero(real.active[rows], 0)
    idle = [real.name(column) for column in np.flatnonzero(varied < MIN_EXERCISE).tolist()]
    idle = [name for name in idle if "action_mask[" not in name]
    actions, space = real.cause[rows, real.width :], real.spaces.action_space
    if isinstance(space, Discrete):
        taken = np.bincount((actions[:, 0] - space.start).astype(int), minlength=space.n)
        idle += [f"action {space.start + each}" for each in np.flatnonzero(taken < MIN_EXERCISE)]
    else:
        idle += map(real.action_columns.name, np.flatnonzero(np.ptp(actions, 0) == 0).tolist())
    return tuple(idle)
