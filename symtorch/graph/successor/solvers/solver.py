"""The stages of solving a system, in order."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import coo_array
from torch import Tensor

from symtorch.graph.successor.solvers.elimination import eliminate
from symtorch.graph.successor.solvers.iteration import Iterative
from symtorch.graph.successor.solvers.ordering import minimum_degree
from symtorch.graph.successor.solvers.peeling import peel
from symtorch.graph.successor.solvers.rooms import share_rooms
from symtorch.graph.successor.solvers.system import Floats, System

# Past both numbers of multiplications, iterating is cheaper than eliminating everything.
MAX_WORK = 3e9
MAX_WORK_PER_EDGE = 5e4


class Solver:
    """A factorised system: first what causes no fill, then repeated rooms, then all the rest.

    Attributes:
        is_symmetric: Whether `transposed` makes no difference.
        remainder: What was too costly to eliminate, which only a large network leaves.
    """

    def __init__(self, system: System, dtype: torch.dtype) -> None:
        """Factorise in float64, and keep the factors in `dtype`."""
        self._size, self.is_symmetric = system.size, system.is_symmetric
        self._factors, system = peel(system)
        shared, system = share_rooms(system)
        self._factors += shared
        if system.size:
            budget = max(MAX_WORK, MAX_WORK_PER_EDGE * len(system.weight))
            if len(order := minimum_degree(system, system.size, budget)):
                factor, system = eliminate(system, order)
                self._factors.append(factor)
        self.remainder = Iterative(system) if system.size else None
        if dtype == torch.float32:
            self._factors = [factor.in_float32() for factor in self._factors]

    def numel(self) -> int:
        """How many floating-point numbers are stored."""
        return sum(each.numel() for each in [*self._factors, self.remainder] if each)

    def solve_(self, x: Tensor, transposed: bool = False) -> Tensor:
        """Overwrite a contiguous (n, k) right-hand side by the solution."""
        return self.backward_(self.forward_(x, transposed), transposed)

    def forward_(self, x: Tensor, transposed: bool) -> Tensor:
        """The first half of `solve_`. It leaves most of a sparse right-hand side zero."""
        for factor in self._factors:
            factor.forward_(x, transposed)
        return x

    def backward_(self, x: Tensor, transposed: bool) -> Tensor:
        """The second half, which begins by dividing by the pivots."""
        if self.remainder:
            self.remainder.solve_(x, transposed)
        for factor in reversed(self._factors):
            factor.backward_(x, transposed)
        return x

    def forward_sparse(self, x: coo_array, transposed: bool) -> coo_array:
        """`forward_` for a right-hand side of few entries, with work only where they reach."""
        probe = torch.zeros(self._size, 1, dtype=torch.float64)
        probe[x.row] = 1e100  # it reaches the same rows, and is the last to underflow
        reached = np.flatnonzero(self.forward_(probe, transposed).numpy())
        place = np.full(self._size, len(reached), np.uint32)  # all others share one row of zeros
        place[reached] = np.arange(len(reached))
        compact = np.zeros((len(reached) + 1, x.shape[1]))
        compact[place[x.row], x.col] = x.data
        for factor in self._factors:
            renumbered = replace(factor, nodes=place[factor.nodes])
            renumbered.forward_(torch.from_numpy(compact), transposed)
        row, column = compact[:-1].nonzero()
        return coo_array((compact[row, column], (reached[row], column)), x.shape)

    @cached_property
    def inverse_pivots(self) -> Floats:
        """(n,), and 0 in the remainder."""
        inverse = np.zeros(self._size)
        for factor in self._factors:
            inverse[factor.nodes[:, : len(factor.inverse)]] = factor.inverse
        return inverse
