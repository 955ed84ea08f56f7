"""Colour refinement, and the edges that still matter once the colours are known.

A *labelled graph* is a loop-free matrix of fingerprints with a symmetric pattern. Entry (u, v)
stands for the weights of u -> v and v -> u together, and loops become node colours, so the
algorithms that follow need no cases for direction, weight or loops.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from symtorch.graph.adjacency import Ids, sources, with_values
from symtorch.graph.structure.hashing import Hashes, bits, classes, fingerprint, grouped, sum_by
from symtorch.jit import jit


def labelled(weights: csr_array) -> tuple[csr_array, Hashes]:
    """The labelled graph of a weight matrix, and each node's loop as a colour."""
    is_edge = sources(weights) != weights.indices
    forward = with_values(weights, fingerprint(weights.data) * is_edge)
    graph = forward + with_values(forward, fingerprint(forward.data)).T
    graph.data = fingerprint(graph.data)
    return graph, fingerprint(weights.diagonal())


def refine(graph: csr_array, colour: NDArray) -> Ids:
    """The coarsest equitable partition of a labelled graph that respects ``colour``.

    Nodes share a cell when, label by label, they have equally many neighbours in every cell.
    Takes O(m log n) steps and returns (n,) cell numbers.
    """
    cell = classes(fingerprint(colour, sum_by(sources(graph), graph.data, len(colour))))
    cell = np.argsort(np.argsort(-np.bincount(cell)))[cell]  # the largest first
    order = grouped(cell).astype(np.int32)
    bounds = np.zeros((len(cell), 3), np.int32)
    sizes = np.bincount(cell)
    end = sizes.cumsum()
    bounds[: len(sizes)] = np.stack([end - sizes, end, end], axis=1)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    cell = cell.astype(np.int32)
    _refine(*pattern(graph), graph.data, cell, order, place, bounds, len(sizes))
    return cell


def links(matrix: csr_array, cell: Ids) -> csr_array:
    """Drop the loops, and each bundle of edges that is complete with one value between two cells.

    Any permutation within cells preserves such a bundle, and it sends a vector that sums to zero
    on a cell to zero. ``cell`` must be equitable, which leaves no link at a node alone in its cell.
    """
    cell = cell.astype(np.int32, copy=False)
    is_link = _is_link(*pattern(matrix), bits(matrix.data), cell, np.bincount(cell))
    return with_values(matrix, matrix.data * is_link)


def pattern(matrix: csr_array) -> tuple[Ids, Ids]:
    """Row pointers and columns in one fixed type, so that each kernel compiles once."""
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


# A cell is the slice order[START:END]; the nodes that the current splitter touches sit from MARK.
START, MARK, END = 0, 1, 2


@jit
def _refine(
    indptr: Ids,
    indices: Ids,
    label: Hashes,
    cell: Ids,
    order: Ids,
    place: Ids,
    bounds: Ids,
    count: int,
) -> None:
    """Hopcroft's algorithm: of a split cell, all parts but the largest become splitters.

    The first cells are a split of the whole graph by degree, so cell 0 is not one either.
    """
    signature = np.zeros(len(cell), np.uint64)
    touched = np.empty(len(cell), np.int32)
    touched_cells = np.empty(len(cell), np.int32)
    stack, top = np.arange(1, len(cell) + 1), count - 1
    while top:
        top -= 1
        splitter, before = stack[top], count
        num_touched = num_cells = 0
        for slot in range(bounds[splitter, START], bounds[splitter, END]):
            for edge in range(indptr[order[slot]], indptr[order[slot] + 1]):
                node = indices[edge]
                if bounds[cell[node], END] - bounds[cell[node], START] > 1:
                    if signature[node] == 0:
                        touched[num_touched] = node
                        num_touched += 1
                    signature[node] += label[edge]
        for node in touched[:num_touched]:
            own = cell[node]
            if bounds[own, MARK] == bounds[own, END]:
                touched_cells[num_cells] = own
                num_cells += 1
            bounds[own, MARK] -= 1
            displaced = order[bounds[own, MARK]]
            order[place[node]], place[displaced] = displaced, place[node]
            order[bounds[own, MARK]], place[node] = node, bounds[own, MARK]
        for own in touched_cells[:num_cells]:
            _sort_marked(order, place, signature, bounds[own, MARK], bounds[own, END])
            count = _split(own, signature, cell, order, bounds, count)
        for node in touched[:num_touched]:
            signature[node] = 0
        for part in range(before, count):
            stack[top] = part
            top += 1


@jit
def _sort_marked(order: Ids, place: Ids, signature: Hashes, mark: int, end: int) -> None:
    """Bring equal signatures together in order[mark:end]. Most often they already are."""
    for slot in range(mark + 1, end):
        if signature[order[slot]] != signature[order[mark]]:
            nodes = order[mark:end].copy()
            ranks = np.argsort(signature[nodes], kind="mergesort")
            for offset in range(end - mark):
                order[mark + offset] = nodes[ranks[offset]]
                place[order[mark + offset]] = mark + offset
            return


@jit
def _split(own: int, signature: Hashes, cell: Ids, order: Ids, bounds: Ids, count: int) -> int:
    """Cut a cell where the signature changes, and return the new number of cells."""
    start, mark, end = bounds[own, START], bounds[own, MARK], bounds[own, END]
    largest_start, largest_end = start, mark  # the untouched nodes, which may be none
    while mark < end:
        low = mark
        while mark < end and signature[order[mark]] == signature[order[low]]:
            mark += 1
        high = mark
        if high - low > largest_end - largest_start:
            low, high, largest_start, largest_end = largest_start, largest_end, low, high
        if high > low:
            bounds[count, START], bounds[count, MARK], bounds[count, END] = low, high, high
            for slot in range(low, high):
                cell[order[slot]] = count
            count += 1
    bounds[own, START], bounds[own, END] = largest_start, largest_end
    bounds[own, MARK] = largest_end
    return count


@jit
def _is_link(indptr: Ids, indices: Ids, value: Hashes, cell: Ids, size: Ids) -> NDArray[np.bool_]:
    is_link = np.zeros(len(indices), np.bool_)
    first_value = np.zeros(len(size), np.uint64)
    alike = np.zeros(len(size), np.int32)
    for node in range(len(cell)):
        if size[cell[node]] == 1:
            continue
        for edge in range(indptr[node], indptr[node + 1]):
            other = cell[indices[edge]]
            if indices[edge] != node:
                if alike[other] == 0:
                    first_value[other] = value[edge]
                alike[other] += value[edge] == first_value[other]
        for edge in range(indptr[node], indptr[node + 1]):
            other = cell[indices[edge]]
            complete = size[other] - (other == cell[node])
            is_link[edge] = indices[edge] != node and alike[other] < complete
        for edge in range(indptr[node], indptr[node + 1]):
            alike[cell[indices[edge]]] = 0
    return is_link
