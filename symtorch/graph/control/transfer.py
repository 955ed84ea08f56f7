"""Reusing a successor representation: options from its eigenvectors, and features for new tasks."""

from collections.abc import Iterable

import torch
from torch import Tensor

from symtorch.graph.control.plan import Plan
from symtorch.graph.control.planning import policy_iteration
from symtorch.graph.greedy import best_moves
from symtorch.graph.inputs import GraphLike, Numbers, as_numbers, graph_with_values
from symtorch.graph.successor.build import successor_representation

STEP_COST = 1e-9  # of a vector's largest entry, so that no option runs after rounding errors


def eigenoptions(
    graph: GraphLike,
    vectors: Numbers,
    gamma: float = 0.9,
    edge_weight: Numbers | None = None,
    *,
    terminal: Numbers | None = None,
    num_nodes: int | None = None,
) -> list[Plan]:
    """For each column e of (n, k) vectors, the option that climbs it (Machado et al.).

    A step from s to t pays ``e[t] - e[s]``. The option's ``policy`` is optimal for that reward,
    and it ends, at its ``terminal`` nodes, where going on is worth nothing. ``-vectors`` gives the
    options that lead the other way.
    """
    graph, vectors = graph_with_values(graph, vectors, "vectors", num_nodes, edge_weight, terminal)
    size, nodes = graph.num_nodes, torch.arange(graph.num_nodes, device=graph.device)
    source, target = (torch.as_tensor(x, device=graph.device).long() for x in graph.moves[:2])
    # Ending is one more move, to one more node.
    stops = torch.stack([nodes, torch.full_like(nodes, size)])
    moves = torch.cat([torch.stack([source, target]), stops], dim=1)
    is_stop, options = torch.arange(size + 1) == size, []
    for vector in vectors.detach().double().reshape(size, -1).T:
        cost = STEP_COST * float(vector.abs().max()) or 1.0
        paid = torch.cat([vector[target] - vector[source] - cost, vector.new_zeros(size)])
        policy = policy_iteration(moves, None, gamma, terminal=is_stop, edge_reward=paid).policy
        ends = policy[:size] == size
        climb = vector[graph.edge_index[1]] - vector[graph.edge_index[0]]
        following = policy[:size].where(~ends, nodes)
        options.append(Plan(graph, following, gamma, terminal=ends, edge_reward=climb))
    return options


class SuccessorFeatures:
    """The values of some policies for every reward ``features @ w``, with no further solve.

    Acting greedily on the best of them is generalised policy improvement (Barreto et al.): for any
    w, it does at least as well as each of the policies, from every node.

    Args:
        graph, gamma, edge_weight, terminal, num_nodes: As for ``successor_representation``.
        features: (n, d).
        policies: Each as ``successor_representation`` takes one; None is the random walk.

    Attributes:
        psi: (policies, n, d) the discounted sums of the features, the starting node's included.
    """

    def __init__(
        self,
        graph: GraphLike,
        features: Numbers,
        policies: Iterable[Numbers | None] = (None,),
        gamma: Numbers = 0.99,
        edge_weight: Numbers | None = None,
        *,
        terminal: Numbers | None = None,
        num_nodes: int | None = None,
    ) -> None:
        given = graph_with_values(graph, features, "features", num_nodes, edge_weight, terminal)
        self._graph, self._features, self._gamma = given[0], given[1].double(), gamma
        if self._features.ndim != 2:
            raise ValueError(f"features must have shape (n, d), not {tuple(given[1].shape)}")
        self.psi, self.node_id = self._features.new_empty(0, *given[1].shape), given[0].node_id
        for policy in policies:
            self.add(policy)

    def add(self, policy: Numbers | None) -> None:
        """Learn the features of one more policy."""
        sr = successor_representation(self._graph, gamma=self._gamma, policy=policy)
        self.psi = torch.cat([self.psi, (sr @ self._features)[None]])

    def values(self, w: Numbers) -> Tensor:
        """Each policy's values: (policies, n) for (d,) weights, or (policies, n, k) for (d, k)."""
        weights, width = as_numbers(w, "w").to(self.psi), self.psi.shape[2]
        if weights.ndim not in (1, 2) or len(weights) != width:
            raise ValueError(
                f"w must have shape ({width},) or ({width}, k), not {tuple(weights.shape)}"
            )
        return self.psi @ weights

    def improved_policy(self, w: Numbers) -> Tensor:
        """Each node's next node, greedy on the best policy's value there: (n,) or (n, k)."""
        if not len(self.psi):
            raise ValueError("there is no policy to improve on: add one")
        return best_moves(self._graph, self.values(w).amax(0))
