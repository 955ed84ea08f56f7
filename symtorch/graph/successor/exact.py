"""The exact successor representation, split by symmetry."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from symtorch.graph.adjacency import (
    Ids,
    as_tensor,
    hold_dead_ends,
    random_walk,
    sources,
    sparse,
    with_values,
)
from symtorch.graph.structure.hashing import first_members, in_order_of_appearance
from symtorch.graph.structure.refinement import labelled, links, refine
from symtorch.graph.successor.blocks import SharedBlocks
from symtorch.graph.successor.operator import SuccessorRepresentation
from symtorch.graph.successor.solvers import Elimination, Entries
from symtorch.graph.successor.solvers.matrix import csr, empty_rows, take_rows


class ExactSR(SuccessorRepresentation):
    """(I - gamma P)^-1, as one system on a quotient and one small system for each kind of motif.

    A reward is its mean on each cell of an equitable partition, plus a rest that sums to zero on
    every cell. The mean evolves on the quotient. No node outside a motif sees the rest::

        V = lift((I - gamma P_quotient)^-1 mean(r)) + (I - gamma P_motifs)^-1 (r - lift(mean(r)))

    Colour refinement gives such a partition, so no automorphism is searched for.
    """

    def __init__(
        self, weights: csr_array, gamma: float, dtype: torch.dtype, device: torch.device
    ) -> None:
        """Factorise the walk that follows the (n, n) ``weights``."""
        super().__init__(weights.shape[0], gamma, dtype, device)
        weights = hold_dead_ends(weights)
        cell = in_order_of_appearance(refine(*labelled(weights)))  # keeps memory access in order
        first = first_members(cell)
        # One member's total serves its whole cell, so that rounding cannot tell members apart.
        total = weights.sum(axis=1)[first][cell]
        walk = with_values(weights, weights.data / total[sources(weights)])
        quotient = random_walk(_quotient(weights, cell, first))
        self._quotient = Elimination(Entries.of(quotient, dtype, device), len(first), gamma)
        self._motifs = SharedBlocks(_within_motifs(walk, cell), gamma, dtype, device)
        self._cell = self._quotient.order.argsort()[as_tensor(cell, device)]
        self._members = self._cell.argsort(stable=True).int()
        self._size = torch.bincount(self._cell)

    def numel(self) -> int:
        """The factors of the quotient and of each distinct block."""
        return self._quotient.numel() + self._motifs.numel()

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """The class's formula, in place on one (n, k) and one (cells, k) buffer."""
        size = self._size.to(x.dtype)[:, None]
        mean = empty_rows(len(size), x).addmm_(self._summing(), x, beta=0).div_(size)
        result = take_rows(mean, self._cell)
        self._motifs.solve_(torch.sub(x, result, out=result), transposed)
        if transposed:
            self._quotient.solve_(mean.mul_(size), transposed).div_(size)
        else:
            self._quotient.solve_(mean)
        return result.addmm_(self._lifting(), mean)

    def _summing(self) -> Tensor:
        pointers = torch.nn.functional.pad(self._size.cumsum(0), (1, 0))
        ones = torch.ones(self.num_nodes, dtype=self.dtype, device=self.device)
        return csr(pointers, self._members, ones, self.num_nodes)

    def _lifting(self) -> Tensor:
        pointers = torch.arange(self.num_nodes + 1, device=self.device)
        ones = torch.ones(self.num_nodes, dtype=self.dtype, device=self.device)
        return csr(pointers, self._cell, ones, len(self._size))


def _quotient(weights: csr_array, cell: Ids, first: Ids) -> csr_array:
    """Weights add up before they are scaled: a million times 1e-6 misses 1 by far more."""
    rows = weights[first]
    return sparse(rows.data, sources(rows), cell[rows.indices], len(first))


def _within_motifs(walk: csr_array, cell: Ids) -> csr_array:
    """The sparsest matrix that acts as ``walk`` does on vectors that sum to zero on every cell."""
    linked = links(walk, cell)
    dropped = walk - linked
    source, target = sources(dropped), dropped.indices
    # Where a cell is a clique of probability p, the other members sum to minus a node's own entry.
    in_clique = (cell[source] == cell[target]) & (source != target)
    clique = np.zeros(len(cell))
    clique[source[in_clique]] = dropped.data[in_clique]
    return linked + diags_array((walk.diagonal() - clique) * (np.bincount(cell)[cell] > 1))
