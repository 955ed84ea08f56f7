"""The group found so far, and the tests that a further part must pass."""

from functools import cached_property
from typing import Any

import numpy as np

from symtorch.diagnose import monitor
from symtorch.diagnose.discovery.result import Discovered
from symtorch.diagnose.judging.evidence import STATISTICAL_TOLERANCE, Evidence
from symtorch.diagnose.judging.judge import sizes
from symtorch.diagnose.judging.significance import CLASH, EXACT_TOLERANCE
from symtorch.diagnose.judging.trials import Trial, trials
from symtorch.diagnose.probe import FALSE_FAILS, Probe
from symtorch.diagnose.report import Report
from symtorch.symmetry import Symmetry, SymmetryError, load_symmetry

Declaration = dict[str, Any]

NEARLY_EXACT = 0.01
# The steps that a simulator takes: in a first look, in a second, and to confirm an element.
LOOKS = (16, 96)
CLOSE_LOOK = 384
CONFIRMING, SECOND_LOOK = 1024, 4
SURE = 4
MAX_CLOSE_CALLS = 5


class Search:
    """Collects the parts of a declaration, each of which has passed a check.

    Attributes:
        declaration: A list of the parts of each kind.
        group: What they generate.
    """

    def __init__(self, probe: Probe) -> None:
        self.probe, self.real = probe, probe.played
        self.declaration: Declaration = {"generators": []}
        self.group = load_symmetry(self.declaration, self.real.spaces)
        self._reports: list[Report] = []
        self._caveats: list[str] = []
        self._undecided = self._close_calls = 0

    @property
    def is_stuck(self) -> bool:
        """Whether too many parts have seemed right, cost a check, and then not held."""
        return self._close_calls >= MAX_CLOSE_CALLS

    def start_afresh(self) -> None:
        self._close_calls = 0

    def warn(self, caveat: str) -> None:
        if caveat not in self._caveats:
            self._caveats.append(caveat)

    def load(self, declaration: Declaration) -> Symmetry | None:
        """None for parts that leave the space, or that make no group that can be declared."""
        try:
            return load_symmetry(declaration, self.real.spaces)
        except SymmetryError:
            return None

    def with_part(self, kind: str, part: Any, **options: Any) -> Declaration:
        return self.declaration | {kind: [*self.declaration.get(kind, []), part]} | options

    def plausible(self, part: Symmetry | None, closely: bool = False) -> bool:
        """A cheap test, which a wrong part may pass but a right one does not fail."""
        if part is None:
            return False
        glance = self._glance.weigh(part, FALSE_FAILS, planned=trials(part)[:1])
        if self.probe.simulator is None or glance.verdict == "fails":
            return glance.verdict != "fails" and glance.reach > 0
        return self.looks_right(part, closely)

    def looks_right(self, part: Symmetry, closely: bool = False) -> bool:
        """As `plausible`, by a few steps of the simulator alone."""
        close = [CLOSE_LOOK] if closely and self.probe.budget.steps_left > 16 * CLOSE_LOOK else []
        return all(self._look(part, steps) for steps in (*LOOKS, *close))

    def admit(self, part: Symmetry, declaration: Declaration) -> bool:
        """Adopt a declaration if its new part holds, both alone and within the whole group."""
        whole = self.load(declaration)
        planned = trials(part)[:1]
        if whole is not None and self.group.order != 1:
            planned.append(Trial("the whole group", whole))
        report = self._check(part, planned)
        if report is not None and report.verdict == "holds" and self._is_refuted(part):
            report = None
        adopted = report is not None and self.adopt(declaration, report)
        self._close_calls += not adopted
        return adopted

    def adopt(self, declaration: Declaration, report: Report) -> bool:
        """Adopt a declaration if its new part has this report, and the report says `holds`."""
        self._undecided += report.verdict == "inconclusive"
        if report.verdict != "holds":
            return False
        if (whole := self.load(declaration)) is None:
            self.warn(
                "This is only part of the group: further maps hold, but together they are too many "
                "to list, or of a kind that cannot be declared."
            )
            return False
        self.declaration, self.group = declaration, whole
        self._reports.append(report)
        return True

    def result(self) -> Discovered:
        if self._undecided:
            self.warn(
                f"{self._undecided} map(s) could be neither confirmed nor refuted, so this may be "
                "only part of the group: try more steps."
            )
        declaration = {
            kind: parts[0] if kind in ("permutation", "rotation") and len(parts) == 1 else parts
            for kind, parts in self.declaration.items()
            if parts != [] or self.group.order == 1
        }
        violation = max(map(_beyond_default, self._reports), default=0)
        if violation:
            declaration["tolerance"] = float(f"{3 * violation:.1g}")
        return Discovered.declared(
            self.real.spaces,
            declaration,
            reports=self._reports,
            undecided=self._undecided,
            caveats=self._caveats,
            steps=self.probe.budget.taken,
        )

    @cached_property
    def _glance(self) -> Evidence:
        return Evidence.in_transitions(self.real, monitor.EFFORT)

    def affords(self, steps: int) -> bool:
        if steps <= self.probe.budget.steps_left:
            return True
        self.warn("The search ran out of steps, so this may be only part of the group.")
        return False

    def _look(self, part: Symmetry, steps: int) -> bool:
        simulator = self.probe.simulator
        if simulator is None or not self.affords(steps):
            return False
        simulator.allowance = steps
        # Some rows will have an action that the element takes out of the space.
        real = simulator.real.part(slice(4 * steps))
        comparison = simulator.compare(trials(part)[0].image_of(real))
        if len(comparison.rows) < 2:
            return False
        excess = sizes(simulator.real, comparison.gap)
        if comparison.noise is None:
            limit = 5 * NEARLY_EXACT if _may_be_inexact(part) else EXACT_TOLERANCE
            return bool(excess.mean(0).max() < limit and (excess > CLASH).any(1).mean() < 0.01)
        noise = sizes(simulator.real, comparison.noise)
        excess -= noise
        chance = SURE * excess.std(0) / (len(excess) / 2) ** 0.5
        return bool((excess.mean(0) <= np.where(self._steady, 0, chance) + EXACT_TOLERANCE).all())

    @cached_property
    def _steady(self) -> np.ndarray:
        """The effects that a noisy simulator repeats exactly."""
        effect = self.probe.evidence.comparer.real.effect
        return (effect[::2] == effect[1::2]).all(0)

    def _is_refuted(self, part: Symmetry) -> bool:
        """The simulator has replayed too few rows to see every rare fault, so play has a veto."""
        if self.probe.simulator is None:
            return False
        veto = self.probe.recorded.weigh(part, FALSE_FAILS, planned=trials(part)[:1])
        return veto.verdict == "fails"

    def _check(self, part: Symmetry, planned: list[Trial]) -> Report | None:
        probe = self.probe
        if probe.simulator is not None and not self.affords(CLOSE_LOOK):
            return None
        steps = min(CONFIRMING * len(planned), probe.budget.steps_left // 5)
        report = probe.check_trials(part, planned, steps)
        if probe.simulator is not None and report.verdict == "inconclusive":
            # In so few steps, a sign of a fault may be chance, and earns a short second look.
            more = probe.budget.steps_left // 3
            more = more if report.needs_data else min(more, SECOND_LOOK * steps)
            return probe.check_trials(part, planned, more)
        nearly = report.verdict == "fails" and report.violation < 2 * NEARLY_EXACT
        if nearly and _may_be_inexact(part) and probe.evidence.comparer.exact:
            return probe.check_trials(part, planned, steps, NEARLY_EXACT)
        return report


def _beyond_default(report: Report) -> float:
    """The report's violation, if another check might find it past the default tolerance."""
    if report.confidence == 1:
        return report.violation * (report.violation > EXACT_TOLERANCE / 2)
    return report.violation * (report.tolerance > STATISTICAL_TOLERANCE)


def _may_be_inexact(part: Symmetry) -> bool:
    """A slight fault in a mirror stays slight; in a large group it marks what must stay put."""
    return part.finite_part is part
