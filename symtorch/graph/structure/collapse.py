"""The reduced graph of Sargent et al., in which each small motif is one node."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import Ids, as_tensor, sources, sparse
from symtorch.graph.inputs import Graph, GraphLike, Numbers, as_graph, as_numbers
from symtorch.graph.structure.decomposition import Decomposition, decompose
from symtorch.graph.structure.hashing import classes, in_order_of_appearance

MAX_ORBITS = 2


@dataclass(frozen=True)
class CollapsedGraph:
    """A graph of n nodes reduced to m, numbered by their lowest original node.

    Attributes:
        edge_index: (2, edges) between reduced nodes. Edges inside a motif are gone.
        edge_weight: (edges,) the total weight of the edges that each one replaces.
        num_nodes: m.
        node_map: (n,) the reduced node of each original node.
        decomposition: The original graph's symmetry.
        original: The original (n, n) weight matrix.
        graph: The original graph.
    """

    edge_index: Tensor
    edge_weight: Tensor
    num_nodes: int
    node_map: Tensor
    decomposition: Decomposition
    original: csr_array
    graph: Graph

    @property
    def size(self) -> Tensor:
        """(m,) how many original nodes each reduced node stands for; above 1 for a motif."""
        return torch.bincount(self.node_map)

    @property
    def terminal(self) -> Tensor:
        """(m,) whether a walk ends at each reduced node."""
        return self.mean(self.graph.terminal.double()) > 0

    @property
    def storage(self) -> float:
        """The paper's measure, as a fraction of n^2: m^2, and (size + 1)^2 for each motif."""
        local = int((self.size[self.size > 1] + 1).square().sum())
        return (self.num_nodes**2 + local) / self.graph.num_nodes**2

    def members(self, node: int) -> Tensor:
        """The original nodes of a reduced node, in an order that matches between copies."""
        if not 0 <= node < self.num_nodes:
            raise ValueError(f"reduced nodes run from 0 to {self.num_nodes - 1}, not to {node}")
        members = (self.node_map == node).nonzero()[:, 0]
        return members[self.decomposition.motif_position[members].argsort()]

    def mean(self, values: Numbers) -> Tensor:
        """Average (n, ...) values, such as rewards, over each reduced node: (m, ...)."""
        values = as_numbers(values, "values").to(self.node_map.device)
        if values.shape[:1] != self.node_map.shape:
            raise ValueError(f"expected {len(self.node_map)} rows, not shape {tuple(values.shape)}")
        total = values.new_zeros(self.num_nodes, *values.shape[1:])
        size = self.size.view(-1, *[1] * (values.ndim - 1))
        return total.index_add(0, self.node_map, values) / size


def collapse_motifs(
    graph: GraphLike, num_nodes: int | None = None, edge_weight: Numbers | None = None
) -> CollapsedGraph:
    """Replace each motif of at most two orbits by one node.

    Larger motifs stay as they are, as do those that hold a terminal node.

    Args:
        graph, num_nodes, edge_weight: As for ``as_graph``.
    """
    graph = as_graph(graph, num_nodes, edge_weight)
    symmetry, weights, device = decompose(graph), graph.weights(), graph.device
    node_map = _node_map(symmetry, graph.terminal.cpu().numpy())
    reduced = _merge_edges(weights, node_map)
    return CollapsedGraph(
        edge_index=as_tensor(np.stack([sources(reduced), reduced.indices]), device),
        edge_weight=torch.as_tensor(reduced.data, device=device),
        num_nodes=reduced.shape[0],
        node_map=as_tensor(node_map, device),
        decomposition=symmetry,
        original=weights,
        graph=graph,
    )


def _node_map(symmetry: Decomposition, terminal: np.ndarray) -> Ids:
    motif = symmetry.motif.cpu().numpy()
    small = np.flatnonzero(symmetry.orbits_per_motif.cpu().numpy() <= MAX_ORBITS)
    group = np.where(
        np.isin(motif, np.setdiff1d(small, motif[terminal])), -1 - motif, np.arange(len(motif))
    )
    return in_order_of_appearance(classes(group))


def _merge_edges(weights: csr_array, node_map: Ids) -> csr_array:
    size = np.bincount(node_map)
    source, target = node_map[sources(weights)], node_map[weights.indices]
    kept = (source != target) | (size[source] == 1)
    return sparse(weights.data[kept], source[kept], target[kept], len(size))
