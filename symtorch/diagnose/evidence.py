"""Checking any number of symmetries against one body of evidence."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from gymnasium.spaces import Discrete

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.judge import Standard, judge
from symtorch.diagnose.matches import Matches
from symtorch.diagnose.neighbours import Neighbours
from symtorch.diagnose.report import MIN_REACH, Finding, Report, worst
from symtorch.diagnose.sample import Sample, column_names
from symtorch.symmetry import CallableSymmetry, FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.base import Element

STATISTICAL_TOLERANCE = 0.05
EXACT_TOLERANCE = 0.001
MIN_ROWS = 64
MIN_EXERCISE = 30
MAX_ELEMENTS = 16


class Comparer(Protocol):
    """A way to set the images of the transitions in `real` beside what the environment does."""

    real: Sample
    method: str
    exact: bool

    def compare(self, mapped: Sample) -> Comparison: ...


def statistical_comparer(real: Sample, features: int, stride: int = 1) -> Comparer:
    """The comparer that suits recorded transitions; see `Neighbours` for the other arguments."""
    if len(real) < MIN_ROWS:
        raise SymmetryError(f"a check needs at least {MIN_ROWS} transitions, not {len(real)}")
    real.require_finite()
    matches = Matches(real)
    return matches if matches.suitable else Neighbours(real, features, stride)


def weigh(
    comparer: Comparer, symmetry: Symmetry, false_fails: float, tolerance: float | None = None
) -> Report:
    """Test enough elements to vouch for the group, and report the worst of each aspect.

    Without a `tolerance`, it is the symmetry's or the method's own, whichever is larger.
    """
    real, exact, strict = comparer.real, comparer.exact, not (tolerance or symmetry.tolerance)
    if tolerance is None:
        own = EXACT_TOLERANCE if exact else STATISTICAL_TOLERANCE
        tolerance = max(symmetry.tolerance or 0, own)
    elements = list(_elements(symmetry, len(real)))
    standard = Standard(tolerance, strict, false_fails / max(1, len(elements)))
    findings = [[Finding("holds", 0.0, name)] for name in ("obs", "reward", "terminated")]
    reach, compared = 1.0, np.arange(len(real))
    for element in elements:
        comparison = comparer.compare(real.mapped(symmetry, element))
        for aspect, finding in zip(findings, judge(real, comparison, standard), strict=True):
            aspect.append(finding)
        if comparison.reach <= reach:
            reach, compared = comparison.reach, comparison.rows
    dynamics, reward, termination = map(worst, findings)
    failed = worst([dynamics, reward, termination]).verdict == "fails"
    confidence = 1.0 if exact else 1 - (false_fails if failed else standard.false_holds)
    idle = unexercised(real, np.unique(compared) if reach >= MIN_REACH else np.arange(len(real)))
    return Report(
        dynamics,
        reward,
        termination,
        comparer.method,
        tolerance,
        confidence,
        reach,
        idle,
        len(real),
    )


def element_count(symmetry: Symmetry) -> int:
    """How many elements `weigh` tests."""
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


def unexercised(real: Sample, rows: np.ndarray) -> tuple[str, ...]:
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
