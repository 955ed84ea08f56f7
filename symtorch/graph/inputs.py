"""Graphs and numbers in whatever form users hold them, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, issparse
from torch import Tensor

from symtorch.graph.adjacency import Ids, adjacency, checked_num_nodes, checked_weights

GraphLike = Any  # whatever `as_graph` takes
Numbers = Any  # a tensor, a NumPy array or a list


class Moves(NamedTuple):
    """The steps that a walk can take. A terminal node has none, and a dead end a loop.

    Attributes:
        source, target: (moves,) nodes.
        edge: (moves,) each one's place in ``edge_index``, or -1 for such a loop.
    """

    source: Ids
    target: Ids
    edge: Ids


@dataclass(frozen=True)
class Graph:
    """What `as_graph` makes of its argument.

    Attributes:
        edge_index: (2, edges), with an undirected edge listed both ways.
        edge_weight: (edges,) float64, or None for all 1. An edge of weight 0 is not a move.
        terminal: (n,) whether a walk ends on arriving at each node.
        node_id: The graph's own name for each of the nodes 0 to n - 1.
    """

    edge_index: Tensor
    edge_weight: Tensor | None
    terminal: Tensor
    node_id: Sequence[Any]

    @property
    def num_nodes(self) -> int:
        """n."""
        return len(self.terminal)

    @property
    def device(self) -> torch.device:
        """Where results go."""
        return self.edge_index.device

    @cached_property
    def moves(self) -> Moves:
        """Its steps."""
        source, target = self.edge_index.long().cpu().contiguous().numpy()
        edge, terminal = np.arange(len(source)), self.terminal.cpu().numpy()
        is_move = (~terminal).take(source)
        if self.edge_weight is not None:
            is_move &= self.edge_weight.numpy(force=True) > 0
        if not is_move.all():
            source, target, edge = source[is_move], target[is_move], edge[is_move]
        is_stuck = ~terminal
        is_stuck[source] = False
        if len(stuck := np.flatnonzero(is_stuck)):
            source, target = np.append(source, stuck), np.append(target, stuck)
            edge = np.append(edge, np.full(len(stuck), -1))
        return Moves(source, target, edge)

    def weights(self) -> csr_array:
        """The (n, n) weights. No edge leaves a terminal node."""
        weights = adjacency(self.edge_index, self.num_nodes, self.edge_weight)
        if self.terminal.any():
            weights = diags_array(~self.terminal.cpu().numpy(), dtype=float) @ weights
            weights.eliminate_zeros()
            weights.sort_indices()
        return weights

    def with_edges(self, changes: Graph) -> Graph:
        """With the weighted edges of `changes` at the end, and weight 0 on those they replace."""
        old, new = self.edge_index.long(), changes.edge_index.long()
        near = self.edges_from(new[0])
        keys = [ends[0] * self.num_nodes + ends[1] for ends in (old[:, near], new)]
        weight = torch.ones(old.shape[1] + new.shape[1], dtype=torch.float64, device=self.device)
        for part, given in ((slice(old.shape[1]), self), (slice(old.shape[1], None), changes)):
            if given.edge_weight is not None:
                weight[part] = given.edge_weight
        weight[near[torch.isin(*keys)]] = 0
        return replace(self, edge_index=torch.cat([old, new], dim=1), edge_weight=weight)

    def edges_from(self, nodes: Tensor) -> Tensor:
        """The places in ``edge_index`` of the edges that leave these nodes."""
        is_listed = np.zeros(self.num_nodes, bool)
        is_listed[nodes.cpu().numpy()] = True
        found = np.flatnonzero(is_listed.take(self.edge_index[0].cpu().numpy()))
        return torch.as_tensor(found, device=self.device)

    def move_rewards(self, edge_reward: Numbers) -> Tensor:
        """(moves,) from one number for every step, or from (edges,) and 0 at dead ends."""
        paid, edges = as_numbers(edge_reward, "edge_reward").double(), self.edge_index.shape[1]
        if paid.shape not in ((), (edges,)):
            raise ValueError(
                f"edge_reward must be one number or have shape ({edges},), with an undirected "
                f"edge listed both ways, not {tuple(paid.shape)}"
            )
        if not paid.isfinite().all():
            raise ValueError("edge_reward must be finite")
        paid = paid.to(self.device)
        if not paid.ndim:
            return paid.expand(len(self.moves.edge))
        return torch.cat([paid, paid.new_zeros(1)])[self.moves.edge]


def as_graph(
    graph: GraphLike,
    num_nodes: int | None = None,
    edge_weight: Numbers | None = None,
    terminal: Numbers | None = None,
) -> Graph:
    """Check an ``edge_index``, a PyG ``Data``, a NetworkX graph or a SciPy sparse matrix.

    A ``FiniteMDP`` stands for its ``transition_graph``. The other arguments default to the graph's
    own attributes of those names. The weights of a NetworkX graph are its edges' ``weight``, and
    its edges are in the order of ``graph.to_directed().edges``. Its nodes keep their numbers if
    they are 0 to n - 1, and are otherwise numbered in its own order.

    A sparse matrix's edges are in the order of ``matrix.tocoo()``. As in PyG, an undirected edge is
    listed both ways, a one-way edge is directed, and repeated edges add their weights. A graph may
    have 50 million nodes. Convert it once to spare many calls the checks.
    """
    if isinstance(num_nodes, float) and num_nodes < 1:
        raise ValueError(f"num_nodes cannot be {num_nodes}: give a discount by name, as gamma=")
    is_checked = isinstance(graph, Graph) and num_nodes in (None, graph.num_nodes)
    if is_checked and edge_weight is None and terminal is None:
        return graph
    if hasattr(graph, "transition_graph"):
        graph, chances = graph.transition_graph()
        edge_weight = chances if edge_weight is None else edge_weight
    edge_index, own_weight, node_id = _parts(graph)
    if node_id is not None and num_nodes not in (None, len(node_id)):
        raise ValueError(f"the graph has {len(node_id):,} nodes, not {num_nodes:,}")
    size = checked_num_nodes(edge_index, num_nodes if node_id is None else len(node_id))
    weight = own_weight if edge_weight is None else edge_weight
    if weight is not None:
        weight = as_numbers(weight, "edge_weight").to(edge_index.device, torch.float64, copy=True)
        checked_weights(weight, edge_index.shape[1])
    if terminal is None:
        terminal = getattr(graph, "terminal", getattr(edge_index, "terminal", None))
    ends = _mask(terminal, size).to(edge_index.device)
    return Graph(edge_index, weight, ends, node_id or range(size))


def graph_with_values(
    graph: GraphLike, values: Numbers, name: str, num_nodes: int | None, *more: Numbers | None
) -> tuple[Graph, Tensor]:
    """`as_graph`, and numbers with a row for each node, which tell a bare ``edge_index`` its n."""
    values = as_numbers(values, name)
    if not values.ndim:
        raise ValueError(f"{name} must have a row for each node, and not be one number")
    is_bare = isinstance(graph, Tensor | np.ndarray) and not hasattr(graph, "num_nodes")
    is_bare &= num_nodes is None
    checked = as_graph(graph, len(values) if is_bare else num_nodes, *more)
    size, edges = checked.num_nodes, checked.edge_index.shape[1]
    if is_bare and size == edges:  # numbers on edges, or isolated nodes at the end?
        size = checked_num_nodes(checked.edge_index, None)
    if len(values) != size:
        advice = ": rewards on edges are edge_reward=, and more nodes num_nodes="
        raise ValueError(
            f"{name} must have a row for each of the {size:,} nodes, not {len(values):,}"
            + (f", which is the number of edges{advice}" if len(values) == edges else "")
        )
    return checked, values.to(checked.device)


def as_numbers(values: Numbers, name: str) -> Tensor:
    """A real tensor. Python's floats stay float64."""
    if not isinstance(values, Tensor):
        try:
            array = np.array(values, order="C")
        except ValueError:  # parts of different shapes
            array = np.empty(0, object)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must be an array of real numbers, not {values!r:.60}")
        values = torch.from_numpy(array.astype(np.int64) if array.dtype.kind == "u" else array)
    if values.is_complex():
        raise ValueError(f"{name} must be real")
    return values


