"""Checking any number of symmetries against one body of evidence."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import torch
from gymnasium.spaces import Discrete

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.judge import judge
from symtorch.diagnose.matches import Matches
from symtorch.diagnose.neighbours import Neighbours
from symtorch.diagnose.report import MIN_REACH, Finding, Report, worst
from symtorch.diagnose.sample import Sample, column_names
from symtorch.diagnose.significance import Standard
from symtorch.diagnose.transitions import MIN_ROWS
from symtorch.symmetry import CallableSymmetry, FiniteSymmetry, Symmetry
from symtorch.symmetry.base import Element

STATISTICAL_TOLERANCE = 0.05
EXACT_TOLERANCE = 0.001
MIN_EXERCISE = 30
MAX_ELEMENTS = 16
MAX_SWITCHES = 2048
SWITCH_LENIENCE = 5


class Effort(NamedTuple):
    """How many recent rows to use, how many of them as anchors, and the size of the model."""

    rows: int
    anchors: int
    features: int


class Comparer(Protocol):
    """A way to set the images of the transitions in `real` beside what the environment does."""

    real: Sample
    method: str
    exact: bool

    def compare(self, mapped: Sample) -> Comparison: ...


class Evidence(NamedTuple):
    """What symmetries are weighed against.

    Attributes:
        switches: A comparer for just the few steps that switch a flag. A wrong contact flag spoils
            too few steps to move the mean, but it spoils most of these.
    """

    comparer: Comparer
    switches: Neighbours | None = None

    @staticmethod
    def recorded(real: Sample, effort: Effort) -> "Evidence":
        """The evidence in transitions alone."""
        real.require_finite()
        recent = real.part(slice(-effort.rows, None)) if len(real) > effort.rows else real
        if (matches := Matches(recent)).suitable:
            return Evidence(matches)
        neighbours = Neighbours(recent, effort.features, max(1, len(recent) // effort.anchors))
        return Evidence(neighbours, _switches(real))

    def weigh(
        self, symmetry: Symmetry, false_fails: float, tolerance: float | None = None
    ) -> Report:
        """Test enough elements to vouch for the group, and report the worst of each aspect.

        Without a `tolerance`, it is the symmetry's or the method's own, whichever is larger.
        """
        comparer, real = self.comparer, self.comparer.real
        strict = not (tolerance or symmetry.tolerance)
        if tolerance is None:
            own = EXACT_TOLERANCE if comparer.exact else STATISTICAL_TOLERANCE
            tolerance = max(symmetry.tolerance or 0, own)
        tests = max(1, element_count(symmetry)) * (2 if self.switches else 1)
        standard = Standard(tolerance, strict, false_fails / tests)
        rows = [[Finding("holds", 0.0, name) for name in ("obs", "reward", "terminated")]]
        reach, compared = 1.0, np.arange(len(real))
        for element in _elements(symmetry, len(real)):
            comparison = comparer.compare(real.mapped(symmetry, element))
            rows.append(judge(real, comparison, standard))
            if MIN_REACH <= comparison.reach <= reach:
                compared = np.unique(comparison.rows)
            reach = min(reach, comparison.reach)
        dynamics, reward, termination = map(worst, zip(*rows, strict=True))
        if dynamics.verdict != "fails":
            dynamics = worst([dynamics, *self._faults_in_switches(symmetry, standard)])
        failed = worst([dynamics, reward, termination]).verdict == "fails"
        doubt = 0 if comparer.exact else false_fails if failed else standard.false_holds
        scope = reach, _unexercised(real, compared), len(real)
        return Report(dynamics, reward, termination, comparer.method, tolerance, 1 - doubt, *scope)

    def _faults_in_switches(self, symmetry: Symmetry, standard: Standard) -> Iterator[Finding]:
        if self.switches is None:
            return
        real = self.switches.real
        lenient = standard._replace(tolerance=SWITCH_LENIENCE * standard.tolerance)
        for element in _elements(symmetry, len(real)):
            dynamics, _, _ = judge(
                real, self.switches.compare(real.mapped(symmetry, element)), lenient
            )
            if dynamics.verdict == "fails":
                yield dynamics


def _switches(real: Sample) -> Neighbours | None:
    rows = np.flatnonzero(real.switching)
    if not MIN_ROWS <= len(rows) <= len(real) / 4:
        return None
    rows = rows[-MAX_SWITCHES:]
    switches = real.part(rows)
    switches.segment = np.unique(real.segment[rows], return_inverse=True)[1]
    return Neighbours(switches, features=16) if switches.segment[-1] >= 16 else None


def element_count(symmetry: Symmetry) -> int:
    """How many elements `Evidence.weigh` tests."""
    return len(list(_elements(symmetry, 1)))


def _elements(symmetry: Symmetry, rows: int) -> Iterator[Element]:
    """Generators where they are known, and otherwise a random element for each row."""
    if isinstance(symmetry, FiniteSymmetry):
        # Closing a group numbers its generators first.
        yield from range(1, min(symmetry.order, len(symmetry.generators) + 1))
    elif isinstance(symmetry, CallableSymmetry):
        yield from range(1, min(symmetry.order or 2, 2))
    elif symmetry.order is not None and symmetry.order <= MAX_ELEMENTS:
        yield from range(1, symmetry.order)
    else:
        yield symmetry.draw((rows,), torch.Generator().manual_seed(0))


def _unexercised(real: Sample, rows: np.ndarray) -> tuple[str, ...]:
    """The components that hardly vary in these rows, and the discrete actions hardly taken."""
    obs_space, action_space = real.spaces
    varied = np.count_nonzero(real.active[rows], 0)
    names = [*column_names(obs_space, "obs"), "reward", "terminated"]
    idle = [names[column] for column in np.flatnonzero(varied < MIN_EXERCISE)]
    actions = real.cause[rows, real.width :]
    if isinstance(action_space, Discrete):
        values = range(action_space.start, action_space.start + action_space.n)
        idle += [f"action {each}" for each in values if (actions == each).sum() < MIN_EXERCISE]
    else:
        still = np.flatnonzero(np.ptp(actions, 0) == 0)
        idle += [column_names(action_space, "action")[column] for column in still]
    return tuple(idle)
