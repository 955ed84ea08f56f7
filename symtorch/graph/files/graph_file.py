"""A graph as a file gave it, under the file's own node ids."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import MAX_NODES, Ids, adjacency, sources

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Options(NamedTuple):
    """What the user has said of a file; see ``read_graph``."""

    directed: bool | None = None
    header: bool | None = None
    weight: str | int | None = None
    format: str | None = None
    columns: Sequence[str | int] | None = None
    decimal: str | None = None


class Listing(NamedTuple):
    """What a format's parser found: edges between positions in ``node_id``, each as listed."""

    form: str
    node_id: list[int] | list[str]
    source: Ids
    target: Ids
    weight: NDArray | None = None
    directed: bool | None = None
    notes: tuple[str, ...] = ()
    pos: NDArray | None = None
    lines: list[int] | None = None

    def both_ways(self, undirected: NDArray | bool = True) -> Self:
        """With the way back added for undirected edges that were each listed once."""
        back = (self.source != self.target) & undirected
        return self._replace(
            source=np.concatenate([self.source, self.target[back]]),
            target=np.concatenate([self.target, self.source[back]]),
            weight=None if self.weight is None else np.append(self.weight, self.weight[back]),
        )


@dataclass(frozen=True)
class GraphFile:
    """A graph in PyG's conventions, without the cost of importing PyG.

    Attributes:
        edge_index: (2, edges), sorted, with an undirected edge listed both ways.
        edge_weight: (edges,) float64; 1 where the file has no weights, summed over repeats.
        node_id: The file's n ids, all integers or all text.
        directed: Whether edges were taken one way.
        read_as: How the file was understood, in words.
        pos: (n, 2) column and row, for a grid map.
    """

    edge_index: Tensor
    edge_weight: Tensor
    node_id: list[int] | list[str]
    directed: bool
    read_as: str
    pos: Tensor | None

    @property
    def num_nodes(self) -> int:
        """n."""
        return len(self.node_id)


def assemble(listing: Listing, directed: bool | None) -> GraphFile:
    """Settle the direction, add up repeats and describe the reading."""
    if not listing.node_id:
        raise ValueError("the file holds no nodes")
    if directed is not None:
        reason = "as asked"
    elif listing.directed is not None:
        directed, reason = listing.directed, "as the file says"
    else:
        directed, reason = False, "by default"
    _refuse_negative_weights(listing)
    ends = torch.from_numpy(np.stack([listing.source, listing.target]))
    weight = None if listing.weight is None else torch.as_tensor(listing.weight)
    weights = adjacency(ends, len(listing.node_id), weight)
    if not directed:
        weights = _both_ways(weights, listing)
    direction = f"{'directed' if directed else 'undirected'} {reason}"
    weighting = "unweighted" if weight is None else "weighted"
    return GraphFile(
        edge_index=torch.from_numpy(np.stack([sources(weights), weights.indices])).long(),
        edge_weight=torch.from_numpy(weights.data),
        node_id=listing.node_id,
        directed=directed,
        read_as=", ".join([listing.form, direction, weighting, *listing.notes]),
        pos=None if listing.pos is None else torch.as_tensor(listing.pos, dtype=torch.float32),
    )


def check_size(nodes: int) -> int:
    """Refuse a declared number of nodes before anything of that size is built."""
    if nodes > MAX_NODES:
        raise ValueError(f"{nodes:,} nodes are more than the limit of {MAX_NODES:,}")
    return nodes


def typed_ids(names: Iterable[str]) -> list[int] | list[str]:
    """Integers, if that changes the spelling of none: 007 and 7 are different nodes."""
    names = list(names)
    return list(map(int, names)) if all(map(_INTEGER.fullmatch, names)) else names


def _both_ways(weights: csr_array, listing: Listing) -> csr_array:
    """An edge that is listed both ways is one edge, and keeps its weight."""
    both = weights.maximum(weights.T).tocsr()
    if listing.weight is not None:
        rows, columns = (both > weights).multiply(weights).nonzero()
        if len(rows):
            raise ValueError(_conflict(weights, listing, rows[0], columns[0]))
    both.sort_indices()
    return both


def _conflict(weights: csr_array, listing: Listing, source: int, target: int) -> str:
    edge = np.flatnonzero((listing.source == source) & (listing.target == target))[0]
    return (
        f"{_name(listing, edge)} weighs {weights[source, target]:g} but the way back weighs "
        f"{weights[target, source]:g}; pass directed=True (--directed), or make them agree"
    )


def _refuse_negative_weights(listing: Listing) -> None:
    if listing.weight is not None and (listing.weight < 0).any():
        edge = int((listing.weight < 0).argmax())
        raise ValueError(
            f"{_name(listing, edge)} has the negative weight {listing.weight[edge]:g}; "
            "pass weight=False (--unweighted) to ignore the weights"
        )


def _name(listing: Listing, edge: int) -> str:
    source, target = listing.node_id[listing.source[edge]], listing.node_id[listing.target[edge]]
    place = "" if listing.lines is None else f"line {listing.lines[edge]}: "
    return f"{place}the edge from {source!r} to {target!r}"
