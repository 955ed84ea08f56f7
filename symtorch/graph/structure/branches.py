"""Repeated branches: equal trees that hang by one edge from different places of a graph.

No automorphism need exchange them, and yet a walk cannot tell them apart until it leaves.
"""

import numpy as np
from scipy.sparse import csr_array

from symtorch.graph.adjacency import Ids, sources
from symtorch.graph.structure.hashing import Hashes, classes, fingerprint
from symtorch.graph.structure.refinement import labelled

# More copies cost time on every step, and teach no more.
MAX_COPIES = 8


class BranchCopies:
    """Turns a step inside a branch into the same step in other copies of that branch."""

    def __init__(self, weights: csr_array, orbit: Ids) -> None:
        """Match the edges of the (n, n) ``weights``, whose nodes lie in these (n,) orbits."""
        source, target = sources(weights), weights.indices
        parent, shape = _peel(weights)
        heading = np.where(parent[target] == source, shape[target], source == target)
        in_branch, elsewhere = (shape[source], heading), (orbit[source], orbit[target])
        kind = np.where(parent[source] >= 0, fingerprint(*in_branch), fingerprint(*elsewhere))
        rows = np.column_stack([classes(kind), orbit[source], orbit[target]])
        moves, self._move_of_edge = np.unique(rows, axis=0, return_inverse=True)
        kind, self._moves = moves[:, 0], moves[:, 1:]
        self._first: Ids = kind.searchsorted(kind)
        self._count: Ids = np.bincount(kind)[kind]

    def __call__(self, edges: Ids) -> Ids:
        """(2, moves) between orbits: each of the (steps,) edges' own, followed by its copies."""
        own: Ids = self._move_of_edge[edges, None]
        further = np.arange(MAX_COPIES)
        first, count = self._first[own], self._count[own]
        copies = first + (own - first + further) % count
        return self._moves.take(copies[further < count].astype(int), axis=0).T


def _peel(weights: csr_array) -> tuple[Ids, Hashes]:
    """Each node's neighbour towards the rest of the graph, or -1, and the shape of its branch."""
    graph, shape = labelled(weights)
    source, target, degree = sources(graph), graph.indices, np.diff(graph.indptr)
    parent = np.full(len(degree), -1)
    while (upward := (degree[source] == 1) & (degree[target] > 1)).any():
        leaves = source[upward]
        parent[leaves], degree[leaves] = target[upward], 0
        shape[leaves] = fingerprint(shape[leaves], graph.data[upward])
        np.add.at(shape, parent[leaves], shape[leaves])
        np.subtract.at(degree, parent[leaves], 1)
    return parent, shape
