"""The measures of Table 1 in Sargent et al., taken against a dense solve."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symtorch.graph.adjacency import adjacency, random_walk
from symtorch.graph.greedy import greedy_policy
from symtorch.graph.structure.collapse import collapse_motifs
from symtorch.graph.successor.build import successor_representation
from symtorch.graph.successor.two_level import TwoLevelSR


class Accuracy(NamedTuple):
    """How a representation compares with the full one.

    Attributes:
        tv: The total variation between greedy policies, averaged over all states and rewards.
            The policies are deterministic, so it is the share of moves that differ.
        value_error: The squared norm of the values' error, averaged over rewards.
        storage: Numbers stored, as a fraction of n^2.
    """

    tv: float
    value_error: float
    storage: float


def compare_methods(edge_index: Tensor, rewards: Tensor, gamma: float) -> dict[str, Accuracy]:
    """The accuracy of the methods ``paper`` and ``exact`` for (n, k) rewards on a small graph."""
    size, rewards = len(rewards), rewards.double()
    paper = TwoLevelSR(collapse_motifs(edge_index, size), gamma)
    exact = successor_representation(edge_index, size, gamma)
    true_values = dense_values(edge_index, rewards, gamma)
    true_policy = greedy_policy(edge_index, true_values)

    def measure(values: Tensor, policy: Tensor, storage: float) -> Accuracy:
        tv = (policy != true_policy).double().mean()
        return Accuracy(float(tv), float((values - true_values).square().sum(0).mean()), storage)

    values = exact @ rewards
    return {
        "paper": measure(paper @ rewards, paper.greedy_policy(rewards), paper.collapsed.storage),
        "exact": measure(values, greedy_policy(edge_index, values), exact.numel() / size**2),
    }


def dense_values(edge_index: Tensor, rewards: Tensor, gamma: float) -> Tensor:
    """The random walk's values for (n, k) rewards, by a dense solve that knows no symmetry."""
    walk = random_walk(adjacency(edge_index, len(rewards))).toarray()
    return torch.linalg.solve(torch.tensor(np.eye(len(walk)) - gamma * walk).to(rewards), rewards)
