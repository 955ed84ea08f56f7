"""The equations that every solver here works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from symtorch.graph.adjacency import Ids
from symtorch.graph.structure.hashing import mix
from symtorch.jit import jit

Floats = NDArray[np.floating]


class Rows(NamedTuple):
    """A sparse matrix by rows. Columns are unsigned, which spares compiled loops a sign check."""

    start: Ids
    column: Ids
    value: Floats


@dataclass(frozen=True)
class System:
    """The equations ``leak[i] x[i] + sum over j of weight[i, j] (x[i] - x[j]) = b[i]``.

    The diagonal is never stored, only its excess over the rest of the row. Elimination then adds
    positive numbers and subtracts nothing (Grassmann, Taksar and Heyman), so that even the
    tiniest entry of x keeps its digits, however near to singular the system is.

    Attributes:
        source, target, weight: (edges,) int32, int32 and positive; no loops, but repeats add.
        leak: (size,) not negative.
        nodes: (size,) the row of the caller's right-hand side that each unknown stands for.
    """

    source: Ids
    target: Ids
    weight: Floats
    leak: Floats
    nodes: Ids

    @classmethod
    def of(cls, source: Ids, target: Ids, weight: Floats, leak: Floats) -> Self:
        """From any edges. Loops cancel in the equations, and are dropped."""
        if not (kept := (source != target) & (weight > 0)).all():
            source, target, weight = source[kept], target[kept], weight[kept]
        nodes = np.arange(len(leak), dtype=np.uint32)
        return cls(source.astype(np.int32), target.astype(np.int32), weight, leak, nodes)

    @property
    def size(self) -> int:
        """The number of unknowns."""
        return len(self.leak)

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether every edge has a way back of the same weight, which halves work and storage."""
        return not _asymmetry(self.source, self.target, self.weight.view(np.uint64))

    @cached_property
    def outgoing(self) -> Rows:
        """Each node's edges."""
        return rows_of(self.source, self.target, self.weight, self.size)

    @cached_property
    def neighbours(self) -> Rows:
        """Each node's edges, in either direction."""
        if self.is_symmetric:
            return self.outgoing
        one, other = np.append(self.source, self.target), np.append(self.target, self.source)
        return rows_of(one, other, np.tile(self.weight, 2), self.size)

    def part(self, nodes: Ids) -> System:
        """These unknowns, in this order, with the edges among them and their present leaks."""
        place = np.full(self.size, -1, np.int32)
        place[nodes] = np.arange(len(nodes))
        source, target, weight = _renumbered(self.source, self.target, self.weight, place)
        return System(source, target, weight, self.leak[nodes], self.nodes[nodes])

    def with_edges(self, source: Ids, target: Ids, weight: Floats) -> System:
        """This system with further edges."""
        ends = np.append(self.source, source), np.append(self.target, target)
        return replace(
            System.of(*ends, np.append(self.weight, weight), self.leak), nodes=self.nodes
        )

    def triangles(self, count: int) -> tuple[Rows, Rows]:
        """For the first `count` nodes, the edges from later nodes, and those to later nodes."""
        upper = rows_of(self.source, self.target, self.weight, count, True)
        if self.is_symmetric:
            return upper, upper
        return rows_of(self.target, self.source, self.weight, count, True), upper


def rows_of(row: Ids, column: Ids, value: Floats, count: int, upper: bool = False) -> Rows:
    """The first `count` rows of a list of entries, or only what lies above the diagonal there."""
    return Rows(*_sorted_by_row(row, column, value, count, upper))


@jit
def _sorted_by_row(
    row: Ids, column: Ids, value: Floats, count: int, upper: bool
) -> tuple[Ids, Ids, Floats]:
    start = np.zeros(count + 2, np.int64)
    for entry in range(len(row)):
        if row[entry] < count and (row[entry] < column[entry] or not upper):
            start[row[entry] + 2] += 1
    for at in range(2, count + 2):
        start[at] += start[at - 1]
    columns, values = np.empty(start[-1], np.uint32), np.empty(start[-1])
    for entry in range(len(row)):
        if row[entry] < count and (row[entry] < column[entry] or not upper):
            at = start[row[entry] + 1]
            columns[at], values[at], start[row[entry] + 1] = column[entry], value[entry], at + 1
    return start[:-1], columns, values


@jit
def _renumbered(source: Ids, target: Ids, weight: Floats, place: Ids) -> tuple[Ids, Ids, Floats]:
    sources, targets, weights = np.empty_like(source), np.empty_like(target), np.empty_like(weight)
    kept = 0
    for edge in range(len(source)):
        sources[kept], targets[kept] = place[source[edge]], place[target[edge]]
        weights[kept] = weight[edge]
        kept += (sources[kept] | targets[kept]) >= 0
    return sources[:kept], targets[:kept], weights[:kept]


@jit
def _asymmetry(source: Ids, target: Ids, weight: Ids) -> np.uint64:
    """The fingerprint of the edges, less that of their reverses."""
    total, half = np.uint64(0), np.uint64(32)
    for edge in range(len(source)):
        one, other, label = np.uint64(source[edge]), np.uint64(target[edge]), mix(weight[edge])
        total += mix(label + (one << half | other)) - mix(label + (other << half | one))
    return total
