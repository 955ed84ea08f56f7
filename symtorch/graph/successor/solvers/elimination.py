"""Sparse Gaussian elimination without subtraction.

It is left-looking and supernodal: consecutive rows with one pattern update a later row together,
by loops over contiguous memory. The system is diagonally dominant, so any order is stable.
"""

import numpy as np

from symtorch.graph.adjacency import Ids
from symtorch.graph.successor.solvers.factor import Factor, matrix_of
from symtorch.graph.successor.solvers.pattern import filled_pattern
from symtorch.graph.successor.solvers.system import Floats, Rows, System
from symtorch.jit import jit

MAX_SUPERNODE = 64  # rows; so many stay in the cache while they are read again and again


def eliminate(system: System, pivots: Ids) -> tuple[Factor, System]:
    """The factor of these unknowns, and the system of the others, which keep their order."""
    count, is_kept = len(pivots), np.ones(system.size, bool)
    is_kept[pivots] = False
    order = np.concatenate([pivots, np.flatnonzero(is_kept)])
    order, start, column = filled_pattern(*system.neighbours[:2], order, count)
    system = system.part(order)
    given_lower, given_upper = system.triangles(count)
    lower = upper = Rows(start, column, np.zeros(len(column)))
    if not system.is_symmetric:
        lower = upper._replace(value=np.zeros(len(column)))
    inverse = _factorise(given_lower, given_upper, lower, upper, system.leak, lower is upper)
    if lower is not upper:
        lower, upper = _without_zeros(lower), _without_zeros(upper)
    factor = normalised(system, lower, upper, inverse)
    return factor, _complement(system, factor)


def normalised(system: System, lower: Rows, upper: Rows, inverse: Floats) -> Factor:
    """The factor whose rows, before each is scaled by its inverse pivot, are these."""
    if not np.isfinite(inverse).all():
        raise ValueError("some walk takes more steps to end than a float64 can count")
    for rows in [upper] if lower is upper else [lower, upper]:
        _scale_rows(rows.start, rows.value, inverse)
    return Factor(system.nodes[None], lower, upper, inverse)


@jit(error_model="numpy", forceinline=True, _nrt=False)
def take_pivot(row: int, lower: Rows, upper: Rows, leak: Floats, inverse: Floats) -> None:
    """A pivot is all that leaves a node. Whoever leads there inherits a share of its leak."""
    pivot = leak[row]
    for entry in range(upper.start[row], upper.start[row + 1]):
        pivot += upper.value[entry]
    inverse[row], share = 1 / pivot, leak[row] / pivot
    for entry in range(lower.start[row], lower.start[row + 1]):
        leak[lower.column[entry]] += share * lower.value[entry]


@jit
def _scale_rows(start: Ids, value: Floats, scale: Floats) -> None:
    for row in range(len(scale)):
        for entry in range(start[row], start[row + 1]):
            value[entry] *= scale[row]


def _without_zeros(rows: Rows) -> Rows:
    """The pattern ignores direction, so one-way edges leave much of it empty."""
    kept = np.flatnonzero(rows.value)
    return Rows(kept.searchsorted(rows.start), rows.column[kept], rows.value[kept])


def _complement(system: System, factor: Factor) -> System:
    """The other unknowns, with an edge for the ways between them through eliminated ones."""
    count = len(factor.inverse)
    rest = system.part(np.arange(count, system.size))
    if not rest.size:
        return rest
    into, out = (matrix_of(x, count, system.size)[:, count:] for x in (factor.lower, factor.upper))
    ways = into.T @ out.multiply(1 / factor.inverse[:, None])
    if system.is_symmetric:
        ways = ways.maximum(ways.T)  # they differ by rounding
    ways = ways.tocoo()
    return rest.with_edges(ways.row, ways.col, ways.data)