def node_numbers(node_id: Sequence[Any], ids: Any) -> Ids:
    """The numbers of the nodes that have these ids."""
    if isinstance(ids, str) or not hasattr(ids, "__len__"):
        raise ValueError(f"expected a list of node ids, not {ids!r}")
    # A config cannot say whether 7 is a number or a name, so ids compare as text.
    number = {str(name): index for index, name in enumerate(node_id)} if len(ids) else {}
    names = [str(each) for each in (ids.tolist() if hasattr(ids, "tolist") else ids)]
    if unknown := [name for name in names if name not in number]:
        raise ValueError(f"the graph has no node {unknown[0]}")
    return np.array([number[name] for name in names], int)


def _parts(graph: GraphLike) -> tuple[Tensor, Numbers | None, Sequence[Any] | None]:
    """The edges, and the weights and node ids where the graph has them."""
    if issparse(graph):
        if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
            raise ValueError(f"a sparse matrix must be square, not of shape {graph.shape}")
        entries = graph.tocoo()
        edge_index = torch.from_numpy(np.stack(entries.coords)).long()
        return edge_index, entries.data, range(graph.shape[0])
    if hasattr(graph, "to_directed"):
        return _networkx_parts(graph)
    edges = getattr(graph, "edge_index", graph)
    if not isinstance(edges, Tensor | np.ndarray):
        raise ValueError(
            "a graph must be a tensor edge_index, a PyG Data, a NetworkX graph or a SciPy sparse "
            f"matrix, not a {type(graph).__name__}; read_graph reads a file, and "
            "FiniteMDP.from_env an environment"
        )
    node_id, size = getattr(graph, "node_id", None), getattr(graph, "num_nodes", None)
    if node_id is None or len(node_id) != size:
        node_id = None if size is None else range(size)
    elif isinstance(node_id, Tensor | np.ndarray):
        node_id = node_id.tolist()
    return as_numbers(edges, "edge_index"), getattr(graph, "edge_weight", None), node_id


def _networkx_parts(graph: Any) -> tuple[Tensor, Numbers, list[Any]]:
    if not len(graph):
        raise ValueError("the graph has no nodes")
    ids = list(range(len(graph))) if set(graph) == set(range(len(graph))) else list(graph)
    number = {name: index for index, name in enumerate(ids)}
    edges = graph.to_directed(as_view=True).edges(data="weight", default=1)
    rows = np.fromiter(((number[u], number[v], weight) for u, v, weight in edges), "i8,i8,f8")
    return torch.from_numpy(np.stack([rows["f0"], rows["f1"]])), rows["f2"], ids


def _mask(terminal: Numbers | None, size: int) -> Tensor:
    if terminal is None:
        return torch.zeros(size, dtype=torch.bool)
    mask = as_numbers(terminal, "terminal")
    if mask.shape != (size,) or not (mask.dtype == torch.bool or (mask == mask.bool()).all()):
        raise ValueError(
            f"terminal must be a mask of shape ({size},) that is True where a walk ends, and not "
            "a list of nodes"
        )
    return mask.to(torch.bool, copy=True)
