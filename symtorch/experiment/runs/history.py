"""What a seed's run has shown so far."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

RETURNS_KEPT = 10


@dataclass
class History:
    """Holds primitives and tensors alone, so that it goes into a checkpoint as it is."""

    scalars: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    latest_returns: list[float] = field(default_factory=list)
    best_policy: dict[str, Any] | None = None
    best_return: float = float("-inf")
    train_seconds: float = 0.0
    seconds_per_seed: float = 0.0
    next_check: int = 1000

    @property
    def evaluations(self) -> list[tuple[int, float]]:
        return [(step, row["eval/return"]) for step, row in self.scalars if "eval/return" in row]

    def add_returns(self, returns: list[float]) -> None:
        self.latest_returns = [*self.latest_returns, *returns][-RETURNS_KEPT:]

    def summary(self, threshold: float | None) -> dict[str, Any]:
        evaluations = self.evaluations
        solved = (step for step, mean in evaluations if threshold is not None and mean >= threshold)
        in_training = fmean(self.latest_returns) if self.latest_returns else None
        return {
            "steps_to_solve": next(solved, None),
            "final_return": evaluations[-1][1] if evaluations else in_training,
            "best_return": self.best_return if evaluations else None,
            "train_seconds": round(self.train_seconds, 3),
            "seconds_per_seed": round(self.seconds_per_seed, 3),
            "evaluations": evaluations,
        }
