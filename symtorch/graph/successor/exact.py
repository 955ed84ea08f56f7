"""The exact successor representation."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from symtorch.graph.adjacency import checked_num_nodes
from symtorch.graph.inputs import Numbers, as_graph, as_numbers
from symtorch.graph.successor import spectrum
from symtorch.graph.successor.inverse import Factorised, Revised
from symtorch.graph.successor.operator import SuccessorRepresentation
from symtorch.graph.successor.walk import Walk

SHIFTED_GAMMA = 1 - 1e-7


class ExactSR(SuccessorRepresentation):
    """(I - gamma P)^-1, with a small relative error in every entry, however tiny."""

    def __init__(
        self, walk: Walk, dtype: torch.dtype, inverse: Factorised | Revised | None = None
    ) -> None:
        """Factorise the walk, unless its `inverse` is at hand."""
        super().__init__(walk, dtype)
        self._inverse = inverse or Factorised(walk, dtype)

    def numel(self) -> int:
        """The factors, with those that copies of a room share counted once."""
        return self._inverse.numel()

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """Substitute forwards and backwards."""
        return self._inverse.multiply(x, transposed)

    def with_edges(self, edge_index: Numbers, edge_weight: Numbers = 1.0) -> ExactSR:
        """The SR after a few edges change, from this one's factors. This one stays as it is.

        It builds afresh once the edges of more than 64 nodes differ, in float32, at a gamma above
        0.99998, or where the SR is solved by iteration.

        Args:
            edge_index: (2, changes), old edges or new, with an undirected one listed both ways.
                They follow the graph's other edges in the new SR's order of edges.
            edge_weight: Their new weights, (changes,) or one for all. 0 removes an edge.
        """
        graph, changed = self.walk.graph, as_numbers(edge_index, "edge_index").to(self.device)
        checked_num_nodes(changed, self.num_nodes)
        weight = as_numbers(edge_weight, "edge_weight")
        weight = weight if weight.ndim else weight.expand(changed.shape[1])
        changes = as_graph(changed, self.num_nodes, weight)
        walk = replace(self.walk, graph=graph.with_edges(changes))
        walk.check_that_it_ends()
        return ExactSR(walk, self.dtype, self._inverse.revised(walk, changed[0].cpu().numpy()))

    def _eigenpairs(self, k: int) -> spectrum.Pairs:
        """An undirected walk is similar to a symmetric matrix, and has a quicker way.

        A terminal node only adds the eigenvalue 1.
        """
        if self.dtype != torch.float64:
            return ExactSR(self.walk, torch.float64)._eigenpairs(k)
        walk, (system, scale) = self.walk, self.walk.system()
        live = np.flatnonzero(walk.discount)
        if len(live) < k or not system.part(live).is_symmetric:
            return super()._eigenpairs(k)
        spread = self._spreading()
        root = np.sqrt(scale[live])[:, None]

        def lifted(x: np.ndarray) -> np.ndarray:
            padded = np.zeros((self.num_nodes, x.shape[1]))
            padded[live] = x / root
            return padded

        def product(x: np.ndarray) -> np.ndarray:
            return root * spread(lifted(x))[live]

        _, vectors = spectrum.leading(product, len(live), k, symmetric=True)
        values = np.einsum("nk,nk->k", vectors, root * self._times_array(lifted(vectors))[live])
        if len(live) < self.num_nodes and np.sort(values)[-k] < 1:
            return super()._eigenpairs(k)
        return values, lifted(vectors)

    def _spreading(self) -> spectrum.Product:
        """A matrix with the same eigenvectors, in the same order, on which ARPACK is quickest.

        A discount scaled to near 1 spreads the leading eigenvalues furthest apart, as shift and
        invert does. But where a solve must iterate, the walk's own matrix is cheaper by far.
        """
        walk = self.walk
        if isinstance(self._inverse, Factorised) and self._inverse.solver.remainder:
            step = walk.matrix() / walk.discount.max()
            return lambda x: x + step @ x
        gamma = torch.tensor(walk.discount * np.maximum(1, SHIFTED_GAMMA / walk.discount.max()))
        return ExactSR(replace(walk, gamma=gamma.to(self.device)), torch.float64)._times_array
