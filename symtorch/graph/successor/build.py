"""The entry point for successor representations."""

from typing import Literal

import torch

from symtorch.graph.inputs import GraphLike, Numbers, as_graph
from symtorch.graph.structure.collapse import collapse_motifs
from symtorch.graph.successor.exact import ExactSR
from symtorch.graph.successor.operator import SuccessorRepresentation
from symtorch.graph.successor.two_level import TwoLevelSR
from symtorch.graph.successor.walk import walk_on


def successor_representation(
    graph: GraphLike,
    num_nodes: int | None = None,
    gamma: Numbers = 0.99,
    edge_weight: Numbers | None = None,
    *,
    terminal: Numbers | None = None,
    policy: Numbers | None = None,
    method: Literal["exact", "paper"] = "exact",
    dtype: torch.dtype = torch.float64,
) -> SuccessorRepresentation:
    """(I - gamma P)^-1 as a linear operator, on the graph's device.

    P follows out-edges in proportion to their weight, and stays at a node that has none. Products
    are differentiable in ``edge_weight``, ``gamma`` and a policy of probabilities.

    For rewards that are not negative, no value is, and every value above 1e-290 has a relative
    error under 1e-9, however far it lies from a reward. With both signs, the error is relative to
    what the value would be if all were positive. On a directed network so large that it is solved
    by iteration, ``starts @ sr`` has a relative error of up to about 1e-14 / (1 - gamma).

    Gradients go to any order, and each costs one more solve. Build the SR again after the weights
    change. ``method="paper"`` takes one gamma, below 1, and has gradients in the rewards only.

    Args:
        graph: An ``edge_index``, a PyG ``Data``, a NetworkX graph or a SciPy sparse matrix.
        num_nodes: n; for an ``edge_index``, by default one more than its highest node.
        gamma: The discount, or (n,) for the step from each node. It may be 1 if every walk ends.
        edge_weight: (edges,) non-negative weights; by default the graph's own, or 1.
        terminal: (n,) mask of the nodes where a walk ends. Their rows of P are zero, so their
            rewards count once. By default, the graph's own.
        policy: Evaluate this policy and not the random walk: either (n,) integers, each node's
            next node, or (edges,) floats, the probability of taking each edge from its source.
        method: ``"paper"`` gives the approximation of Sargent et al., a ``TwoLevelSR``.
        dtype: The precision of the factors, float64 or float32. With float32, values have about
            five digits, and underflow near 1e-38.
    """
    graph = as_graph(graph, num_nodes, edge_weight, terminal)
    if method == "paper":
        if policy is not None:
            raise ValueError(
                "the paper's method evaluates only the random walk, not a policy: use "
                "method='exact'"
            )
        return TwoLevelSR(collapse_motifs(graph), gamma, dtype)
    if method != "exact":
        raise ValueError(f"method must be 'exact' or 'paper', not {method!r}")
    return ExactSR(walk_on(graph, gamma, policy), dtype)
