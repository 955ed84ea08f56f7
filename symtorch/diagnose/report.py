"""The outcome of a check."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Verdict = Literal["holds", "inconclusive", "fails"]
ASPECTS = ("dynamics", "reward", "termination")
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
    """The verdict on dynamics, reward or termination, by its worst component.

    Attributes:
        doubt: Why it is inconclusive, unless the data is simply too noisy.
        unseen: Whether that is for want of data, and not for any sign of a fault.
    """

    verdict: Verdict
    violation: float
    component: str
    example: Example | None = None
    doubt: str = ""
    unseen: bool = False

    @staticmethod
    def unknown(component: str, doubt: str) -> Finding:
        return Finding("inconclusive", 0.0, component, doubt=doubt, unseen=True)


def worst(findings: Iterable[Finding]) -> Finding:
    return max(
        findings, key=lambda each: (_SEVERITY[each.verdict], not each.unseen, each.violation)
    )


def _aspect(finding: Finding) -> str:
    return {"reward": "reward", "terminated": "termination"}.get(finding.component, "dynamics")


@dataclass(frozen=True)
class Report:
    """What a check found; `str` explains it.

    A violation is the mean size of the symmetry's error in one component, beyond noise, in standard
    deviations of that component's change over a step. For a discrete value it is the share of steps
    that are wrong, and for a rare reward or termination the share of their total size.

    Attributes:
        dynamics, reward, termination: The finding on each.
        tolerance: The violation that was accepted.
        confidence: That of the verdict; 1 for an exact method.
        reach: The share of transitions whose image could be compared with the environment.
        unexercised: Components that left their usual value in fewer than 30 compared steps, and
            actions hardly taken. The verdict says nothing of them.
        steps: The transitions read, or the environment steps taken.
        part: The generator or other part of the group that failed, if it has several.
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
    part: str = ""

    @staticmethod
    def of(findings: Sequence[Finding], *details: Any) -> Report:
        """The report with the worst finding on each aspect, and then the other fields."""
        by_aspect = ([each for each in findings if _aspect(each) == aspect] for aspect in ASPECTS)
        dynamics, reward, termination = map(worst, by_aspect)
        return Report(dynamics, reward, termination, *details)

    @property
    def verdict(self) -> Verdict:
        """One of "holds", "fails" and "inconclusive"."""
        return self._worst.verdict

    @property
    def needs_data(self) -> bool:
        """Whether it is inconclusive without any sign of a fault."""
        return self._worst.unseen

    @property
    def violation(self) -> float:
        """That of the worst finding."""
        return self._worst.violation

    @property
    def component(self) -> str:
        """That of the worst finding, such as "obs[2]"."""
        return self._worst.component

    @property
    def example(self) -> Example | None:
        """That of the worst finding."""
        return self._worst.example

    @property
    def _worst(self) -> Finding:
        return worst(getattr(self, aspect) for aspect in ASPECTS)

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.cause}"]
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

    @property
    def cause(self) -> str:
        """One line that says why the verdict is what it is."""
        if self.verdict == "holds":
            return f"within a tolerance of {self.tolerance:g}, on the states visited"
        if self.verdict == "fails":
            return (
                f"{self.part or 'the symmetry'} gets {self.component} wrong, "
                f"by {self.violation:.2g} (the tolerance is {self.tolerance:g})"
            )
        unclear = f"the data can neither clear {self.component} nor show it past the tolerance"
        return self._worst.doubt or unclear


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_brief(part)}" for key, part in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_brief, value)) + ")"
    if np.size(value) > 32:
        return f"<array of shape {np.shape(value)}>"
    plain: Any = {"float_kind": lambda number: f"{number + 0:.3g}"}
    return " ".join(np.array2string(np.asarray(value), formatter=plain).split())
