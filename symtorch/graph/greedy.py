"""Acting greedily on values."""

import numpy as np
import torch
from torch import Tensor

from symtorch.graph.adjacency import Ids, as_tensor
from symtorch.graph.inputs import Graph, GraphLike, Numbers, graph_with_values
from symtorch.graph.structure.hashing import grouped
from symtorch.jit import jit

TIE = 1e-11  # relative, since values far from a goal are tiny and still point the way
UNDERFLOW = 1e-300  # below it values lose their digits, and their order too


def greedy_policy(
    graph: GraphLike,
    values: Numbers,
    edge_weight: Numbers | None = None,
    *,
    terminal: Numbers | None = None,
    num_nodes: int | None = None,
) -> Tensor:
    """Each node's best out-neighbour. A terminal node stays, as does one without any.

    ``values = sr @ rewards`` counts a node's own reward, so it is also the worth of moving there.
    Values that agree to 11 digits, or to the rounding of their dtype, are a tie, which goes to the
    lowest node. Where the values are flat, as when they underflow far from a goal, it goes to the
    shortest way to higher ones.

    Args:
        graph, edge_weight, terminal, num_nodes: As for ``successor_representation``.
        values: (n,) or (n, k).

    Returns:
        The next nodes, in the shape of ``values``.
    """
    graph, values = graph_with_values(graph, values, "values", num_nodes, edge_weight, terminal)
    return best_moves(graph, values)


def best_moves(graph: Graph, values: Tensor, worth: Tensor | None = None) -> Tensor:
    """`greedy_policy`. If the (moves, ...) have a `worth` of their own, values only break ties."""
    if not values.isfinite().all():
        raise ValueError("values must be finite")
    tie = max(TIE, 2 * torch.finfo(values.dtype).eps) if values.is_floating_point() else 0
    source, target, _ = graph.moves
    heights = values.detach().double().cpu().numpy().reshape(graph.num_nodes, -1)
    heights = np.where(np.abs(heights) < UNDERFLOW, 0, heights)
    first = (
        None if worth is None else worth.detach().double().cpu().numpy().reshape(len(source), -1)
    )
    policy, terminal = np.empty(heights.shape, np.int64), graph.terminal.cpu().numpy()
    for column, height in enumerate(heights.T):
        is_best = np.ones(len(source), bool)
        for score in [height[target]] if first is None else [first[:, column], height[target]]:
            is_best = _ties(source, np.where(is_best, score, -np.inf), len(height), tie)
        policy[:, column] = _choose(source[is_best], target[is_best], height, terminal, tie)
    return as_tensor(policy, graph.device).view(values.shape)


def descend_from_peaks(source: Ids, target: Ids, height: np.ndarray, is_end: np.ndarray) -> Ids:
    """(n,) the first of these edges on a shortest way to the highest node that each can reach.

    It is -1 at such a node itself. Among nodes of one height, an end counts as the highest.
    """
    by_target = grouped(target)
    start = np.append(0, np.bincount(target, minlength=len(height)).cumsum())
    return _search_back(np.lexsort((~is_end, -height)), start, by_target, source.astype(np.int64))


def _ties(source: Ids, score: np.ndarray, size: int, tie: float) -> np.ndarray:
    best = np.full(size, -np.inf)
    np.maximum.at(best, source, score)
    return score >= best[source] - tie * np.abs(best[source])


def _choose(source: Ids, target: Ids, height: np.ndarray, terminal: np.ndarray, tie: float) -> Ids:
    """(n,) next nodes, from the moves that tie for best."""
    policy = np.where(terminal, np.arange(len(height)), len(height))
    np.minimum.at(policy, source, target.astype(policy.dtype))
    rounding = tie * np.abs(height)
    is_flat = (np.abs(height[policy] - height) <= 2 * rounding) & ~terminal
    if is_flat.any():
        allowed = is_flat[source] | (target == policy[source])
        source, target = source[allowed], target[allowed]
        edge = descend_from_peaks(source, target, height + 2 * rounding * terminal, terminal)
        policy[edge >= 0] = target[edge[edge >= 0]]
    return policy


@jit
def _search_back(peaks: Ids, start: Ids, by_target: Ids, source: Ids) -> Ids:
    """Breadth first and against the edges, from each of `peaks` that is not yet reached."""
    chosen, queue = np.full(len(peaks), -2), np.empty(len(peaks), np.int64)
    head = tail = 0
    for peak in peaks:
        if chosen[peak] == -2:
            chosen[peak], queue[tail] = -1, peak
            tail += 1
        while head < tail:
            for slot in range(start[queue[head]], start[queue[head] + 1]):
                edge = by_target[slot]
                if chosen[source[edge]] == -2:
                    chosen[source[edge]], queue[tail] = edge, source[edge]
                    tail += 1
            head += 1
    return chosen
