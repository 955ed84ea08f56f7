"""The entry point for successor representations."""

from typing import Literal

import torch
from torch import Tensor

from symtorch.graph.adjacency import adjacency
from symtorch.graph.policy import policy_weights
from symtorch.graph.structure.collapse import collapse_motifs
from symtorch.graph.successor.exact import ExactSR
from symtorch.graph.successor.operator import SuccessorRepresentation
from symtorch.graph.successor.two_level import TwoLevelSR


def successor_representation(
    edge_index: Tensor,
    num_nodes: int | None = None,
    gamma: float = 0.99,
    edge_weight: Tensor | None = None,
    *,
    policy: Tensor | None = None,
    method: Literal["exact", "paper"] = "exact",
    dtype: torch.dtype = torch.float64,
) -> SuccessorRepresentation:
    """(I - gamma P)^-1 as a linear operator, on the device of ``edge_index``.

    P follows out-edges in proportion to their weight, and stays at a node that has none.

    Args:
        edge_index: (2, edges), with an undirected edge listed both ways.
        num_nodes: n; by default one more than the highest node in ``edge_index``.
        gamma: The discount, at least 0 and below 1.
        edge_weight: (edges,) non-negative weights; by default 1.
        policy: Evaluate this policy and not the random walk: either (n,) integers, each node's
            next node, or (edges,) floats, the probability of taking each edge from its source.
        method: ``"paper"`` gives the approximation of Sargent et al., a ``TwoLevelSR``.
        dtype: The precision of the factors, float64 or float32.
    """
    if method == "paper":
        if policy is not None:
            raise ValueError("the paper's method evaluates only the random walk, not a policy")
        return TwoLevelSR(collapse_motifs(edge_index, num_nodes, edge_weight), gamma, dtype)
    if method != "exact":
        raise ValueError(f"method must be 'exact' or 'paper', not {method!r}")
    if policy is None:
        weights = adjacency(edge_index, num_nodes, edge_weight)
    else:
        weights = policy_weights(edge_index, num_nodes, edge_weight, policy)
    return ExactSR(weights, gamma, dtype, edge_index.device)
