"""Eliminating a room once for all its copies.

A room is a part of the graph that triangles and squares hold together, so a doorway or a narrow
corridor ends it. Its ports are its nodes with an edge that leaves it. No automorphism need
exchange two copies: a walk cannot tell them apart before it reaches a port.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from symtorch.graph.adjacency import Ids, sparse
from symtorch.graph.structure.components import Components, line_up, positions
from symtorch.graph.structure.hashing import fingerprint, grouped, sum_by
from symtorch.graph.structure.refinement import labelled, refine
from symtorch.graph.successor.solvers.elimination import eliminate
from symtorch.graph.successor.solvers.factor import Factor
from symtorch.graph.successor.solvers.ordering import minimum_degree
from symtorch.graph.successor.solvers.system import System
from symtorch.jit import jit

# Below these, looking for copies costs more than sharing saves.
MIN_ROOM = 16
MIN_SPARED = 2000  # nodes, in all copies of a room but the first
MIN_SHARE = 0.25  # of all nodes

MAX_DEGREE = 16  # squares are not sought through a busier node


def share_rooms(system: System) -> tuple[list[Factor], System]:
    """A factor for the inside of each kind of repeated room, and the system that is left."""
    if system.size < MIN_SPARED:
        return [], system
    room = _rooms(*system.neighbours[:2])
    sizes = np.bincount(room)
    in_repeated = _pays(sizes, np.bincount(sizes)[sizes])[room]
    if in_repeated.mean() < MIN_SHARE:
        return [], system
    is_port, leaves = np.zeros(system.size, bool), room[system.source] != room[system.target]
    is_port[system.source[leaves]] = is_port[system.target[leaves]] = True
    members = np.flatnonzero(in_repeated)
    tables = _copies(system.part(members), room[members], is_port[members])
    return _eliminate_insides(system, [members[table] for table in tables], is_port)


def _pays(size: Ids, copies: Ids) -> np.ndarray:
    return (size >= MIN_ROOM) & (size * (copies - 1) >= MIN_SPARED)


def _copies(rooms: System, room: Ids, is_port: np.ndarray) -> list[Ids]:
    """For each kind of room that pays, a (copies, size) table of nodes that correspond."""
    stays = room[rooms.source] == room[rooms.target]
    inside = sparse(rooms.weight * stays, rooms.source, rooms.target, rooms.size)
    colour = fingerprint(np.where(is_port, -1, rooms.leak))
    room = (np.bincount(room) > 0).cumsum()[room] - 1
    # Maps and most programs number the nodes of every copy in the same order.
    parts = Components(inside, colour, room, positions(room, np.arange(rooms.size)))
    found = _nodes_that_pay(parts.size, parts.kind)
    if 2 * found < rooms.size and 2 * found < _most_that_could(inside, colour, room):
        graph = labelled(inside)[0]
        parts = line_up(graph, refine(graph, colour))
    copies = np.bincount(parts.kind)
    paying = np.flatnonzero(_pays(parts.size, copies[parts.kind]))
    paying = paying[grouped(parts.kind[paying])]
    kinds = np.split(paying, np.flatnonzero(np.diff(parts.kind[paying])) + 1) if len(paying) else []
    return [parts.nodes[parts.start[x, None] + np.arange(parts.size[x[0]])] for x in kinds]


def _nodes_that_pay(size: Ids, kind: Ids) -> int:
    _, kind, copies = np.unique(kind, return_inverse=True, return_counts=True)
    return int(size[_pays(size, copies[kind])].sum())


def _most_that_could(inside: csr_array, colour: Ids, room: Ids) -> int:
    """The nodes that would pay if rooms that look alike from each node's neighbours were copies."""
    looks = fingerprint(colour, inside.astype(bool) @ colour)
    return _nodes_that_pay(np.bincount(room), sum_by(room, looks, room.max() + 1))


def _eliminate_insides(
    system: System, tables: list[Ids], is_port: np.ndarray
) -> tuple[list[Factor], System]:
    # The ports of a room end up all joined to each other, so they must be few.
    tables = [table for table in tables if is_port[table[0]].sum() ** 2 <= table.shape[1]]
    if not tables:
        return [], system
    tables = [table[:, np.argsort(is_port[table[0]], kind="stable")] for table in tables]
    prototypes, begin = system.part(np.concatenate([table[0] for table in tables])), 0
    factors, ways, leak, stays = [], [], system.leak.copy(), np.ones(system.size, bool)
    for table in tables:
        count = int((~is_port[table[0]]).sum())
        prototype = prototypes.part(np.arange(begin, begin := begin + table.shape[1]))
        inside = _inside(prototype, count)
        factor, between = eliminate(inside, minimum_degree(inside, count))
        factors.append(replace(factor, nodes=system.nodes[table[:, factor.nodes[0]]].copy()))
        ports, stays[table[:, :count]] = table[:, count:], False
        leak[ports] += between.leak
        weights = np.tile(between.weight, len(table))
        ways.append((ports[:, between.source].ravel(), ports[:, between.target].ravel(), weights))
    source, target, weight = map(np.concatenate, zip(*ways, strict=True))
    rest, place = replace(system, leak=leak).part(np.flatnonzero(stays)), stays.cumsum() - 1
    return factors, rest.with_edges(place[source], place[target], weight)


def _inside(room: System, count: int) -> System:
    """Without what the ports have of their own: their leaks, and the edges among them."""
    weight = room.weight * (np.minimum(room.source, room.target) < count)
    return System.of(room.source, room.target, weight, room.leak * (np.arange(room.size) < count))


@jit
def _rooms(start: Ids, neighbour: Ids) -> Ids:
    """The lowest node of each node's room. Each short cycle is found from its lowest node."""
    size = len(start) - 1
    room, seen, via = np.arange(size), np.full(size, -1, np.int32), np.empty(size, np.int64)
    for node in range(size):
        for edge in range(start[node], start[node + 1]):
            seen[neighbour[edge]], via[neighbour[edge]] = node, node
        for edge in range(start[node], start[node + 1]):
            middle = np.int64(neighbour[edge])
            if middle > node and start[middle + 1] - start[middle] <= MAX_DEGREE:
                for onward in range(start[middle], start[middle + 1]):
                    far = np.int64(neighbour[onward])
                    if far > node and seen[far] == node and via[far] != middle:
                        for member in (middle, far, via[far]):
                            one, other = _root(room, node), _root(room, member)
                            room[max(one, other)] = min(one, other)
                    elif far > node:
                        seen[far], via[far] = node, middle
    for node in range(size):
        room[node] = room[room[node]]
    return room


@jit(forceinline=True, _nrt=False)
def _root(room: Ids, node: int) -> int:
    while room[node] != node:
        room[node] = room[room[node]]
        node = room[node]
    return node
