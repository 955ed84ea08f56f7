"""Matrix Market through SciPy, GML and GraphML through networkx, and grid maps."""

import io
import re
from typing import Any

import numpy as np
import scipy.io
from scipy.sparse import coo_array

from symtorch.graph.adjacency import MAX_NODES
from symtorch.graph.files.graph_file import Listing, typed_ids

FREE_CELLS = ".GS "
BLOCKED_CELLS = "@OTW#"


def parse_matrix_market(text: str, weight: str | bool | None) -> Listing:
    """Entry (i, j) is an edge from i to j, and ids count from 1."""
    text = text.lstrip() + "\n"
    rows, columns, entries, _, field, symmetry = scipy.io.mminfo(io.StringIO(text))
    if rows != columns or field == "complex":
        raise ValueError(
            f"a graph needs a real square matrix, not a {field} {rows} x {columns} one"
        )
    if rows > MAX_NODES:
        raise ValueError(f"{rows:,} nodes are more than the limit of {MAX_NODES:,}")
    if entries > len(text):
        raise ValueError(f"the file is too short for the {entries:,} entries that it declares")
    matrix = coo_array(scipy.io.mmread(io.StringIO(text)))
    matrix.eliminate_zeros()
    weights = None if field == "pattern" or weight is False else matrix.data
    ids = list(range(1, rows + 1))
    return Listing("Matrix Market", ids, matrix.row, matrix.col, weights, symmetry == "general")


def parse_markup(text: str, form: str, weight: str | bool | None) -> Listing:
    """GML or GraphML. A GML node goes by its label if all have different ones, or else its id."""
    graph = _networkx_graph(text, form)
    labels = [str(label) for _, label in graph.nodes(data="label") if label is not None]
    by_label = form == "GML" and len(set(labels)) == len(graph)
    key = _weight_key(graph, weight)
    default = graph.graph.get("edge_default", {}).get(key, 1)
    number = {node: index for index, node in enumerate(graph)}
    # An undirected edge comes once and parallel ones add up, so here both ways can be listed.
    edges = [
        (number[source], number[target], attributes.get(key, default))
        for source, neighbours in graph.adjacency()
        for target, parallel in neighbours.items()
        for attributes in parallel.values()
    ]
    source, target, weights = np.array(edges, dtype=float).reshape(-1, 3).T
    return Listing(
        form,
        typed_ids(labels if by_label else map(str, graph)),
        source.astype(np.int64),
        target.astype(np.int64),
        None if key is None else weights,
        graph.is_directed(),
        () if key is None else (f"weights from {key!r}",),
    )


def _networkx_graph(text: str, form: str) -> Any:
    import networkx as nx  # slow to load

    try:
        if form == "GraphML":
            return nx.parse_graphml(text.lstrip(), force_multigraph=True)
        # networkx refuses repeated edges unless the file declares them.
        text = re.sub(r"(?m)^([^\"#\n]*?\bgraph\s*\[)", r"\1 multigraph 1 ", text, count=1)
        return nx.parse_gml(text, label=None)
    except RecursionError as error:
        raise ValueError(f"the {form} is nested too deeply") from error
    except (nx.NetworkXError, SyntaxError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"not valid {form}: {error}") from error


def _weight_key(graph: Any, weight: str | bool | None) -> str | None:
    keys = {key for *_, attributes in graph.edges(data=True) for key in attributes}
    keys.update(graph.graph.get("edge_default", {}))
    if isinstance(weight, str):
        if weight not in keys:
            raise ValueError(f"no edge has the attribute {weight!r}; they have {sorted(keys)}")
        return weight
    known = (key for name in ("weight", "value") for key in sorted(keys) if key.lower() == name)
    return None if weight is False else next(known, None)


def parse_grid_map(text: str) -> Listing:
    """A MovingAI map, with or without its header. Free cells join their four neighbours."""
    lines = text.rstrip("\n").split("\n")
    start = next((row + 1 for row, line in enumerate(lines) if line.strip().lower() == "map"), 0)
    rows = {number: line.rstrip() for number, line in enumerate(lines[start:], start + 1)}
    rows = {number: line for number, line in rows.items() if line}
    declared = dict(re.findall(r"(height|width)\s+(\d+)", " ".join(lines[:start]).lower()))
    width = int(declared.get("width", len(next(iter(rows.values()), ""))))
    for number, line in rows.items():
        if unknown := set(line) - set(FREE_CELLS + BLOCKED_CELLS):
            raise ValueError(f"line {number}: {min(unknown)!r} is neither a free cell nor a wall")
        if len(line) != width:
            raise ValueError(f"line {number}: expected {width} cells, found {len(line)}")
    if len(rows) != int(declared.get("height", len(rows))):
        raise ValueError(f"the header promises {declared['height']} rows, but {len(rows)} follow")
    cells = np.frombuffer("".join(rows.values()).encode(), np.uint8).reshape(len(rows), width)
    return _grid(np.isin(cells, list(FREE_CELLS.encode())))


def _grid(free: np.ndarray) -> Listing:
    number = free.cumsum().reshape(free.shape) - 1
    right, down = free[:, :-1] & free[:, 1:], free[:-1] & free[1:]
    first = np.concatenate([number[:, :-1][right], number[:-1][down]])
    second = np.concatenate([number[:, 1:][right], number[1:][down]])
    pos = np.argwhere(free)[:, ::-1].copy()
    ids = [f"{column}_{row}" for column, row in pos.tolist()]
    source, target = np.concatenate([first, second]), np.concatenate([second, first])
    return Listing("grid map", ids, source, target, None, False, ("4-connected",), pos)
