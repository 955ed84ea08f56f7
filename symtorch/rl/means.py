"""Running means of what a learner's updates return."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

BURSTS_AT_ONCE = 64


class Means:
    """Adds tensors up many at a time, since on small ones each call costs more than its work."""

    def __init__(self) -> None:
        self._waiting: list[Mapping[str, Tensor]] = []
        self._totals: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, values: Mapping[str, Tensor]) -> None:
        self._waiting.append(values)
        if len(self._waiting) == BURSTS_AT_ONCE:
            self._sum()

    def read(self) -> dict[str, float]:
        self._sum()
        return {name: total / self._counts[name] for name, total in self._totals.items()}

    def _sum(self) -> None:
        for name in {name: None for each in self._waiting for name in each}:
            values = torch.cat([each[name] for each in self._waiting if name in each])
            self._totals[name] += values.sum().item()
            self._counts[name] += values.numel()
        self._waiting.clear()
