"""A fixed policy on a graph whose rewards are paid on arrival."""

from functools import cached_property

import torch
from torch import Tensor

from symtorch.graph.adjacency import as_tensor, is_integral
from symtorch.graph.inputs import GraphLike, Numbers, as_graph, as_numbers
from symtorch.graph.successor.exact import ExactSR
from symtorch.graph.successor.walk import checked_gamma, chosen_moves, walk_on


class Plan:
    """A fixed policy and its successor representation, which is factorised once, on first use.

    Args:
        graph, gamma, edge_weight, terminal: As for ``successor_representation``.
        policy: (n,) each node's next node.
        edge_reward: (edges,) paid for taking each edge, or one number for every step. Of
            parallel edges, the plan takes the one that pays most.

    Attributes:
        node_id: The graph's own name for each node.
    """

    def __init__(
        self,
        graph: GraphLike,
        policy: Numbers,
        gamma: Numbers = 0.99,
        edge_weight: Numbers | None = None,
        *,
        terminal: Numbers | None = None,
        edge_reward: Numbers | None = None,
    ) -> None:
        policy = as_numbers(policy, "policy")
        if policy.ndim != 1 or not is_integral(policy):
            raise ValueError("a plan's policy must list each node's next node")
        self._graph = graph = as_graph(graph, len(policy), edge_weight, terminal)
        self._gamma, self.policy = checked_gamma(gamma, graph), policy.to(graph.device).long()
        self.terminal, self.node_id = graph.terminal, graph.node_id
        chosen = chosen_moves(graph, policy).nonzero()[0]
        self._paid = self._gamma.new_zeros(len(policy))
        if edge_reward is not None:
            source = as_tensor(graph.moves.source[chosen], graph.device)
            paid = graph.move_rewards(edge_reward)[chosen]
            self._paid = self._paid.scatter_reduce(0, source, paid, "amax", include_self=False)

    @cached_property
    def sr(self) -> ExactSR:
        """The policy's successor representation."""
        return ExactSR(walk_on(self._graph, self._gamma, self.policy), torch.float64)

    def values(self, rewards: Numbers | None = None) -> Tensor:
        """The discounted return from each node, for any (n,) or (n, k) rewards, in their shape.

        It includes the plan's ``edge_reward``, and is 0 at a terminal node.
        """
        own = self._paid + (self.sr @ (self._gamma * self._paid))[self.policy]
        if rewards is None:
            return own.masked_fill(self.terminal, 0)
        arrivals = (self.sr @ rewards)[self.policy]
        column = (-1, *[1] * (arrivals.ndim - 1))
        total = arrivals + own.to(arrivals.dtype).view(column)
        return total.masked_fill(self.terminal.view(column), 0)

    def route(self, start: int) -> list[int]:
        """The nodes from `start` on, up to a terminal node or the last one before any repeats."""
        if not 0 <= start < len(self.policy):
            raise ValueError(f"nodes run from 0 to {len(self.policy) - 1}, not to {start}")
        following, ends = self.policy.cpu().numpy(), self.terminal.cpu().numpy()
        visited = {(node := int(start)): None}
        while not ends[node] and (node := int(following[node])) not in visited:
            visited[node] = None
        return list(visited)
