"""The geometric decomposition of a graph: orbits, motifs and the order of its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import Ids, as_tensor, sources, subgraph, with_values
from symtorch.graph.inputs import GraphLike, Numbers, as_graph, as_numbers
from symtorch.graph.structure.blocks import orbits_by_blocks
from symtorch.graph.structure.components import line_up, motifs, positions
from symtorch.graph.structure.hashing import (
    classes,
    fingerprint,
    first_members,
    grouped,
    in_order_of_appearance,
    sum_by,
)
from symtorch.graph.structure.reductions import merge_twins, peel_trees
from symtorch.graph.structure.refinement import labelled, links, refine
from symtorch.graph.structure.search import canonical, search_orbits

SEARCHED_WHOLE = 1000  # nodes; fewer are quick whatever their symmetry


@dataclass(frozen=True)
class Decomposition:
    """A graph's symmetry. Orbits, motifs and kinds are numbered by their lowest node.

    Attributes:
        orbit: (n,) equal for two nodes when an automorphism maps one to the other.
        motif: (n,) each node's motif, or -1 on the core, which every automorphism fixes.
        log10_order: The base-10 logarithm of the number of automorphisms.
        motif_kind: (motifs,) equal for motifs that are copies: the same edges inside, and node for
            node the same colour, orbit size and weights of the edges that lead out. A walk cannot
            tell copies apart until it leaves them.
        motif_position: (n,) each node's place in its motif, or -1 on the core. Nodes at the same
            place in two copies correspond.
        node_id: The graph's own name for each node.
    """

    orbit: Tensor
    motif: Tensor
    log10_order: float
    motif_kind: Tensor
    motif_position: Tensor
    node_id: Sequence[Any]

    @property
    def num_orbits(self) -> int:
        """How many orbits there are, fixed nodes included."""
        return int(self.orbit.max()) + 1

    @property
    def num_motifs(self) -> int:
        """How many motifs there are."""
        return len(self.motif_kind)

    @property
    def orbits_per_motif(self) -> Tensor:
        """(motifs,) how many orbits each motif holds."""
        motif = self.motif.new_empty(self.num_orbits).scatter_(0, self.orbit, self.motif)
        return torch.bincount(motif[motif >= 0], minlength=self.num_motifs)


def decompose(
    graph: GraphLike,
    num_nodes: int | None = None,
    edge_weight: Numbers | None = None,
    node_colour: Numbers | None = None,
) -> Decomposition:
    """Find the orbits, motifs and order of a graph's automorphism group.

    Direction, weights, loops, repeated edges and terminal nodes all count. Weights and colours
    compare exactly.

    Two orbits of more than one node are linked when the edges between them are neither absent nor
    complete with one weight. A motif is a connected set of linked orbits.

    Refinement, pendant trees and twins settle most networks. What they leave goes to igraph's
    bliss, once for each kind of 2-connected block. A block's nodes times its independent
    symmetries, twins apart, may be 50 million, so a ring of 3,000 hexagons is refused at once.
    Neighbourhoods are compared by 64-bit fingerprints, as rooms and the edges' two directions are
    in an SR, so two different ones are confused with a chance of about 2⁻⁶⁴.

    Args:
        graph, num_nodes, edge_weight: As for ``as_graph``.
        node_colour: (n,) or (n, features) values, such as rewards, that an automorphism must keep.
    """
    given = as_graph(graph, num_nodes, edge_weight)
    weights, device = given.weights(), given.device
    graph, loop = labelled(weights)
    colour = fingerprint(
        loop, given.terminal.cpu().numpy(), *_colour_columns(node_colour, len(loop))
    )
    orbit, log10_order = _orbits(graph, colour)
    orbit = in_order_of_appearance(orbit)
    motif = motifs(graph, orbit)
    kind, position = _copies(weights, graph, fingerprint(colour, np.bincount(orbit)[orbit]), motif)
    return Decomposition(
        orbit=as_tensor(orbit, device),
        motif=as_tensor(motif, device),
        log10_order=log10_order,
        motif_kind=as_tensor(kind, device),
        motif_position=as_tensor(position, device),
        node_id=given.node_id,
    )


def _colour_columns(node_colour: Numbers | None, size: int) -> list[NDArray]:
    if node_colour is None:
        return []
    colour = as_numbers(node_colour, "node_colour").detach().cpu()
    if colour.shape[:1] != (size,):
        raise ValueError(f"node_colour needs {size} rows, but has shape {tuple(colour.shape)}")
    if colour.isnan().any():
        raise ValueError("node_colour holds NaN")
    colour = colour.double() if colour.is_floating_point() else colour
    return list(colour.reshape(size, -1).numpy().T)


def _orbits(graph: csr_array, colour: NDArray) -> tuple[Ids, float]:
    """Refine and fold until neither changes anything, and only then search."""
    cell = refine(graph, colour)
    graph = links(graph, cell)
    if not graph.nnz:
        return cell, merge_twins(graph, cell).log10_order
    for reduction in (peel_trees, merge_twins):
        anchor, folded_order = reduction(graph, cell)
        stays = anchor == np.arange(len(cell))
        if not stays.all():
            kept = np.flatnonzero(stays)
            colour = fingerprint(cell, np.bincount(anchor, minlength=len(cell)))
            orbit, log10_order = _orbits(subgraph(graph, kept), colour[kept])
            anchor_orbit = orbit[(stays.cumsum() - 1)[anchor]]
            return classes(fingerprint(anchor_orbit, cell)), log10_order + folded_order
    if np.count_nonzero(np.diff(graph.indptr)) > SEARCHED_WHOLE:
        return orbits_by_blocks(graph, cell, _orbits) or search_orbits(graph, cell)
    return search_orbits(graph, cell)


def _copies(weights: csr_array, graph: csr_array, colour: NDArray, motif: Ids) -> tuple[Ids, Ids]:
    """Two motifs are copies when their connected pieces are, as multisets."""
    position = np.full(len(motif), -1)
    members = np.flatnonzero(motif >= 0)
    if not len(members):
        return members, position
    leaves_motif = motif[sources(weights)] != motif[weights.indices]
    exits = sum_by(sources(weights), fingerprint(weights.data) * leaves_motif, len(motif))
    stays_inside = motif[sources(graph)] == motif[graph.indices]
    inside = subgraph(with_values(graph, graph.data * stays_inside), members)
    pieces = canonical(line_up(inside, refine(inside, fingerprint(colour, exits)[members])))
    motif = motif[members]
    piece_motif = motif[first_members(pieces.component)]
    kind = classes(sum_by(piece_motif, fingerprint(pieces.kind), motif.max() + 1))
    by_kind = grouped(pieces.kind[pieces.component[pieces.nodes]])
    position[members] = positions(motif, pieces.nodes[by_kind])
    return in_order_of_appearance(kind), position
