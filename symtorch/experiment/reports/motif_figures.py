"""Pictures of a graph's motifs. The core is grey, and copies of a motif share a colour."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.experiment.reports.output import figure
from symtorch.graph import Decomposition, collapse_motifs, successor_representation
from symtorch.graph.adjacency import adjacency, subgraph
from symtorch.graph.structure.hashing import first_members
from symtorch.graph.structure.search import to_igraph
from symtorch.graph.successor.two_level import TwoLevelSR

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KIND_COLOURS = (
    *("#7b3294", "#1b9e77", "#e6721a", "#2c7fb8"),
    *("#d7305f", "#b59a00", "#17becf", "#8c564b"),
)
RARE_COLOUR, CORE_COLOUR = "#222222", "#b4b4b4"
MAX_LAID_OUT = 10_000  # nodes; a force layout of more takes long and shows little
MAX_PLOTTED = 250_000  # nodes of a map, which needs no layout
MAX_MOTIF_DRAWN = 60


def draw_motifs(
    path: Path, edge_index: Tensor, symmetry: Decomposition, pos: Tensor | None
) -> None:
    """Save the whole graph, unless it is too large, beside its commonest kinds of motif."""
    graph, colours = adjacency(edge_index, len(symmetry.orbit)), _colours(symmetry)
    motif = symmetry.motif.numpy()
    kinds = [(np.flatnonzero(motif == each), copies) for each, copies in _commonest_kinds(symmetry)]
    kinds = [(members, copies) for members, copies in kinds if len(members) <= MAX_MOTIF_DRAWN]
    with figure(path, 12, 6) as drawing:
        halves = drawing.subfigures(1, 2 if kinds else 1, squeeze=False)[0]
        axes = halves[0].add_subplot(
            title=f"{len(motif):,} nodes, {(motif >= 0).sum():,} in motifs"
        )
        if len(motif) > (MAX_LAID_OUT if pos is None else MAX_PLOTTED):
            axes.text(0.5, 0.5, "too large to draw whole", ha="center", color="#777777")
            axes.set_axis_off()
        else:
            _draw_graph(axes, graph, colours, None if pos is None else pos.numpy() * [1, -1])
            rare = "; black: rarer kinds of motif" if RARE_COLOUR in colours else ""
            halves[0].supxlabel(f"grey: the core{rare}", fontsize="medium")
        columns = int(np.ceil(len(kinds) ** 0.5))
        for place, (members, copies) in enumerate(kinds, 1):
            axes = halves[1].add_subplot(-(-len(kinds) // columns), columns, place)
            axes.set_title(f"{copies:,} × {len(members):,} nodes")
            _draw_motif(axes, graph, members, colours)


def draw_hierarchy(path: Path, edge_index: Tensor, gamma: float) -> None:
    """Save a small graph, its reduced graph and each kind of motif, each above its SR."""
    collapsed = collapse_motifs(edge_index)
    paper, symmetry = TwoLevelSR(collapsed, gamma), collapsed.decomposition
    colours, kinds = _colours(symmetry), _commonest_kinds(symmetry)
    pos = _layout(collapsed.original)
    reduced = adjacency(collapsed.edge_index, collapsed.num_nodes)
    reduced_colours = colours[first_members(collapsed.node_map.numpy())]
    with figure(path, 5.6 + 1.7 * len(kinds), 5.2) as drawing:
        top, bottom = drawing.subplots(2, 2 + len(kinds), width_ratios=[5, 5] + [3] * len(kinds))
        _draw_graph(top[0], collapsed.original, colours, pos)
        _draw_sr(bottom[0], successor_representation(edge_index, gamma=gamma).to_dense(), "full SR")
        _draw_graph(top[1], reduced, reduced_colours, collapsed.mean(torch.tensor(pos)).numpy())
        _draw_sr(bottom[1], paper.reduced.to_dense(), "reduced SR")
        top[0].set_title("graph")
        top[1].set_title("reduced graph")
        for above, below, (motif, copies) in zip(top[2:], bottom[2:], kinds, strict=True):
            members = np.flatnonzero(symmetry.motif.numpy() == motif)
            above.set_title(f"motif × {copies}")
            _draw_motif(above, collapsed.original, members, colours)
            _draw_sr(below, paper.local(int(collapsed.node_map[members[0]])), "local SR")
            below.set_xticks([len(members)], ["exit"])


def _commonest_kinds(symmetry: Decomposition) -> list[tuple[int, int]]:
    """One motif of each kind that gets a colour, and how many copies it has."""
    _, first, copies = np.unique(symmetry.motif_kind.numpy(), return_index=True, return_counts=True)
    order = np.argsort(-copies, kind="stable")[: len(KIND_COLOURS)]
    return list(zip(first[order].tolist(), copies[order].tolist(), strict=True))


def _colours(symmetry: Decomposition) -> NDArray:
    kind = symmetry.motif_kind.numpy()
    of_motif = np.array([RARE_COLOUR] * len(kind) + [CORE_COLOUR])  # the core's -1 is the last
    for colour, (motif, _) in zip(KIND_COLOURS, _commonest_kinds(symmetry), strict=False):
        of_motif[:-1][kind == kind[motif]] = colour
    return of_motif[symmetry.motif.numpy()]


def _draw_motif(axes: Axes, graph: csr_array, members: NDArray, colours: NDArray) -> None:
    """A motif with, in grey, some of the nodes that it is attached to."""
    neighbours = np.union1d(graph[members].indices, graph[:, members].nonzero()[0])
    outside = np.setdiff1d(neighbours, members)[:8]
    shown = subgraph(graph, np.concatenate([members, outside]))
    _draw_graph(axes, shown, np.array([*colours[members], *[CORE_COLOUR] * len(outside)]), None)
    axes.margins(0.25)


def _draw_graph(axes: Axes, graph: csr_array, colours: NDArray, pos: NDArray | None) -> None:
    pos = _layout(graph) if pos is None else pos
    area = float(np.clip(9000 / len(colours), 0.5, 70))
    # One line, broken by NaN after each edge, draws far faster than a line for each.
    source, target = (graph + graph.T).tocoo().coords
    source, target = source[source < target], target[source < target]
    points = np.stack([pos[source], pos[target], np.full((len(source), 2), np.nan)], axis=1)
    axes.plot(*points.reshape(-1, 2).T, color="#cccccc", linewidth=0.15 + area / 70, zorder=1)
    order = np.argsort(colours != CORE_COLOUR, kind="stable")
    sizes = area * np.where(colours == CORE_COLOUR, 1, 1 + (area < 10))
    axes.scatter(
        pos[order, 0], pos[order, 1], s=sizes[order], c=colours[order], linewidths=0, zorder=2
    )
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def _layout(graph: csr_array) -> NDArray:
    size = graph.shape[0]
    drawn = to_igraph(size, np.stack(graph.nonzero(), axis=1)).simplify()
    if size <= 300 and drawn.is_connected():
        return np.array(drawn.layout_kamada_kawai().coords)
    start = (np.random.default_rng(0).uniform(-0.5, 0.5, (size, 2)) * size**0.5).tolist()
    pos = np.array(drawn.layout_fruchterman_reingold(seed=start, niter=300).coords)
    if drawn.is_connected():
        return pos
    # Small components drift far out and would squeeze the rest, so even out the density.
    pos -= np.median(pos, axis=0)
    radius = np.hypot(*pos.T).clip(1e-9)
    return pos * (np.sqrt(radius.argsort().argsort() + 0.5) / radius)[:, None]


def _draw_sr(axes: Axes, sr: Tensor, name: str) -> None:
    axes.imshow(sr.log1p().numpy(), cmap="magma", vmin=0, vmax=2)
    axes.set(title=f"{name}, {len(sr)} × {len(sr)}", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
