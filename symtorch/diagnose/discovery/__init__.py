"""`discover`: find a task's symmetries from its transitions alone."""

from collections.abc import Iterable
from typing import Any

import yaml

from symtorch.diagnose import monitor
from symtorch.diagnose.discovery.candidates import candidates
from symtorch.diagnose.discovery.variables import pinnings
from symtorch.diagnose.evidence import EXACT_TOLERANCE, Evidence
from symtorch.diagnose.report import Report
from symtorch.diagnose.transitions import Progress
from symtorch.diagnose.verification import EFFORT, FALSE_FAILS, STEPS, Probe
from symtorch.symmetry import FiniteSymmetry, Spaces, SymmetryError
from symtorch.symmetry.declaration import load_finite_symmetry

NEARLY_EXACT = 0.01
MAX_TRIED = 48
MAX_CLOSE_CALLS = 6


class DiscoveredSymmetry(FiniteSymmetry):
    """A group that `discover` found.

    Attributes:
        declaration: The group as the contents of a symmetry file.
        reports: The check that each generator passed.
        undecided: How many other candidates the data could neither confirm nor refute.
        steps: The environment steps that the search took.
    """

    def __init__(
        self,
        env: Any,
        declaration: dict[str, Any],
        reports: list[Report],
        undecided: int,
        steps: int,
    ) -> None:
        loaded = load_finite_symmetry(declaration, env)
        super().__init__(env, loaded.generators, loaded.tolerance)
        self.declaration, self.reports = declaration, reports
        self.undecided, self.steps = undecided, steps

    def to_yaml(self) -> str:
        """The text of a symmetry file for this group."""
        body = yaml.safe_dump(self.declaration, default_flow_style=None, sort_keys=False, width=96)
        return f"# A group of order {self.order}, discovered from {self.steps:,} steps.\n{body}"


def discover(
    env: Any,
    seed: int = 0,
    *,
    steps: int = STEPS,
    exact: bool = True,
    progress: Progress | None = None,
) -> DiscoveredSymmetry:
    """Search for symmetries by random play, and return the group of those that pass a check.

    It tries signed permutations of the entries of observations and actions, permutations of
    discrete values, and flips and turns of images. The group has order 1 where none holds.

    Args:
        env: A Gymnasium environment. Neither its id nor the catalogue is consulted.
        seed: Fixes the episodes and the actions.
        steps: The most environment steps to take.
        exact: Whether to check by the simulator's state or transition table where there is one.
        progress: Called now and then with the number of steps taken.
    """
    search = _Search(Probe(env, seed, steps, progress), exact)
    for pinned in pinnings(search.real.spaces):
        search.consider(candidates(search.real, pinned))
    if progress is not None:
        progress(steps)
    return search.result()


class _Search:
    """The group found so far, and the checks that a further generator must pass."""

    def __init__(self, probe: Probe, exact: bool) -> None:
        self._probe = probe
        self._replays = probe.steps_left // 80
        self._exact = exact and probe.seek_exact_answers(self._replays)
        self.real = probe.play(probe.steps_left - 16 * self._replays * self._exact)
        self._evidence = Evidence.recorded(self.real, EFFORT)
        self._glance = Evidence.recorded(self.real, monitor.EFFORT)
        self._group = FiniteSymmetry(self.real.spaces)
        self._generators: list[dict[str, Any]] = []
        self._reports: list[Report] = []
        self._undecided = 0

    def consider(self, generators: Iterable[dict[str, Any]]) -> None:
        """Add those of some candidates that hold, until too many have not."""
        tried = close_calls = 0
        for generator in generators:
            single = self._load([generator])
            if single is None or set(single.marks()) <= set(self._group.marks()):
                continue
            tried += 1
            glance = self._glance.weigh(single, FALSE_FAILS)
            if glance.verdict != "fails" and (glance.reach > 0 or self._exact):
                close_calls += not self._admit(generator, single)
            if tried == MAX_TRIED or close_calls == MAX_CLOSE_CALLS:
                return

    def result(self) -> DiscoveredSymmetry:
        for index in reversed(range(len(self._generators))):
            others = self._load(self._generators[:index] + self._generators[index + 1 :])
            if others is not None and others.order == self._group.order:
                del self._generators[index], self._reports[index]
        declaration: dict[str, Any] = {"generators": self._generators}
        violation = max((each.violation for each in self._reports), default=0)
        if self._exact and violation > EXACT_TOLERANCE / 2:
            declaration["tolerance"] = float(f"{3 * violation:.1g}")
        found = self._reports, self._undecided, self._probe.steps
        return DiscoveredSymmetry(self.real.spaces, declaration, *found)

    def _admit(self, generator: dict[str, Any], single: FiniteSymmetry) -> bool:
        report = self._check(single)
        self._undecided += report.verdict == "inconclusive"
        group = self._load([*self._generators, generator]) if report.verdict == "holds" else None
        if group is None:
            return False
        self._group = group
        self._generators.append(generator)
        self._reports.append(report)
        return True

    def _check(self, single: FiniteSymmetry) -> Report:
        """The simulator replays too few rows to see a rare fault, so the statistics have a veto."""
        report = self._evidence.weigh(single, FALSE_FAILS)
        if self._exact and report.verdict != "fails" and self._probe.steps_left >= self._replays:
            return self._probe.check(single, NEARLY_EXACT)
        return report

    def _load(self, generators: list[dict[str, Any]]) -> FiniteSymmetry | None:
        """None for maps that leave the space or make too large a group."""
        try:
            return load_finite_symmetry({"generators": generators}, Spaces.of(self._group))
        except SymmetryError:
            return None
