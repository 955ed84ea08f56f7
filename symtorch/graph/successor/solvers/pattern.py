"""Where elimination will put entries, worked out before any number is."""

import numpy as np

from symtorch.graph.adjacency import Ids
from symtorch.jit import jit


@jit
def filled_pattern(first: Ids, neighbour: Ids, order: Ids, count: int) -> tuple[Ids, Ids, Ids]:
    """An equivalent order in which subtrees are contiguous, and the factor's pattern in it.

    The parent of a row is its first column. Column j is in the rows on the paths that lead up from
    j's earlier neighbours.
    """
    size = len(order)
    place, parent = np.empty(size, np.int32), np.full(size, size, np.int32)
    for at in range(size):
        place[order[at]] = at
    length, seen = np.zeros(size, np.int64), np.full(size, -1, np.int32)
    for later in range(size):
        for edge in range(first[order[later]], first[order[later] + 1]):
            row = place[neighbour[edge]]
            while row < min(later, count) and seen[row] != later:
                length[row] += 1
                seen[row], parent[row] = later, min(parent[row], later)
                row = parent[row]
    moved = _postorder(parent, count)
    start, sorted_order = np.zeros(count + 1, np.int64), np.empty_like(order)
    for row in range(size):
        sorted_order[moved[row]], seen[row] = order[row], -1
        if row < count:
            start[moved[row] + 1] = length[row]
    for row in range(count):
        start[row + 1] += start[row]
    column, end = np.empty(start[-1], np.uint32), length
    for row in range(count):
        end[row] = start[moved[row]]
    for later in range(size):
        for edge in range(first[sorted_order[later]], first[sorted_order[later] + 1]):
            row = place[neighbour[edge]]
            while row < count and moved[row] < later and seen[row] != later:
                column[end[row]], seen[row] = later, later
                end[row] += 1
                row = parent[row]
    return sorted_order, start, column


@jit
def _postorder(parent: Ids, count: int) -> Ids:
    """The new place of each of the first `count` rows, after its descendants; others stay."""
    span, moved = np.ones(count + 1, np.int32), np.empty_like(parent)
    for row in range(count):
        span[min(parent[row], count)] += span[row]
    free = np.full(count + 1, count, np.int32)  # the end of the room that is left under each row
    for row in range(len(parent) - 1, -1, -1):
        moved[row] = row
        if row < count:
            above = min(parent[row], count)
            moved[row] = free[row] = free[above] - 1
            free[above] -= span[row]
    return moved
