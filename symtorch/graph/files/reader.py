"""Choose a format and read a graph file."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from symtorch.graph.files.edge_list import parse_adjacency, parse_edge_list
from symtorch.graph.files.formats import parse_dimacs, parse_grid_map, parse_matrix_market
from symtorch.graph.files.graph_file import GraphFile, Listing, Options, assemble
from symtorch.graph.files.markup import parse_gml, parse_graphml, parse_pajek
from symtorch.graph.files.text import text_of
from symtorch.text import suggest

if TYPE_CHECKING:
    from torch_geometric.data import Data


class _Format(NamedTuple):
    """A file is taken to be in a format by a pattern in its opening, or else by its suffix."""

    parse: Callable[[str, Options], Listing]
    opening: str = "(?!)"
    suffix: str | None = None


FORMATS = {
    "mtx": _Format(parse_matrix_market, r"\A%%matrixmarket", ".mtx"),
    "graphml": _Format(parse_graphml, r"\A<(\?xml|graphml)", ".graphml"),
    "gml": _Format(parse_gml, r"^graph\s*\[", ".gml"),
    "pajek": _Format(parse_pajek, r"^\*vertices\s"),
    "dimacs": _Format(parse_dimacs, r"\A(c\b.*\n|\n)*+p[ \t]+[a-z]+[ \t]+\d+[ \t]+\d"),
    "map": _Format(
        parse_grid_map, r"\Atype octile|\A(?=.*[.#@])[.#@gsotw]+ *\n[.#@gsotw \n]+\Z", ".map"
    ),
    "adjacency": _Format(parse_adjacency),
    "edges": _Format(parse_edge_list),
}
_UNREAD = {
    "JSON": r"[\[{]\s*[\[{\"]",
    "Graphviz": r"(strict\s+)?(di)?graph\b.*\s*\{(?![}'])",
}


def read_graph(path: str | PathLike[str], directed: bool | None = None, **options: Any) -> Data:
    """Read a graph file, gzipped or not. The arguments are those of ``read_graph_file``.

    Returns:
        ``edge_index`` (2, edges), ``edge_weight`` (edges,), ``num_nodes``, ``read_as`` (how the
        file was understood), ``pos`` (n, 2) for a map, and ``node_id``: the file's own ids, as an
        (n,) tensor if they are all integers and otherwise as a list of strings.
    """
    from torch_geometric.data import Data  # slow to load

    graph = read_graph_file(path, directed, **options)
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
    weight: str | int | None = None,
    format: str | None = None,
    columns: tuple[str | int, str | int] | None = None,
    decimal: str | None = None,
) -> GraphFile:
    """Read a graph file without importing PyG. Each option settles what a file leaves open.

    Args:
        directed: By default what the file says; an edge list that does not say is undirected.
        header: Whether a table's first row is something other than an edge.
        weight: The column or attribute that holds the weights, or False to ignore them.
        format: One of ``FORMATS``.
        columns: The columns of an edge's source and target, by title or by number from 1.
        decimal: A table's decimal mark, "." or ",". The other may then separate thousands.
    """
    if format is not None and (format := format.lower()) not in FORMATS:
        raise ValueError(f"{format!r} is no graph format; {suggest(format, FORMATS)}")
    options = Options(directed, header, weight, format, columns, decimal)
    with text_of(Path(path)) as text:
        parse = FORMATS[format or _format_of(Path(path), text)].parse
        return assemble(parse(text, options), directed)


def _format_of(path: Path, text: str) -> str:
    opening = text[:20_000].lstrip().lower()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for name, pattern in _UNREAD.items():
        if re.match(pattern, opening):
            raise ValueError(f"{name} is not read; save the graph as GraphML or CSV")
    by_content = (name for name, each in FORMATS.items() if re.search(each.opening, opening, re.M))
    by_suffix = (name for name, each in FORMATS.items() if each.suffix == suffix)
    return next(by_content, None) or next(by_suffix, "edges")
