"""What a seed's run has shown so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from statistics import fmean
from typing import Any

RETURNS_KEPT = 10
FIRST_CHECK = 1000


@dataclass
class History:
    """Holds primitives and tensors alone, so that it goes into a checkpoint as it is."""

    scalars: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    latest_returns: list[float] = field(default_factory=list)
    best_policy: dict[str, Any] | None = None
    best_score: float = -math.inf
    train_seconds: float = 0.0
    next_check: int = FIRST_CHECK
    checked_rewards: tuple[float, float] | None = None  # the least and the greatest
    check: dict[str, str] | None = None  # the latest verdict on the symmetry, and its cause
    dropped_at: int | None = None  # the step at which a discovered symmetry was given up

    def curve(self, tag: str) -> list[tuple[int, float]]:
        return [(step, row[tag]) for step, row in self.scalars if tag in row]

    def has(self, step: int, tag: str) -> bool:
        """Whether this tag has been logged at this step, which must be the latest."""
        latest = takewhile(lambda entry: entry[0] == step, reversed(self.scalars))
        return any(tag in row for _, row in latest)

    def add_returns(self, returns: list[float]) -> None:
        self.latest_returns = [*self.latest_returns, *returns][-RETURNS_KEPT:]


def judged_curve(result: dict[str, Any]) -> list[Any]:
    """A seed's `(step, score)` in the measure that its threshold is for."""
    return result["success_rates" if result.get("measure") == "success" else "evaluations"]


def mean_score(evaluations: Sequence[Sequence[float]]) -> float | None:
    """The area under a curve of `(step, score)`."""
    return fmean(score for _, score in evaluations) if evaluations else None


def when_solved(
    evaluations: Sequence[Sequence[float]], threshold: float | None, confirmed: bool = True
) -> dict[str, Any]:
    """When a seed first solved its task, and from when it stayed solved, by `(step, score)`."""
    first = kept = None
    if threshold is not None:
        surplus = 0.0
        for step, score in reversed(evaluations):
            surplus += score - threshold
            if score >= threshold:
                first, kept = step, step if surplus >= -1e-9 else kept
    return {"steps_to_solve": kept if confirmed else None, "first_solved": first}
