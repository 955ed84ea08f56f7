"""The outcome of a check."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Verdict = Literal["holds", "inconclusive", "fails"]
ASPECTS = ("dynamics", "reward", "termination")
MIN_REACH = 0.5
_SEVERITY = {"holds": 0, "inconclusive": 1, "fails": 2}


@dataclass(frozen=True)
class Example:
    """A transition whose image the environment does not bear out.

    Attributes:
        expected: The component's value, if the symmetry held.
        observed: Its value in the environment, after `mapped_action` in `mapped_obs`.
    """

    obs: Any
    action: Any
    mapped_obs: Any
    mapped_action: Any
    expected: float
    observed: float


@dataclass(frozen=True)
class Finding:
    """The verdict on dynamics, reward or termination, by its worst component."""

    verdict: Verdict
    violation: float
    component: str
    example: Example | None = None


def worst(findings: Iterable[Finding]) -> Finding:
    return max(findings, key=lambda each: (_SEVERITY[each.verdict], each.violation))


@dataclass(frozen=True)
class Report:
    """What a check found; `str` explains it.

    A violation is the mean size of the symmetry's error in one component, beyond noise, in standard
    deviations of that component's change over a step.

    Attributes:
        tolerance: The violation that was accepted.
        confidence: That of the verdict; 1 for an exact method.
        reach: The share of transitions whose image could be compared with the environment.
        unexercised: Components that the data hardly moved, of which the verdict says nothing.
        steps: The transitions read, or the environment steps taken.
    """

    dynamics: Finding
    reward: Finding
    termination: Finding
    method: str
    tolerance: float
    confidence: float
    reach: float
    unexercised: tuple[str, ...]
    steps: int

    @property
    def verdict(self) -> Verdict:
        return self._worst.verdict

    @property
    def violation(self) -> float:
        return self._worst.violation

    @property
    def component(self) -> str:
        return self._worst.component

    @property
    def example(self) -> Example | None:
        return self._worst.example

    @property
    def _worst(self) -> Finding:
        return worst(getattr(self, aspect) for aspect in ASPECTS)

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self._cause()}"]
        for aspect in ASPECTS:
            found = getattr(self, aspect)
            place = f" in {found.component}" if aspect == "dynamics" and found.violation else ""
            lines.append(f"  {aspect:12} {found.verdict:13} violation {found.violation:.2g}{place}")
        if self.verdict == "fails" and (example := self.example):
            lines += [
                f"  for example, obs {_brief(example.obs)} and action {_brief(example.action)}",
                f"  map to obs {_brief(example.mapped_obs)} and action "
                f"{_brief(example.mapped_action)},",
                f"  after which {self.component} should be {example.expected + 0:.4g}, "
                f"but the environment gives {example.observed + 0:.4g}",
            ]
        if self.unexercised:
            more = f" and {len(self.unexercised) - 12} more" if len(self.unexercised) > 12 else ""
            lines.append(f"  not exercised: {', '.join(self.unexercised[:12])}{more}")
        sure = "exact" if self.confidence == 1 else f"confidence {100 * self.confidence:.5g}%"
        lines.append(f"  by {self.method}; {self.steps:,} steps, reach {self.reach:.0%}, {sure}")
        return "\n".join(lines)

    def _cause(self) -> str:
        if self.verdict == "holds":
            return f"within a tolerance of {self.tolerance:g}, on the states visited"
        if self.verdict == "fails":
            return (
                f"the symmetry gets {self.component} wrong, by {self.violation:.2g} "
                f"(the tolerance is {self.tolerance:g})"
            )
        if self.reach < MIN_REACH:
            return "the data does not reach enough of the mapped states"
        return f"the data can neither clear {self.component} nor show it to be past the tolerance"


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_brief(part)}" for key, part in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_brief, value)) + ")"
    if np.size(value) > 32:
        return f"<array of shape {np.shape(value)}>"
    plain: Any = {"float_kind": lambda number: f"{number + 0:.3g}"}
    return " ".join(np.array2string(np.asarray(value), formatter=plain).split())
