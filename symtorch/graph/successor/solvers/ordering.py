"""An order of elimination that keeps the factors sparse.

This is the approximate minimum degree method of Amestoy, Davis and Duff. Eliminating a node joins
its neighbours in a clique, which is kept as a list of members under the eliminated node's number.
A node lists its cliques, and then its other neighbours. Nodes with equal lists merge into one.
"""

from typing import Any

import numpy as np

from symtorch.graph.adjacency import Ids
from symtorch.graph.structure.hashing import mix
from symtorch.graph.successor.solvers.system import System
from symtorch.jit import jit

FEW_NEIGHBOURS = 6  # up to here, eliminating a node adds hardly more edges than it removes

NODE = np.dtype(
    [
        ("begin", np.int64),  # where its list lies in the pool
        ("key", np.uint64),  # the fingerprint of that list
        ("length", np.int32),  # 0 for a clique that a larger one has swallowed
        ("cliques", np.int32),  # how many entries of the list are cliques
        ("weight", np.int32),  # how many nodes it stands for; 0 once merged or eliminated
        ("degree", np.int32),  # a bound on its neighbours' weight, or a clique's weight
        ("outside", np.int32),  # a clique's weight outside the newest clique
        ("seen", np.int32),  # the last pivot that met it
        ("next", np.int32),  # in the list of nodes of its degree
        ("previous", np.int32),
        ("follower", np.int32),  # in the list of nodes that are eliminated together
        ("last", np.int32),
    ],
    align=True,
)
Nodes = Any  # an array of NODE, whose fields compiled code reads as attributes


def minimum_degree(system: System, count: int, max_work: float = np.inf) -> Ids:
    """The first `count` unknowns, in a good order.

    If eliminating them all would take more than `max_work` multiplications, only those are
    listed that go with few neighbours.
    """
    start, column, _ = system.neighbours
    # A hub's list would be read once for each neighbour, and it would come last anyway.
    is_hub = np.diff(start[: count + 1]) > max(16, 10 * count**0.5)
    nodes = np.zeros(system.size, NODE)
    nodes["weight"][:count] = ~is_hub
    order, finished = _eliminate_all(nodes, start, column, max_work)
    return np.append(order, np.flatnonzero(is_hub)) if finished else order


@jit
def _eliminate_all(nodes: Nodes, start: Ids, column: Ids, max_work: float) -> tuple[Ids, bool]:
    size = len(nodes)
    pool = np.empty(3 * len(column) + size, np.uint32)
    first, by_key = np.full(size + 1, -1, np.int32), np.zeros(4096, np.int32)
    used, total = _fill_lists(nodes, pool, first, start, column)
    order, done, cheap, lowest, work = np.empty(total, np.int32), 0, 0, 0, 0.0
    while done < total:
        while first[lowest] < 0:
            lowest += 1
        if used + size > len(pool):
            pool = np.concatenate((pool, np.empty_like(pool)))
        pivot, before = np.int64(first[lowest]), done
        _form_clique(nodes, pool, first, pivot, used)
        _shorten_lists(nodes, pool, by_key, pivot)
        node = pivot
        while node >= 0:
            order[done], node = node, nodes[node].follower
            done += 1
        lowest = min(lowest, _update_degrees(nodes, pool, first, pivot, total - done))
        used += nodes[pivot].length
        degree = float(nodes[pivot].degree + done - before)
        if cheap == before and degree <= FEW_NEIGHBOURS + 1:
            cheap = done
        work += (degree**3 - float(nodes[pivot].degree) ** 3) / 6
        if work + float(nodes[pivot].degree) ** 3 / 6 > max_work:  # the clique is still to come
            return order[:cheap], False
    return order, True


@jit(_nrt=False)
def _fill_lists(nodes: Nodes, pool: Ids, first: Ids, start: Ids, column: Ids) -> tuple[int, int]:
    """List each node's distinct neighbours; return the entries used and the number of nodes."""
    used = total = 0
    for number in range(len(nodes)):
        node = nodes[number]
        node.begin, node.follower, node.last = used, -1, number
        if node.weight:
            for edge in range(start[number], start[number + 1]):
                other = nodes[column[edge]]
                if other.weight and other.seen != -1 - number:
                    other.seen, pool[used] = -1 - number, column[edge]
                    used += 1
            node.length = node.degree = used - node.begin
            _link(nodes, first, number)
            total += 1
    for number in range(len(nodes)):
        nodes[number].seen = -1
    return used, total


