"""Line up the connected components of a labelled graph, so that copies match node for node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from symtorch.graph.adjacency import Ids, sources, sparse
from symtorch.graph.structure.hashing import (
    classes,
    fingerprint,
    first_members,
    grouped,
    in_order_of_appearance,
    sum_by,
)
from symtorch.graph.structure.refinement import links


@dataclass(frozen=True)
class Components:
    """The components of ``graph``, each with its nodes in an order.

    Attributes:
        cell: (n,) an equitable partition.
        component: (n,) each node's component.
        position: (n,) each node's place in its component.
    """

    graph: csr_array
    cell: Ids
    component: Ids
    position: Ids

    @cached_property
    def size(self) -> Ids:
        """(components,) node counts."""
        return np.bincount(self.component)

    @cached_property
    def start(self) -> Ids:
        """(components,) where each component begins in ``nodes``."""
        return self.size.cumsum() - self.size

    @cached_property
    def nodes(self) -> Ids:
        """(n,) all nodes, by component and then by position."""
        nodes = np.empty_like(self.position)
        nodes[self.start[self.component] + self.position] = np.arange(len(nodes))
        return nodes

    @cached_property
    def kind(self) -> Ids:
        """(components,) equal where matching positions have the same cells and edges."""
        source, target, count = sources(self.graph), self.graph.indices, len(self.size)
        edges = fingerprint(self.position[source], self.position[target], self.graph.data)
        cells = sum_by(self.component, fingerprint(self.position, self.cell), count)
        return classes(cells + sum_by(self.component[source], edges, count))

    @cached_property
    def counterpart(self) -> Ids:
        """(n,) the node at the same position in the first component of the same kind."""
        prototype = first_members(self.kind)[self.kind]
        return self.nodes[self.start[prototype][self.component] + self.position]

    def members(self, component: int) -> Ids:
        """One component's nodes, by position."""
        return self.nodes[self.start[component] :][: self.size[component]]


def line_up(graph: csr_array, cell: Ids) -> Components:
    """Order each component breadth first, lower cells first.

    Components of one kind are always isomorphic. The converse holds for trees and for components
    whose nodes all differ in cell; ``search.canonical`` makes it hold for the rest.
    """
    size = len(cell)
    component = component_ids(graph)
    by_cell = grouped(cell)
    rank = np.argsort(by_cell)
    roots = first_members(component[by_cell])
    # One search covers every component from an extra node that points at all the roots.
    rows = np.concatenate([rank[sources(graph)], np.full(len(roots), size)])
    columns = np.concatenate([rank[graph.indices], roots])
    joined = sparse(np.ones(len(rows)), rows, columns, size + 1)
    visited = by_cell[breadth_first_order(joined, size, return_predecessors=False)[1:]]
    return Components(graph, cell, component, positions(component, visited))


def component_ids(graph: csr_array) -> Ids:
    """(n,) each node's connected component, with direction ignored."""
    return connected_components(graph, directed=False)[1]


def motifs(graph: csr_array, orbit: Ids) -> Ids:
    """(n,) each node's connected set of linked orbits, or -1 where it is alone in its orbit."""
    linked, size = links(graph, orbit), np.bincount(orbit)
    between = sparse(np.ones(linked.nnz), orbit[sources(linked)], orbit[linked.indices], len(size))
    motif = np.full(len(size), -1)
    motif[size > 1] = in_order_of_appearance(classes(component_ids(between)[size > 1]))
    return motif[orbit]


def positions(group: Ids, order: Ids) -> Ids:
    """(n,) each node's place within its group, when nodes are taken in ``order``."""
    sizes = np.bincount(group)
    nodes = order[grouped(group[order])]
    position = np.empty(len(group), np.int64)
    position[nodes] = np.arange(len(group)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return position
