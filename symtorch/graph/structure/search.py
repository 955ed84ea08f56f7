"""The automorphism search, by bliss, on what the reductions leave. It sees one component a time."""

import math
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from symtorch.graph.adjacency import Ids, sources, sparse, subgraph
from symtorch.graph.structure.components import Components, component_ids, line_up, motifs
from symtorch.graph.structure.hashing import classes, fingerprint, first_members, sum_by
from symtorch.graph.structure.reductions import log10_permutations
from symtorch.graph.structure.refinement import refine

if TYPE_CHECKING:
    import igraph

MAX_SEARCHED = 50_000_000  # nodes times independent symmetries, for which igraph needs 2 GB


class SearchLimitError(ValueError):
    """A graph's automorphisms would take too much time and memory to find."""


def search_orbits(graph: csr_array, cell: Ids) -> tuple[Ids, float]:
    """The (n,) orbits of a labelled graph with an equitable partition, and log10 of the order."""
    parts = canonical(line_up(graph, cell))
    blocks = subgraph(graph, parts.nodes)
    prototypes, copies = first_members(parts.kind), np.bincount(parts.kind)
    orbit = np.arange(len(cell))
    log10_order = log10_permutations(copies)
    for kind in np.flatnonzero(_repeats_a_cell(parts)[prototypes]):
        members = parts.members(prototypes[kind])
        bliss, colours = _bliss_graph(parts, blocks, prototypes[kind])
        local = _orbits(bliss.automorphism_group(color=colours), len(members))
        orbit[members] = members[first_members(local)[local]]
        log10_order += copies[kind] * _log10_order(bliss, colours)
    return classes(orbit[parts.counterpart]), float(log10_order)


def canonical(parts: Components) -> Components:
    """Reorder components so that all isomorphic ones are of one kind."""
    prototypes = first_members(parts.kind)
    cells = classes(sum_by(parts.component, fingerprint(parts.cell), len(parts.size))[prototypes])
    look_alikes = prototypes[np.bincount(cells)[cells] > 1]
    if not len(look_alikes):
        return parts
    blocks = subgraph(parts.graph, parts.nodes)
    position = parts.position.copy()
    for component in look_alikes:
        members = parts.members(component)
        bliss, colours = _bliss_graph(parts, blocks, component)
        order = np.array(bliss.canonical_permutation(color=colours))
        position[members[order[order < len(members)]]] = np.arange(len(members))
    return replace(parts, position=position[parts.counterpart])


def to_igraph(size: int, edges: Ids, directed: bool = False) -> igraph.Graph:
    """The graph of (edges, 2) pairs of nodes."""
    import igraph  # slow to load, and most networks never get here

    # A list for each edge would keep the garbage collector busy for ten times as long.
    return igraph.Graph(size, zip(*edges.T.tolist(), strict=True), directed)


def _repeats_a_cell(parts: Components) -> np.ndarray:
    """(components,) False where every node has its own cell, which leaves nothing to permute."""
    distinct = first_members(classes(fingerprint(parts.component, parts.cell)))
    return np.bincount(parts.component[distinct]) < parts.size


def _bliss_graph(
    parts: Components, blocks: csr_array, component: int
) -> tuple[igraph.Graph, list[int]]:
    """bliss colours only nodes, so an edge without the commonest label passes through a new one."""
    start, size = parts.start[component], int(parts.size[component])
    block = blocks[start : start + size, start : start + size]
    _check_cost(block, parts.cell[parts.members(component)])
    edges = np.stack([sources(block), block.indices], axis=1)
    label = classes(block.data)
    directed = bool((block != block.T).nnz)
    if not directed:
        edges, label = edges[once := edges[:, 0] < edges[:, 1]], label[once]
    plain = label == np.bincount(label).argmax()
    middle = size + np.arange((~plain).sum())
    halves = np.stack([edges[~plain, 0], middle, middle, edges[~plain, 1]], axis=1).reshape(-1, 2)
    colours = np.concatenate([classes(parts.cell[parts.members(component)]), size + label[~plain]])
    all_edges = np.concatenate([edges[plain], halves])
    return to_igraph(len(colours), all_edges, directed), colours.tolist()


def _check_cost(graph: csr_array, cell: Ids) -> None:
    """Fixing a few nodes undoes the symmetries of the whole, and leaves local ones as motifs."""
    size = len(cell)
    for _ in range(4 if size**2 > MAX_SEARCHED else 0):
        members = np.bincount(cell)[cell]
        cell = refine(graph, fingerprint(cell, np.arange(size) == members.argmax()))
        if not (count := motifs(graph, cell).max() + 1):
            return
        if count * size > MAX_SEARCHED:
            raise SearchLimitError(
                f"a 2-connected part of the graph has {size:,} nodes and about {count:,} "
                f"independent symmetries, and their product is past the limit of {MAX_SEARCHED:,} "
                "for finding them; the exact successor representation does not need them"
            )


def _orbits(generators: list[list[int]], size: int) -> Ids:
    images = np.array([generator[:size] for generator in generators], np.int32).reshape(-1, size)
    generator, node = np.nonzero(images != np.arange(size))
    return component_ids(sparse(np.ones(len(node)), node, images[generator, node], size))


def _log10_order(bliss: igraph.Graph, colours: list[int]) -> float:
    # igraph parses the order from decimal text, which Python refuses past 4,300 digits.
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        return math.log10(bliss.count_automorphisms(color=colours))
    finally:
        sys.set_int_max_str_digits(limit)
