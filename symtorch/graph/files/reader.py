"""Choose a format and read a graph file."""

import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from symtorch.graph.files.edge_list import parse_edge_list
from symtorch.graph.files.formats import parse_grid_map, parse_markup, parse_matrix_market
from symtorch.graph.files.graph_file import GraphFile, assemble
from symtorch.graph.files.text import text_of

if TYPE_CHECKING:
    from torch_geometric.data import Data


def read_graph(
    path: str | PathLike[str],
    directed: bool | None = None,
    *,
    header: bool | None = None,
    weight: str | bool | None = None,
) -> "Data":
    """Read an edge list, Matrix Market, GML, GraphML or grid map file, gzipped or not.

    Args:
        directed: By default what the file says; an edge list that does not say is undirected.
        header: Whether an edge list has column titles, where its contents leave that open.
        weight: The column or attribute that holds the weights, or False to ignore them.

    Returns:
        ``edge_index`` (2, edges), ``edge_weight`` (edges,), ``num_nodes``, ``read_as`` (how the
        file was understood), ``pos`` (n, 2) for a map, and ``node_id``: the file's own ids, as an
        (n,) tensor if they are all integers and otherwise as a list of strings.
    """
    from torch_geometric.data import Data  # slow to load

    graph = read_graph_file(path, directed, header=header, weight=weight)
    named = isinstance(graph.node_id[0], str)
    return Data(
        edge_index=graph.edge_index,
        edge_weight=graph.edge_weight,
        num_nodes=graph.num_nodes,
        node_id=graph.node_id if named else torch.tensor(graph.node_id),
        read_as=graph.read_as,
        pos=graph.pos,
    )


def read_graph_file(
    path: str | PathLike[str],
    directed: bool | None = None,
    *,
    header: bool | None = None,
    weight: str | bool | None = None,
) -> GraphFile:
    """As ``read_graph``, without importing PyG."""
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with text_of(path) as text:
        opening = text[:1000].lstrip().lower()
        if suffix == ".mtx" or opening.startswith("%%matrixmarket"):
            listing = parse_matrix_market(text, weight)
        elif suffix == ".graphml" or opening.startswith(("<?xml", "<graphml")):
            listing = parse_markup(text, "GraphML", weight)
        elif suffix == ".gml" or re.search(r"(?m)^graph\s*\[", opening):
            listing = parse_markup(text, "GML", weight)
        elif suffix == ".map" or opening.startswith("type octile"):
            listing = parse_grid_map(text)
        else:
            listing = parse_edge_list(text, header, weight)
        return assemble(listing, directed)
