"""A discounted walk on a graph: the random one, or a policy's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from symtorch.graph.adjacency import Ids, checked_weights, is_integral, sparse
from symtorch.graph.inputs import Graph, Numbers, as_numbers
from symtorch.graph.successor.solvers import System
from symtorch.graph.successor.solvers.system import Floats

MIN_DISCOUNT = 1e-100  # a lower one counts as 0, since its inverse must not overflow


@dataclass(frozen=True)
class Walk:
    """It takes a node's moves in proportion to their weights, which make the rows of P.

    Attributes:
        gamma: () or (n,) float64, the discount of a step from each node.
    """

    graph: Graph
    gamma: Tensor

    @cached_property
    def discount(self) -> Floats:
        """(n,) `gamma`, and 0 at terminal nodes."""
        return np.where(self.graph.terminal.cpu().numpy(), 0, self.gamma.numpy(force=True))

    @property
    def requires_grad(self) -> bool:
        """Whether values are to be differentiated in the weights or the discount."""
        given = (self.graph.edge_weight, self.gamma)
        return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in given)

    def steps(self) -> tuple[Tensor, Tensor, Tensor]:
        """The sources, targets and entries of gamma P, differentiably.

        An edge of weight 0 is among them, since its weight has a gradient too.
        """
        graph, moves = self.graph, self.graph.moves
        stuck = torch.as_tensor(moves.source[moves.edge < 0], device=graph.device).long()
        source, target = torch.cat([graph.edge_index.long(), stuck.expand(2, -1)], dim=1)
        weight = self.gamma.new_ones(len(source))
        if graph.edge_weight is not None:
            weight[: len(graph.edge_weight)] = graph.edge_weight
        total = weight.new_zeros(graph.num_nodes).index_add(0, source, weight)
        scale = self.gamma * ~graph.terminal / total.where(total > 0, 1)
        return source, target, weight * scale[source]

    def matrix(self) -> csr_array:
        """gamma P."""
        source, target, _ = self.graph.moves
        weight, total = self.weights()
        return sparse(weight / total[source] * self.discount[source], source, target, len(total))

    def rows(self, nodes: Ids) -> csr_array:
        """Some rows of `matrix`, for much less work."""
        graph, listed = self.graph, torch.as_tensor(nodes, device=self.graph.device)
        edges, others = graph.edges_from(listed), torch.ones_like(graph.terminal)
        others[listed] = graph.terminal[listed]
        weight = None if graph.edge_weight is None else graph.edge_weight[edges]
        part = Graph(graph.edge_index[:, edges], weight, others, graph.node_id)
        return Walk(part, self.gamma).matrix()[nodes]

    def weights(self) -> tuple[Floats, Floats]:
        """The (moves,) weights, and their (n,) totals, in a unit that puts the least near 1."""
        (source, _, edge), given = self.graph.moves, self.graph.edge_weight
        weight = (
            np.ones(len(edge)) if given is None else np.append(given.numpy(force=True), 1)[edge]
        )
        total = np.bincount(source, weight, self.graph.num_nodes).astype(float, copy=False)
        if given is None or not len(edge):
            return weight, total
        # Values near underflow are multiplied by the totals. A power of 2 changes no digit.
        powers = np.frexp([total[total > 0].min(), total.max()])[1]
        unit = 2.0 ** -max(powers[0], powers[1] - 300, -1000)
        return weight * unit, total * unit

    def system(self) -> tuple[System, Floats]:
        """I - gamma P with its rows times a (n,) scale, which is symmetric if the weights are."""
        (source, target, _), (weight, total) = self.graph.moves, self.weights()
        goes_on = self.discount > MIN_DISCOUNT
        scale = np.divide(total, self.discount, out=np.ones(len(total)), where=goes_on)
        if not goes_on.all():
            weight = weight * goes_on[source]
        return System.of(source, target, weight, scale * (1 - self.discount)), scale

    def check_that_it_ends(self) -> None:
        """Without a discount, values are finite only if every walk ends."""
        if (self.discount == 1).any():
            source, target, _ = self.graph.moves
            if (endless := ~can_reach(source, target, self.discount < 1)).any():
                node = self.graph.node_id[int(endless.argmax())]
                raise ValueError(
                    f"gamma = 1 needs every walk to end, but from {endless.sum():,} nodes, such as "
                    f"{node!r}, it never reaches a terminal node: lower gamma, or add to `terminal`"
                )


def walk_on(graph: Graph, gamma: Numbers, policy: Numbers | None = None) -> Walk:
    """The walk that follows a policy, or else the graph's weights."""
    if policy is not None:
        graph = replace(graph, edge_weight=_policy_weights(graph, as_numbers(policy, "policy")))
    return Walk(graph, checked_gamma(gamma, graph))


def checked_gamma(gamma: Numbers, graph: Graph) -> Tensor:
    """One discount, or one for each node."""
    discount = as_numbers(gamma, "gamma").to(graph.device, torch.float64, copy=True)
    if discount.shape not in ((), (graph.num_nodes,)):
        raise ValueError(
            f"gamma must be one number or have shape ({graph.num_nodes},), "
            f"not {tuple(discount.shape)}"
        )
    values = discount.numpy(force=True).ravel()
    for stray in values[~((values >= 0) & (values <= 1))][:1]:
        raise ValueError(f"gamma must be from 0 to 1, not {stray}")
    return discount


def can_reach(source: Ids, target: Ids, is_goal: np.ndarray) -> np.ndarray:
    """(n,) whether these edges lead from each node to some goal."""
    back = sparse(np.ones(len(source)), target, source, len(is_goal))
    return np.isfinite(dijkstra(back, indices=np.flatnonzero(is_goal), min_only=True))


def chosen_moves(graph: Graph, policy: Tensor) -> np.ndarray:
    """(moves,) whether each leads to its source's next node. A terminal node's is ignored."""
    size, (source, target, _) = graph.num_nodes, graph.moves
    following = policy.cpu().numpy()
    if following.shape != (size,) or following.min() < 0 or following.max() >= size:
        raise ValueError(f"an integer policy must list {size} next nodes, from 0 to {size - 1}")
    chosen, is_lost = following.take(source) == target, ~graph.terminal.cpu().numpy()
    is_lost[source[chosen]] = False
    for node in np.flatnonzero(is_lost)[:1]:
        advice = ": if the walk ends there, pass `terminal`" if following[node] == node else ""
        raise ValueError(
            f"the policy moves from node {node} to {following[node]}, which is no edge{advice}"
        )
    return chosen


def _policy_weights(graph: Graph, policy: Tensor) -> Tensor:
    (source, _, edge), edges = graph.moves, graph.edge_index.shape[1]
    if is_integral(policy):
        weight = np.zeros(edges + 1)
        weight[edge[chosen_moves(graph, policy)]] = 1
        return torch.as_tensor(weight[:-1], device=graph.device)
    chances = checked_weights(policy, edges, "a policy of probabilities")
    is_allowed = np.append(graph.terminal[graph.edge_index[0]].cpu().numpy(), True)
    is_allowed[edge] = True
    for stray in np.flatnonzero((chances > 0) & ~is_allowed[:-1])[:1]:
        node, following = graph.edge_index[:, stray].tolist()
        raise ValueError(f"the policy moves from node {node} to {following}, which is no edge")
    total = np.bincount(source, np.append(chances, 1)[edge])
    for node in source[np.abs(total[source] - 1) > 1e-4][:1]:
        raise ValueError(f"the policy's probabilities at node {node} sum to {total[node]:g}, not 1")
    return policy.to(graph.device, torch.float64, copy=True)
