"""Policies on a graph: reading a given one, and acting greedily on values."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import (
    adjacency,
    as_tensor,
    checked_num_nodes,
    checked_weights,
    hold_dead_ends,
    is_integral,
    sources,
    sparse,
)


def greedy_policy(edge_index: Tensor, values: Tensor, edge_weight: Tensor | None = None) -> Tensor:
    """Each node's best out-neighbour; a node with none stays.

    ``values = sr @ rewards`` counts a node's own reward, so it is also the worth of moving there.
    Values equal up to rounding are a tie, which goes to the lowest node.

    Args:
        edge_index: (2, edges).
        values: (n,) or (n, k).
        edge_weight: (edges,); an edge of weight 0 is not a move.

    Returns:
        The next nodes, in the shape of ``values``.
    """
    source, target = moves(adjacency(edge_index, len(values), edge_weight), values.device)
    return best_move(source, target, len(values), values[target])


def moves(weights: csr_array, device: torch.device) -> tuple[Tensor, Tensor]:
    """The (moves,) sources and targets of every step that a walk can take."""
    steps = hold_dead_ends(weights)
    return as_tensor(sources(steps), device), as_tensor(steps.indices, device)


def best_move(source: Tensor, target: Tensor, num_nodes: int, *scores: Tensor) -> Tensor:
    """Each node's move with the best (moves,) or (moves, k) score; later scores break ties."""
    shape = scores[0].shape
    source, target = (
        ends.view(-1, *[1] * len(shape[1:])).expand(shape) for ends in (source, target)
    )
    is_best = torch.ones_like(source, dtype=torch.bool)
    for score in scores:
        if not score.isfinite().all():
            raise ValueError("values must be finite")
        score = score.detach() if score.is_floating_point() else score.double()
        best = _reduce(score.where(is_best, -torch.inf), source, num_nodes, "amax").gather(
            0, source
        )
        # Mostly relative, since values far from a goal are tiny and still point the way.
        rounding = 1e-11 * best.abs() + 4 * torch.finfo(score.dtype).eps * score.abs().amax(0)
        is_best &= score >= best - rounding
    return _reduce(target.where(is_best, num_nodes), source, num_nodes, "amin")


def _reduce(values: Tensor, source: Tensor, num_nodes: int, how: str) -> Tensor:
    result = values.new_zeros(num_nodes, *values.shape[1:])
    return result.scatter_reduce_(0, source, values, how, include_self=False)


def policy_weights(
    edge_index: Tensor, num_nodes: int | None, edge_weight: Tensor | None, policy: Tensor
) -> csr_array:
    """A policy's (n, n) transition matrix, from next nodes or from a probability for each edge."""
    size = checked_num_nodes(edge_index, num_nodes)
    if not isinstance(policy, Tensor):
        raise ValueError(f"policy must be a tensor, not a {type(policy).__name__}")
    allowed = hold_dead_ends(adjacency(edge_index, size, edge_weight)).astype(bool)
    if is_integral(policy):
        chosen = _deterministic(policy, size)
    else:
        chosen = _stochastic(edge_index, policy, size)
    source, target = (chosen.astype(bool) > allowed).nonzero()
    if len(source):
        raise ValueError(f"the policy moves from node {source[0]} to {target[0]}, which is no edge")
    return chosen


def _deterministic(policy: Tensor, size: int) -> csr_array:
    if policy.shape != (size,) or policy.min() < 0 or policy.max() >= size:
        raise ValueError(f"an integer policy must list {size} next nodes, from 0 to {size - 1}")
    return sparse(np.ones(size), np.arange(size), policy.cpu().numpy(), size)


def _stochastic(edge_index: Tensor, policy: Tensor, size: int) -> csr_array:
    checked_weights(policy, edge_index.shape[1], "a policy of probabilities")
    chosen = adjacency(edge_index, size, policy)
    total = chosen.sum(axis=1)
    has_edges = torch.bincount(edge_index[0].long(), minlength=size).cpu().numpy() > 0
    wrong = np.flatnonzero(has_edges & (np.abs(total - 1) > 1e-4))
    if len(wrong):
        node = wrong[0]
        raise ValueError(f"the policy's probabilities at node {node} sum to {total[node]:g}, not 1")
    return chosen
