"""Eliminating the unknowns that cause no fill: trees, and whatever lies on no cycle."""

import numpy as np

from symtorch.graph.adjacency import Ids
from symtorch.graph.successor.solvers.elimination import normalised, take_pivot
from symtorch.graph.successor.solvers.factor import Factor
from symtorch.graph.successor.solvers.system import Floats, Rows, System, rows_of
from symtorch.jit import jit

MIN_LEAVES = 1 / 16  # of a symmetric system; fewer are as well left to the general elimination


def peel(system: System) -> tuple[list[Factor], System]:
    """The factor of all such unknowns, if it is worth having, and the system that is left."""
    incoming = outgoing = system.outgoing
    if not system.is_symmetric:
        incoming = rows_of(system.target, system.source, system.weight, system.size)
    order, count = _peeling_order(*incoming[:2], *outgoing[:2])
    if count <= MIN_LEAVES * system.size * system.is_symmetric:
        return [], system
    system = system.part(order)
    lower, upper = system.triangles(count)
    factor = normalised(system, lower, upper, _pivots(lower, upper, system.leak))
    return [factor], system.part(np.arange(count, system.size))


@jit
def _pivots(lower: Rows, upper: Rows, leak: Floats) -> Floats:
    inverse = np.empty(len(upper.start) - 1)
    for row in range(len(inverse)):
        take_pivot(row, lower, upper, leak, inverse)
    return inverse


# For each node, the number of its edges to nodes that are left, and the XOR of their other ends.
INS, OUTS, FROM, TO = 0, 1, 2, 3


@jit
def _peeling_order(in_start: Ids, origin: Ids, out_start: Ids, end: Ids) -> tuple[Ids, int]:
    """Take away nodes with no way in, no way out or one neighbour, for as long as there are any."""
    size = len(in_start) - 1
    left, taken = np.zeros((size, 4), np.int32), np.zeros(size, np.bool_)
    order, done, count = np.empty(size, np.int32), 0, 0
    for node in range(size):
        for edge in range(in_start[node], in_start[node + 1]):
            _count(left, node, INS, 1, origin[edge])
        for edge in range(out_start[node], out_start[node + 1]):
            _count(left, node, OUTS, 1, end[edge])
        count = _offer(node, left, taken, order, count)
    while done < count:
        node = order[done]
        done += 1
        for edge in range(in_start[node], in_start[node + 1]):
            _count(left, origin[edge], OUTS, -1, node)
            count = _offer(origin[edge], left, taken, order, count)
        for edge in range(out_start[node], out_start[node + 1]):
            _count(left, end[edge], INS, -1, node)
            count = _offer(end[edge], left, taken, order, count)
    for node in range(size):
        if not taken[node]:
            order[done] = node
            done += 1
    return order, count


@jit(forceinline=True, _nrt=False)
def _count(left: Ids, node: int, way: int, change: int, other: int) -> None:
    left[node, way] += change
    left[node, way + FROM] ^= other


@jit(forceinline=True, _nrt=False)
def _offer(node: int, left: Ids, taken: Ids, order: Ids, count: int) -> int:
    ins, outs = left[node, INS], left[node, OUTS]
    is_leaf = (ins == 1) & (outs == 1) & (left[node, FROM] == left[node, TO])
    if ((ins == 0) | (outs == 0) | is_leaf) & (not taken[node]):
        taken[node], order[count] = True, node
        count += 1
    return count
