"""The inverse of a block-diagonal I - gamma P, with each distinct block factorised once."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import Ids, as_tensor, subgraph
from symtorch.graph.structure.components import line_up
from symtorch.graph.structure.refinement import labelled, refine
from symtorch.graph.successor.solvers import Elimination, Entries
from symtorch.graph.successor.solvers.matrix import take_rows

CACHED_ENTRIES = 2**18  # copies are solved in batches that stay in the cache


class SharedBlocks:
    """(I - gamma P)^-1 for a P that falls into many connected blocks.

    The copies of a block become further right-hand sides. Blocks that have equally many copies
    form one system, so there are at most sqrt(2n) systems however many kinds of block there are.
    """

    def __init__(
        self, walk: csr_array, gamma: float, dtype: torch.dtype, device: torch.device
    ) -> None:
        """Factorise the (n, n) matrix ``walk``. A node with no entry costs nothing."""
        self._systems: list[tuple[Tensor, Elimination]] = []
        active = np.flatnonzero(
            np.diff(walk.indptr) + np.bincount(walk.indices, minlength=walk.shape[0])
        )
        if not len(active):
            return
        walk = subgraph(walk, active)
        copies = _copies(walk)
        prototypes = subgraph(walk, np.concatenate([nodes[:, 0] for nodes in copies]))
        start = 0
        for nodes in copies:
            rows = slice(start, start := start + len(nodes))
            entries = Entries.of(prototypes[rows, rows], dtype, device)
            solver = Elimination(entries, len(nodes), gamma)
            self._systems.append((as_tensor(active[nodes], device)[solver.order], solver))

    def solve_(self, x: Tensor, transposed: bool = False) -> Tensor:
        """Overwrite a (n, k) right-hand side by the solution."""
        for copies, solver in self._systems:
            for nodes in copies.split(1 + CACHED_ENTRIES // (len(copies) * x.shape[1]), dim=1):
                rows = take_rows(x, nodes.flatten())
                solver.solve_(rows.view(len(nodes), -1), transposed)
                x.index_copy_(0, nodes.flatten(), rows)
        return x

    def numel(self) -> int:
        """How many floating-point numbers the factors hold."""
        return sum(solver.numel() for _, solver in self._systems)


def _copies(walk: csr_array) -> list[Ids]:
    """For each number of copies c, a (nodes, c) table whose columns are equal submatrices."""
    graph, loop = labelled(walk)
    parts = line_up(graph, refine(graph, loop))
    count = np.bincount(parts.kind)[parts.kind][parts.component]
    # Ties stay in order of component, so that a column never mixes two copies of a block.
    key = count * len(count) + parts.counterpart
    order = parts.nodes[np.argsort(key[parts.nodes], kind="stable")]
    counts, starts = np.unique(count[order], return_index=True)
    tables = np.split(order, starts[1:])
    return [table.reshape(-1, width) for table, width in zip(tables, counts, strict=True)]