@jit(_nrt=False)
def _form_clique(nodes: Nodes, pool: Ids, first: Ids, pivot: int, begin: int) -> None:
    """List all the pivot's neighbours from `begin` on. That swallows the cliques that it was in."""
    own, end = nodes[pivot], begin
    own.weight = 0
    _unlink(nodes, first, pivot)
    for slot in range(own.begin, own.begin + own.length):
        low, high = slot, slot + 1
        if slot < own.begin + own.cliques:
            clique = nodes[pool[slot]]
            low, high, clique.length = clique.begin, clique.begin + clique.length, 0
        for at in range(low, high):
            member = nodes[pool[at]]
            if member.weight and member.seen != pivot:
                member.seen, pool[end] = pivot, pool[at]
                end += 1
                _unlink(nodes, first, np.int64(pool[at]))
                for entry in range(member.begin, member.begin + member.cliques):
                    other = nodes[pool[entry]]
                    if other.seen != pivot:
                        other.seen, other.outside = pivot, other.degree
                    other.outside -= member.weight
    own.begin, own.length = begin, end - begin


@jit(_nrt=False)
def _shorten_lists(nodes: Nodes, pool: Ids, by_key: Ids, pivot: int) -> None:
    """In each member's list, put the new clique in place of all that it covers."""
    for slot in range(nodes[pivot].begin, nodes[pivot].begin + nodes[pivot].length):
        number = np.int64(pool[slot])
        member = nodes[number]
        end, degree, cliques, key = member.begin, 0, 0, mix(np.uint64(pivot + len(nodes)))
        for entry in range(member.begin, member.begin + member.length):
            other = nodes[pool[entry]]
            if entry < member.begin + member.cliques:
                other.length *= other.outside > 0
                beyond = other.outside * (other.length > 0)
                cliques += beyond > 0
            else:
                beyond = other.weight * (other.seen != pivot)
            if beyond:
                pool[end], key = pool[entry], key + mix(np.uint64(pool[entry]))
                end, degree = end + 1, degree + beyond
        pool[end] = pool[member.begin + cliques]
        pool[member.begin + cliques] = pivot
        member.length, member.cliques = end + 1 - member.begin, cliques + 1
        member.degree, bucket = min(member.degree, degree), key % np.uint64(4096)
        if not degree:  # it has no neighbour that the pivot has not, and goes with it
            _append(nodes, pivot, number)
        elif nodes[by_key[bucket]].key == key:
            nodes[by_key[bucket]].weight += member.weight
            _append(nodes, np.int64(by_key[bucket]), number)
        else:
            member.key, by_key[bucket] = key, number


@jit(_nrt=False)
def _update_degrees(nodes: Nodes, pool: Ids, first: Ids, pivot: int, remaining: int) -> int:
    """Drop merged members from the new clique, and return the lowest degree among the others."""
    clique, lowest = nodes[pivot], remaining
    end, clique.degree = clique.begin, 0
    for slot in range(clique.begin, clique.begin + clique.length):
        if nodes[pool[slot]].weight:
            clique.degree += nodes[pool[slot]].weight
            pool[end] = pool[slot]
            end += 1
    clique.length = end - clique.begin
    for slot in range(clique.begin, end):
        member = nodes[pool[slot]]
        member.degree = min(member.degree + clique.degree, remaining) - member.weight
        lowest = min(lowest, member.degree)
        _link(nodes, first, np.int64(pool[slot]))
    return lowest


@jit(forceinline=True, _nrt=False)
def _append(nodes: Nodes, leader: int, number: int) -> None:
    nodes[nodes[leader].last].follower = number
    nodes[leader].last, nodes[number].weight = nodes[number].last, 0


@jit(forceinline=True, _nrt=False)
def _link(nodes: Nodes, first: Ids, number: int) -> None:
    node = nodes[number]
    node.previous, node.next, first[node.degree] = -1, first[node.degree], number
    if node.next >= 0:
        nodes[node.next].previous = number


@jit(forceinline=True, _nrt=False)
def _unlink(nodes: Nodes, first: Ids, number: int) -> None:
    node = nodes[number]
    if node.next >= 0:
        nodes[node.next].previous = node.previous
    if node.previous >= 0:
        nodes[node.previous].next = node.next
    else:
        first[node.degree] = node.next