@jit(error_model="numpy")
def _factorise(
    given_lower: Rows, given_upper: Rows, lower: Rows, upper: Rows, leak: Floats, symmetric: bool
) -> Floats:
    """Fill in `lower` and `upper`, pass the leaks on, and return the inverse pivots.

    The rows of a supernode end alike, so an entry is found by its distance from its row's end.
    """
    start, column, count = upper.start, upper.column, len(upper.start) - 1
    head = _supernodes(start, column)
    inverse, scratch, from_end = np.empty(count), np.zeros(len(leak)), np.empty(len(leak), np.int32)
    # Each finished supernode, under its last row, waits in the list of the next that it updates.
    waiting, behind = np.full(count, -1, np.int32), np.empty(count, np.int32)
    unused = np.empty(count, np.int64)  # how many of its columns are still to be updated
    for last in range(count):
        low = np.int64(head[last])
        if last + 1 < count and head[last + 1] == low:
            continue
        for entry in range(start[low], start[low + 1]):
            from_end[column[entry]] = start[low + 1] - entry
        _copy_in(given_upper, upper, low, last, from_end)
        if not symmetric:
            _copy_in(given_lower, lower, low, last, from_end)
        earlier, unused[last] = waiting[low], start[last + 1] - start[last]
        while earlier >= 0:
            rows, end = (np.int64(head[earlier]), earlier + 1), start[earlier + 1]
            while unused[earlier] and column[end - unused[earlier]] <= last:
                unused[earlier] -= 1
                _update(lower, upper, rows, unused[earlier], inverse, from_end, scratch)
                if not symmetric:
                    _update(upper, lower, rows, unused[earlier], inverse, from_end, scratch)
            finished, earlier = earlier, behind[earlier]
            _wait(finished, upper, head, unused, waiting, behind)
        for row in range(low, last + 1):
            _add_tails(upper.value[start[row] : start[row + 1]], lower, upper, (low, row), inverse)
            if not symmetric:
                own = lower.value[start[row] : start[row + 1]]
                _add_tails(own, upper, lower, (low, row), inverse)
            take_pivot(row, lower, upper, leak, inverse)
        _wait(last, upper, head, unused, waiting, behind)
    return inverse


@jit
def _supernodes(start: Ids, column: Ids) -> Ids:
    """The first row of each row's supernode."""
    head = np.zeros(len(start) - 1, np.int32)
    for row in range(1, len(head)):
        one_shorter = start[row] - start[row - 1] == start[row + 1] - start[row] + 1
        joins = one_shorter and column[start[row - 1]] == row
        head[row] = head[row - 1] if joins and row - head[row - 1] < MAX_SUPERNODE else row
    return head


@jit(forceinline=True, _nrt=False)
def _wait(last: int, upper: Rows, head: Ids, unused: Ids, waiting: Ids, behind: Ids) -> None:
    if unused[last]:
        row = upper.column[upper.start[last + 1] - unused[last]]
        if row < len(head):
            behind[last], waiting[head[row]] = waiting[head[row]], last


@jit(forceinline=True, _nrt=False)
def _copy_in(given: Rows, factor: Rows, low: int, last: int, from_end: Ids) -> None:
    for row in range(low, last + 1):
        for edge in range(given.start[row], given.start[row + 1]):
            factor.value[factor.start[row + 1] - from_end[given.column[edge]]] += given.value[edge]


@jit(forceinline=True, _nrt=False)
def _update(
    into: Rows,
    out: Rows,
    rows: tuple[int, int],
    length: int,
    inverse: Floats,
    from_end: Ids,
    scratch: Floats,
) -> None:
    """Add the ways through a supernode to the row that comes `length` columns before its end."""
    tail = out.column[out.start[rows[1]] - length - 1 : out.start[rows[1]]]
    _add_tails(scratch[:length], into, out, rows, inverse)
    end = out.start[tail[0] + 1]
    for at in range(length):
        out.value[np.uint64(end - from_end[tail[at + 1]])] += scratch[at]
        scratch[at] = 0


@jit(fastmath={"contract"}, forceinline=True, _nrt=False)
def _add_tails(
    total: Floats, into: Rows, out: Rows, rows: tuple[int, int], inverse: Floats
) -> None:
    """Add the ends of some rows of `out`, each times the entry of `into` just before that end."""
    length, (row, stop) = len(total), rows
    while row + 4 <= stop:  # four at a time, to read and write `total` less often
        a, first = _tail(into, out, row, length, inverse)
        b, second = _tail(into, out, row + 1, length, inverse)
        c, third = _tail(into, out, row + 2, length, inverse)
        d, fourth = _tail(into, out, row + 3, length, inverse)
        for at in range(length):
            total[at] = total[at] + a * first[at] + b * second[at] + c * third[at] + d * fourth[at]
        row += 4
    for single in range(row, stop):
        a, first = _tail(into, out, single, length, inverse)
        for at in range(length):
            total[at] += a * first[at]


@jit(inline="always")
def _tail(into: Rows, out: Rows, row: int, length: int, inverse: Floats) -> tuple[float, Floats]:
    end = out.start[row + 1]
    return into.value[end - length - 1] * inverse[row], out.value[end - length : end]
