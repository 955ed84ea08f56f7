"""Searching each 2-connected block of a graph on its own.

For each independent symmetry, the search takes time and memory in proportion to the nodes. A
thousand rooms off a corridor, or rings in a chain, have a thousand. Set apart, each has a few.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from symtorch.graph.adjacency import Ids, sources, sparse
from symtorch.graph.structure.components import component_ids
from symtorch.graph.structure.hashing import classes, fingerprint, sum_by
from symtorch.graph.structure.reductions import log10_permutations
from symtorch.graph.structure.search import to_igraph

# From a labelled graph and its nodes' colours to their orbits and log10 of the group's order.
FindOrbits = Callable[[csr_array, NDArray], tuple[Ids, float]]


def orbits_by_blocks(graph: csr_array, cell: Ids, find: FindOrbits) -> tuple[Ids, float] | None:
    """Use `find` on the blocks set apart; None if no node joins two blocks.

    Blocks form a forest. So once the nodes of a cell lie alike in their blocks, a map between two
    of them extends outwards, block by block, to an automorphism: the cells are the orbits.
    """
    edges = np.stack([sources(graph), graph.indices], axis=1)
    plain = to_igraph(graph.shape[0], edges[edges[:, 0] < edges[:, 1]])
    if not plain.articulation_points():
        return None
    members = list(plain.biconnected_components())
    node, block = np.concatenate(members), np.arange(len(members)).repeat([*map(len, members)])
    role, order_apart = find(_set_apart(graph, node, block), cell[node])
    finer = fingerprint(cell, sum_by(node, fingerprint(role), len(cell)))
    if len(np.unique(finer)) > len(np.unique(cell)):
        return find(graph, finer)
    # Apart, any two blocks of a kind can trade places. In the graph, only those that share a node
    # can, and whole components.
    trades = _log10_trades(fingerprint(node, role)) - _log10_trades(_contents(block, role))
    trades += _log10_trades(_contents(component_ids(graph), cell))
    return cell, order_apart + trades


def _contents(group: Ids, label: Ids) -> NDArray:
    return sum_by(group, fingerprint(label), group.max() + 1)


def _log10_trades(kinds: NDArray) -> float:
    return log10_permutations(np.bincount(classes(kinds)))


def _set_apart(graph: csr_array, node: Ids, block: Ids) -> csr_array:
    """The blocks side by side, with one copy of `node[i]` in `block[i]`."""
    copy = csr_array((np.arange(1, len(node) + 1), (node, block)))
    source, target = sources(graph), graph.indices
    # Two blocks share at most one node, so an edge lies in the one block that has both its ends.
    # Trying those of the end that is in fewer takes linear time, as blocks form a forest.
    fewer = np.where(np.diff(copy.indptr)[source] < np.diff(copy.indptr)[target], source, target)
    edge, candidate = copy[fewer].nonzero()
    ends = np.stack([copy[source[edge], candidate], copy[target[edge], candidate]]) - 1
    found = ends.min(0) >= 0
    return sparse(graph.data[edge[found]], ends[0, found], ends[1, found], len(node))
