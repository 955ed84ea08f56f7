"""Symmetry that needs no search: pendant trees and twins.

Each reduction takes a labelled graph with an equitable partition and folds nodes into anchors.
Two nodes share an orbit exactly when they share a cell and their anchors share an orbit of what
is left.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammaln

from symtorch.graph.adjacency import Ids, sources
from symtorch.graph.structure.hashing import classes, fingerprint, first_members, sum_by
from symtorch.graph.structure.refinement import pattern
from symtorch.jit import jit


class Reduction(NamedTuple):
    """Each node's anchor (itself if it stays), and the order of the group that was folded away."""

    anchor: Ids
    log10_order: float


def peel_trees(graph: csr_array, cell: Ids) -> Reduction:
    """Fold each pendant tree into its root. Siblings of one cell permute freely."""
    parent, root = _peel(*pattern(graph), cell)
    peeled = parent >= 0
    siblings = np.unique(fingerprint(parent[peeled], cell[peeled]), return_counts=True)[1]
    return Reduction(root, log10_permutations(siblings))


def merge_twins(graph: csr_array, cell: Ids) -> Reduction:
    """Fold together nodes whose neighbours are the same, apart from each other."""
    source, target = sources(graph), graph.indices
    edge = fingerprint(target, graph.data)
    neighbours = sum_by(source, edge, len(cell))
    # Adjacent twins have the same neighbours once each counts itself as one.
    with_source = neighbours[source] + fingerprint(source, graph.data)
    adjacent = (with_source == neighbours[target] + edge) & (cell[source] == cell[target])
    neighbours[source[adjacent]] = with_source[adjacent]
    twins = classes(fingerprint(cell, neighbours))
    return Reduction(first_members(twins)[twins], log10_permutations(np.bincount(twins)))


def log10_permutations(sizes: NDArray[np.integer]) -> float:
    """The order of the group that permutes each of some sets freely."""
    return float(gammaln(sizes + 1).sum()) / math.log(10)


@jit
def _peel(indptr: Ids, indices: Ids, cell: Ids) -> tuple[Ids, Ids]:
    """Remove leaves one whole layer at a time, so that symmetric nodes meet the same fate."""
    degree = indptr[1:] - indptr[:-1]
    parent = np.full(len(cell), -1, np.int32)
    layer = np.zeros(len(cell), np.int32)  # when a node became a leaf; 0 for never
    queue = np.empty(len(cell), np.int32)
    head = tail = 0
    for node in range(len(cell)):
        if degree[node] == 1:
            layer[node], queue[tail] = 1, node
            tail += 1
    while head < tail:
        node = queue[head]
        head += 1
        for other in indices[indptr[node] : indptr[node + 1]]:
            # Of a tree's two centres the lower cell is the root; equal ones are left as twins.
            is_root = layer[other] == layer[node] and cell[node] <= cell[other]
            if parent[other] < 0 and not is_root:
                parent[node] = other
                degree[other] -= 1
                if degree[other] == 1:
                    layer[other], queue[tail] = layer[node] + 1, other
                    tail += 1
    root = np.arange(len(cell))
    for node in queue[:tail][::-1]:
        if parent[node] >= 0:
            root[node] = root[parent[node]]
    return parent, root
