"""Sparse Gaussian elimination in a few parallel rounds of torch operations.

Each round removes a set of low-degree nodes with no edge among them, so its pivots are independent
and both substitutions are one sparse product. A tree is gone in O(log n) rounds. I - gamma P is
diagonally dominant, and so is each Schur complement, so any pivot order is stable.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from symtorch.graph.successor.solvers.matrix import Entries, csr
from symtorch.graph.successor.solvers.remainder import MAX_DENSE, System, remainder_solver

ALWAYS_DENSE = 128  # below this many nodes, a round costs more than it saves
DENSE_FILL = 1 / 16  # from this share of non-zeros, dense kernels win
MIN_PROGRESS = 1 / 16  # a round must remove this share of the nodes
MAX_GROWTH = 2.0  # and fill-in may at most multiply a large system's entries by this

Bands = list[tuple[slice, Tensor]]


class Elimination:
    """A factorisation of I - gamma P.

    Attributes:
        order: (n,) the node that each row of ``solve_``'s argument stands for.
    """

    def __init__(self, walk: Entries, size: int, gamma: float) -> None:
        """Factorise, given P's coalesced entries."""
        nodes = torch.arange(size, device=walk.row.device)
        system, rounds = System.discounted(walk, size, gamma), list[_Round]()
        max_entries = MAX_GROWTH * len(walk.value)
        while (chosen := _next_pivots(system, max_entries)) is not None:
            eliminated, system, nodes = _eliminate(system, chosen, nodes)
            rounds.append(eliminated)
        self.order = torch.cat([*(each.nodes for each in rounds), nodes])
        self._remainder = remainder_solver(system)
        self._pivots = torch.cat([*(each.pivots for each in rounds), walk.value[:0]])[:, None]
        self._bounds = [0, *accumulate(len(each.nodes) for each in rounds), size]
        self._factors: list[Entries] = []
        if rounds:
            place = torch.empty_like(self.order)
            place[self.order] = torch.arange(size, device=place.device)
            lower = Entries.join([each.lower for each in rounds]).renumber(place)
            upper = Entries.join([each.upper for each in rounds]).renumber(place)
            self._factors = [lower.coalesce(size), upper.coalesce(size)]

    def __getstate__(self) -> dict[str, object]:
        """torch cannot deep-copy CSR tensors, so a copy cuts its own bands."""
        return {name: value for name, value in vars(self).items() if name != "_bands"}

    def solve_(self, x: Tensor, transposed: bool = False) -> Tensor:
        """Overwrite a contiguous (n, k) right-hand side, with rows in ``order``, by the solution.

        The factors are (I - L) D (I - U), where D holds the pivots and the remainder.
        """
        done = len(self._pivots)
        if not done:
            return x.copy_(self._remainder.solve(x, transposed))
        lower, upper = self._transposed_bands() if transposed else self._bands
        for rows, band in lower:
            x[rows].addmm_(band, x)
        x[:done] /= self._pivots
        x[done:] = self._remainder.solve(x[done:], transposed)
        for rows, band in reversed(upper):
            x[rows].addmm_(band, x)
        return x

    def numel(self) -> int:
        """How many floating-point numbers the factors hold."""
        sparse = sum(len(factor.value) for factor in self._factors)
        return sparse + len(self._pivots) + self._remainder.numel()

    @cached_property
    def _bands(self) -> list[Bands]:
        return [self._cut(factor) for factor in self._factors]

    def _transposed_bands(self) -> list[Bands]:
        size = len(self.order)
        return [self._cut(factor.transpose().coalesce(size)) for factor in self._factors[::-1]]

    def _cut(self, factor: Entries) -> Bands:
        """One band of rows for each round. No band reads the rows that it writes."""
        size = len(self.order)
        pointers = factor.csr(size, size).crow_indices()
        bands = []
        for start, end in pairwise(self._bounds):
            low, high = int(pointers[start]), int(pointers[end])
            if high > low:
                columns, values = factor.column[low:high], factor.value[low:high]
                band = csr(pointers[start : end + 1] - low, columns, values, size)
                bands.append((slice(start, end), band))
        return bands


@dataclass(frozen=True)
class _Round:
    """The nodes that one round removed, and their parts of the factors, in the caller's numbers."""

    nodes: Tensor
    pivots: Tensor
    lower: Entries
    upper: Entries


def _next_pivots(system: System, max_entries: float) -> Tensor | None:
    """A mask of the nodes to remove next, or None when another round would not pay."""
    size, entries = system.size, len(system.edges.value)
    filled = size <= MAX_DENSE and entries >= DENSE_FILL * size**2
    if size <= ALWAYS_DENSE or filled or (size > MAX_DENSE and entries > max_entries):
        return None
    chosen = _independent_cheap_nodes(system)
    return chosen if chosen.sum() >= MIN_PROGRESS * size else None


def _independent_cheap_nodes(system: System) -> Tensor:
    """Two passes of Luby's algorithm over the cheaper half of the nodes, by Markowitz's count."""
    size, (row, column, _) = system.size, system.edges
    fill = torch.bincount(row, minlength=size) * torch.bincount(column, minlength=size)
    is_open = fill <= fill.median().clamp(min=4)
    # A scrambled tie-break: by node number, only one end of a path would win.
    scramble = torch.arange(size, device=row.device) * 2654435761 % 2**32
    rank = fill.clamp(max=2**30) * 2**32 + scramble
    chosen = torch.zeros_like(is_open)
    for _ in range(2):
        row, column = _between(is_open, row, column)
        wins = is_open.index_fill(0, torch.where(rank[row] > rank[column], row, column), False)
        chosen |= wins
        is_open &= ~wins
        is_open[column[wins[row]]] = False
        is_open[row[wins[column]]] = False
    return chosen


def _between(mask: Tensor, row: Tensor, column: Tensor) -> tuple[Tensor, Tensor]:
    inside = (mask[row] & mask[column]).nonzero()[:, 0]
    return row[inside], column[inside]


def _eliminate(system: System, chosen: Tensor, nodes: Tensor) -> tuple[_Round, System, Tensor]:
    """Return the round's factors, the Schur complement and the nodes that are left."""
    diagonal, edges = system
    leaves, enters = chosen[edges.row], chosen[edges.column]
    out, into = edges.where(leaves), edges.where(enters)
    lower = into._replace(value=into.value / diagonal[into.column])
    upper = out._replace(value=out.value / diagonal[out.row])
    paths = _two_step_paths(lower, out, system.size)
    returns = paths.row == paths.column
    diagonal = diagonal.index_add(0, paths.row, paths.value * returns, alpha=-1)
    kept, gone, number = (~chosen).nonzero()[:, 0], chosen.nonzero()[:, 0], (~chosen).cumsum(0) - 1
    edges = Entries.join([edges.where(~(leaves | enters)), paths.where(~returns)])
    complement = System(diagonal[kept], edges.renumber(number).coalesce(len(kept)))
    done = _Round(nodes[gone], diagonal[gone], lower.renumber(nodes), upper.renumber(nodes))
    return done, complement, nodes[kept]


def _two_step_paths(first: Entries, second: Entries, size: int) -> Entries:
    """The terms of the product ``first @ second``, not added up; ``second`` is sorted by row."""
    degree = torch.bincount(second.row, minlength=size)
    fan = degree[first.column]
    step_one = torch.repeat_interleave(fan)
    shift = degree.cumsum(0)[first.column] - fan.cumsum(0)
    step_two = torch.arange(len(step_one), device=fan.device) + shift[step_one]
    value = first.value[step_one] * second.value[step_two]
    return Entries(first.row[step_one], second.column[step_two], value)
