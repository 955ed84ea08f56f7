"""The approximate successor representation of Sargent et al.: a reduced SR and local ones."""

import numpy as np
import torch
from torch import Tensor

from symtorch.graph.adjacency import as_tensor, random_walk, sources, subgraph
from symtorch.graph.greedy import best_moves
from symtorch.graph.inputs import Numbers, as_graph, as_numbers
from symtorch.graph.structure.collapse import CollapsedGraph
from symtorch.graph.successor.exact import ExactSR
from symtorch.graph.successor.operator import SuccessorRepresentation, check_plain_discount
from symtorch.graph.successor.solvers import Solver, System
from symtorch.graph.successor.walk import walk_on


class TwoLevelSR(SuccessorRepresentation):
    """Values from the reduced graph in the core, and from a local SR inside each motif.

    The reduced walk sees a motif as one node with its mean reward. The local walk runs on the
    motif's own nodes until it leaves, and is then paid the reduced value of where it arrives.

    Attributes:
        collapsed: The reduced graph.
        reduced: Its (m, m) successor representation.
    """

    def __init__(
        self, collapsed: CollapsedGraph, gamma: float = 0.99, dtype: torch.dtype = torch.float64
    ) -> None:
        """Build both levels from the result of ``collapse_motifs``."""
        check_plain_discount(whole := walk_on(collapsed.graph, gamma), "the paper's method")
        super().__init__(whole, dtype)
        self.collapsed = collapsed
        self.reduced = ExactSR(walk_on(as_graph(collapsed), gamma), dtype)
        self._in_motif = (collapsed.size > 1)[collapsed.node_map]
        node_map, in_motif = collapsed.node_map.cpu().numpy(), self._in_motif.cpu().numpy()
        walk = random_walk(collapsed.original)
        source, target = sources(walk), walk.indices
        step = self.gamma * walk.data * in_motif[source]
        stays = node_map[source] == node_map[target]
        leak = 1.0 - np.bincount(source, step * stays, self.num_nodes)
        self._local = Solver(System.of(source, target, step * stays, leak), dtype)
        exits = np.flatnonzero(step * ~stays)
        self._exits = (
            as_tensor(source[exits], self.device),
            as_tensor(node_map[target[exits]], self.device),
            torch.as_tensor(step[exits], dtype=dtype, device=self.device),
        )

    def numel(self) -> int:
        """What is stored here, which is less than the paper's dense ``collapsed.storage``."""
        return self.reduced.numel() + self._local.numel() + len(self._exits[2])

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """Solve the reduced graph and then the motifs; the transpose goes the other way."""
        node_map, in_motif = self.collapsed.node_map, self._in_motif[:, None]
        node, arrival, share = self._exits
        if not transposed:
            reduced = self.reduced.multiply(self.collapsed.mean(x), transposed)
            paid = torch.where(in_motif, x, reduced[node_map])
            return self._local.solve_(paid.index_add_(0, node, share[:, None] * reduced[arrival]))
        local = self._local.solve_(x.clone(), transposed)
        starts = self.collapsed.mean(local * ~in_motif)
        starts.index_add_(0, arrival, share[:, None] * local[node])
        visits = self.reduced.multiply(starts, transposed) / self.collapsed.size[:, None]
        return visits[node_map] + local * in_motif

    def local(self, node: int) -> Tensor:
        """The (size + 1, size + 1) SR of the motif that became reduced node ``node``.

        Its states are ``collapsed.members(node)`` and then a virtual, absorbing exit.
        """
        members = self.collapsed.members(node).cpu().numpy()
        size = len(members)
        walk = self._zeros(size + 1, size + 1)
        walk[size, size] = 1
        inside = subgraph(random_walk(self.collapsed.original), members).toarray()
        walk[:size] = torch.as_tensor(np.column_stack([inside, (1 - inside.sum(1)).clip(0)]))
        return torch.linalg.inv(torch.eye(size + 1).to(walk) - self.gamma * walk)

    def greedy_policy(self, rewards: Numbers) -> Tensor:
        """Each node's next node, for (n,) or (n, k) rewards, in their shape.

        A move inside a motif is worth its local value, and any other its reduced value. The local
        value then decides where to enter a motif.
        """
        values, node_map = self @ rewards, self.collapsed.node_map
        reduced = self.reduced @ self.collapsed.mean(as_numbers(rewards, "rewards").to(values))
        source, target = (as_tensor(x, self.device) for x in self.walk.graph.moves[:2])
        worth = reduced[node_map[target]]
        stays = node_map[source] == node_map[target]
        worth[stays] = values[target[stays]]
        return best_moves(self.walk.graph, values, worth)
