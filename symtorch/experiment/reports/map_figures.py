"""Pictures of a grid map's values, policy, place fields and eigenvectors. Walls are grey."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from symtorch.experiment.reports.output import figure
from symtorch.graph import SuccessorRepresentation, successor_representation
from symtorch.graph.adjacency import adjacency, subgraph
from symtorch.graph.structure.components import component_ids

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WALL_COLOUR = "#9a9a9a"
WAYS = {  # each step, with its name and colour
    (1, 0): ("right", "#f2c14e"),
    (0, -1): ("up", "#7fc8a9"),
    (-1, 0): ("left", "#8fb8ed"),
    (0, 1): ("down", "#f29e9e"),
    (0, 0): ("stays", "#222222"),
}
MAX_ARROWS = 2500
PANELS = 2, 4


def draw_values(path: Path, pos: Tensor, values: Tensor, policy: Tensor) -> None:
    """Save the values beside each cell's move."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    cells, shown, label = pos.long().numpy(), values.numpy(), "value"
    if shown.min() >= 0 and shown.max() > 1e3 * np.median(shown):
        shown, label = np.log10(shown.clip(shown[shown > 0].min())), "log10 value"
    steps = cells[policy] - cells
    way = (steps[:, None] == np.array(list(WAYS))).all(2).argmax(1)
    with figure(path, 12, _height(cells, 5.2) + 1) as drawing:
        left, right = drawing.subplots(1, 2)
        drawing.colorbar(_draw_cells(left, cells, shown, label, cmap="viridis"), shrink=0.8)
        colours = ListedColormap([colour for _, colour in WAYS.values()])
        _draw_cells(right, cells, way, "greedy policy", cmap=colours, vmin=0, vmax=len(WAYS) - 1)
        if len(cells) <= MAX_ARROWS:
            right.quiver(*cells.T, *steps.T, angles="xy", scale_units="xy", scale=1.4, pivot="mid")
        keys = [Patch(color=colour, label=name) for name, colour in WAYS.values()]
        drawing.legend(handles=keys, loc="outside lower right", ncols=len(keys))


def draw_place_fields(path: Path, pos: Tensor, sr: SuccessorRepresentation) -> None:
    """Save columns of the SR: how much each start expects to visit one of a few scattered cells."""
    cells = pos.long().numpy()
    nodes = [int(np.hypot(*(cells - cells.mean(0)).T).argmin())]
    while len(nodes) < min(math.prod(PANELS), len(cells)):
        distance = np.linalg.norm(cells[:, None] - cells[nodes], axis=2).min(1)
        nodes.append(int(np.argsort(distance)[int(0.9 * len(cells))]))  # far, but in no corner
    fields = sr.columns(nodes).numpy()
    titles = [f"cell {sr.node_id[node]}" for node in nodes]
    _draw_panels(path, cells, np.sqrt(fields / fields.max(0)), titles, cmap="magma", vmin=0)


def draw_eigenvectors(path: Path, pos: Tensor, sr: SuccessorRepresentation) -> None:
    """Save the leading eigenvectors of the map's largest region, with no cell terminal.

    The first is constant, and is left out. Every walled-off pocket would add another like it.
    """
    graph = sr.walk.graph
    weights = adjacency(graph.edge_index, graph.num_nodes, graph.edge_weight)
    region = component_ids(weights)
    nodes = np.flatnonzero(region == np.bincount(region).argmax())
    walk = successor_representation(
        subgraph(weights, nodes), gamma=sr.gamma if 0 < sr.gamma < 1 else 0.99
    )
    values, vectors = (
        x.real.numpy() for x in walk.eigenvectors(min(math.prod(PANELS) + 1, len(nodes)))
    )
    shown = np.zeros((graph.num_nodes, len(values)))
    shown[nodes] = vectors / np.abs(vectors).max(0)
    titles = [f"eigenvalue {value:.4g}" for value in values[1:]]
    _draw_panels(path, pos.long().numpy(), shown[:, 1:], titles, cmap="RdBu_r", vmin=-1, vmax=1)


def _draw_panels(path: Path, cells: NDArray, shown: NDArray, titles: list[str], **how: Any) -> None:
    with figure(path, 12, PANELS[0] * (_height(cells, 2.9) + 0.4)) as drawing:
        for place, (column, title) in enumerate(zip(shown.T, titles, strict=True), 1):
            _draw_cells(drawing.add_subplot(*PANELS, place), cells, column, title, **how)


def _draw_cells(axes: Axes, cells: NDArray, values: NDArray, title: str, **how: Any) -> Any:
    image = np.full(cells.max(0)[::-1] + 1, np.nan)
    image[cells[:, 1], cells[:, 0]] = values
    axes.set(title=title, xticks=[], yticks=[], facecolor=WALL_COLOUR)
    axes.spines[:].set_visible(False)
    return axes.imshow(image, interpolation="nearest", **how)


def _height(cells: NDArray, width: float) -> float:
    columns, rows = cells.max(0) + 1
    return width * float(np.clip(rows / columns, 0.25, 2))
