"""Folding away the 2-connected pieces that hang from a graph by one node.

For each independent symmetry, the search takes time and memory in proportion to the nodes. A
thousand rooms off a corridor have a thousand, but set apart they are copies, and are searched once.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from symtorch.graph.adjacency import Ids, sources, sparse, subgraph
from symtorch.graph.structure.hashing import classes, fingerprint, sum_by
from symtorch.graph.structure.reductions import log10_permutations
from symtorch.graph.structure.search import to_igraph

# From a labelled graph and its nodes' colours to their orbits and log10 of the group's order.
FindOrbits = Callable[[csr_array, NDArray], tuple[Ids, float]]


def orbits_by_leaf_blocks(
    graph: csr_array, cell: Ids, find: FindOrbits
) -> tuple[Ids, float] | None:
    """Use `find` on the leaf blocks set apart, and then on the rest; None if there are none."""
    block, root = _leaf_blocks(graph)
    if not len(root):
        return None
    inner, kept = np.flatnonzero(block >= 0), np.flatnonzero(block < 0)
    # Each block gets its own copy of its root, after all the inner nodes.
    is_root = np.arange(len(inner) + len(root)) >= len(inner)
    colour = fingerprint(cell[np.append(inner, root)], is_root)
    apart, order_apart = find(_set_apart(graph, block, len(root)), colour)
    kind = classes(apart[is_root])
    hung = fingerprint(cell, sum_by(root, fingerprint(kind), len(cell)))
    rest, order_of_rest = find(subgraph(graph, kept), hung[kept])
    # Apart, any two blocks of a kind can trade places; in the graph, those on one root can.
    siblings = np.bincount(classes(fingerprint(root, kind)))
    trades = log10_permutations(siblings) - log10_permutations(np.bincount(kind))
    outside, inside = np.empty(len(cell), np.int64), np.full(len(cell), -1)
    outside[kept], inside[inner] = rest, apart[~is_root]
    outside[inner] = outside[root[block[inner]]]
    return classes(fingerprint(outside, inside)), order_apart + trades + order_of_rest


def _leaf_blocks(graph: csr_array) -> tuple[Ids, Ids]:
    """The (n,) leaf block that each node lies inside, or -1, and the (blocks,) roots."""
    edges = np.stack([sources(graph), graph.indices], axis=1)
    plain = to_igraph(graph.shape[0], edges[edges[:, 0] < edges[:, 1]])
    block = np.full(graph.shape[0], -1)
    if not plain.articulation_points():
        return block, block[:0]
    pieces = list(plain.biconnected_components())
    node, piece = np.concatenate(pieces), np.arange(len(pieces)).repeat([*map(len, pieces)])
    is_cut = np.bincount(node)[node] > 1
    is_leaf = np.bincount(piece, is_cut) == 1
    inner = is_leaf[piece] & ~is_cut
    block[node[inner]] = (is_leaf.cumsum() - 1)[piece[inner]]
    return block, node[is_leaf[piece] & is_cut]


def _set_apart(graph: csr_array, block: Ids, count: int) -> csr_array:
    ends = np.stack([sources(graph), graph.indices])
    owner, place = block[ends].max(0), (block >= 0).cumsum() - 1
    first_root = place[-1] + 1
    ends = np.where(block[ends] >= 0, place[ends], first_root + owner)[:, owner >= 0]
    return sparse(graph.data[owner >= 0], ends[0], ends[1], first_root + count)
