"""Confidence bounds for means over pairs that are not independent."""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import torch


def normal_quantile(chance: float) -> float:
    """The value that a standard normal variable exceeds with this chance."""
    return -NormalDist().inv_cdf(chance)


class Clusters:
    """Pairs count as dependent wherever they draw on the same segment in the same role.

    Args:
        segments: For each role, the segment `(pairs,)` of the row that plays it.
    """

    def __init__(self, segments: Iterable[np.ndarray]) -> None:
        self._groupings = [np.unique(each, return_inverse=True)[1] for each in segments]
        # Kish's effective number, as a few long segments may hold most of the pairs.
        counts = (np.bincount(each) for each in self._groupings)
        self._freedom = min(each.sum() ** 2 / np.square(each).sum() for each in counts) - 1

    def estimate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each column of `(pairs, columns)`, and its multiway standard error."""
        mean = values.mean(0, dtype=np.float64)
        centred = values - mean.astype(np.float32)
        one_way, independent = self._squared_sums(centred), np.einsum("ij,ij->j", centred, centred)
        variance = np.maximum(one_way.sum(0) - (len(one_way) - 1) * independent, one_way.max(0))
        return mean, np.sqrt(variance) / len(values)

    def quantile(self, chance: float) -> float:
        """The standard errors that a mean strays with this chance, by Student's t."""
        if self._freedom < 2:
            return 1e30
        # Wallace's closed form, which spares an import of SciPy.
        exponent = normal_quantile(chance) ** 2 / (self._freedom - 0.5)
        return math.sqrt(self._freedom * math.expm1(exponent))

    def sign_test(self, values: np.ndarray) -> np.ndarray:
        """Each column's self-normalised sum, which stays small if few segments make it up."""
        return values.sum(0) / np.sqrt(self._squared_sums(values).max(0) + 1e-9)

    def count(self, pairs: np.ndarray) -> int:
        """How many independent segments hold these pairs."""
        return min(len(np.unique(group[pairs])) for group in self._groupings)

    def _squared_sums(self, values: np.ndarray) -> np.ndarray:
        table, totals = torch.from_numpy(values), []
        for group in self._groupings:
            sums = table.new_zeros(int(group.max()) + 1, table.shape[1])
            totals.append(sums.index_add_(0, torch.from_numpy(group), table).square().sum(0))
        return torch.stack(totals).numpy()
