"""Formats whose edges have named attributes: GML and Pajek through igraph, and GraphML."""

import html
import re
import tempfile
import warnings
from collections.abc import Collection, Iterable
from typing import Any
from xml.etree import ElementTree

import numpy as np

from symtorch.graph.files.graph_file import Listing, Options, check_size, typed_ids

_BARE_POINT = r"\.(?:(?!\d)|(?<!\d\.))"


def parse_gml(text: str, options: Options) -> Listing:
    """A node goes by its label if all have different ones, or else by its id."""
    if len(re.findall(r"graph\s*\[", text)) > 1:
        _require_one_graph(len(re.findall(r"\bgraph\s*\[", re.sub(r'"[^"]*"|#.*', "", text))))
    if re.search(_BARE_POINT, text):  # GML allows 1.E-07 and .5, and igraph does not
        text = re.sub(rf'("[^"]*")|{_BARE_POINT}', _with_digits_on_both_sides, text)
    graph = _read_with_igraph("GML", text)
    names = _labels(graph, "label") or _labels(graph, "id")
    if "&" in text:  # igraph decodes five entities, and networkx writes é as &#233;
        names = [re.sub(r"&#?\w+;", lambda found: html.unescape(found[0]), name) for name in names]
    listing = _listing("GML", names, graph, options)
    return listing if graph.is_directed() else listing.both_ways()


def parse_pajek(text: str, options: Options) -> Listing:
    """Arcs go one way, and edges both."""
    # igraph stops at an empty line, and takes the last section's direction for all.
    sections = re.split(r"(?m)^(?=\*)", re.sub(r"(?m)^\s+", "", text + "\n"))
    vertices, edges, arcs = (
        "".join(each for each in sections if each.lower().startswith(kinds))
        for kinds in ("*vertices", "*edges", ("*arcs", "*matrix"))
    )
    if not (size := re.match(r"\S+\s+(\d+)", vertices)):
        raise ValueError("not valid Pajek: it has no line such as `*Vertices 10`")
    _require_one_graph(len(re.findall(r"(?im)^\*vertices", vertices)))
    check_size(int(size[1]))
    undirected = _read_with_igraph("Pajek", vertices + edges).ecount()
    graph = _read_with_igraph("Pajek", vertices + re.sub(r"(?im)^\*edges", "*arcs", edges) + arcs)
    graph.vs["id"] = range(1, graph.vcount() + 1)
    listing = _listing("Pajek", _labels(graph, "name") or _labels(graph, "id"), graph, options)
    listing = listing._replace(directed=graph.ecount() > undirected)
    return listing.both_ways(np.arange(graph.ecount()) < undirected)


def parse_graphml(text: str, options: Options) -> Listing:
    """Nested graphs are part of the one that holds them.

    igraph would drop their nodes and any weight declared `for="all"`, and it refuses the two keys
    that networkx writes for weights that are partly whole.
    """
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid GraphML: {error}") from None
    space = root.tag.removesuffix("graphml")
    if space == root.tag or next(root.iter(f"{space}hyperedge"), None) is not None:
        raise ValueError("not valid GraphML: it needs a <graphml> of edges with two ends")
    _require_one_graph(len(root.findall(f"{space}graph")))
    edges, mirrored = [], []
    for graph in root.iter(f"{space}graph"):
        direction = "true" if graph.get("edgedefault") == "directed" else "false"
        edges += (own := graph.findall(f"{space}edge"))
        mirrored += [edge.get("directed", direction) not in ("true", "1") for edge in own]
    ends = [edge.get(end) for edge in edges for end in ("source", "target")]
    names = dict.fromkeys([node.get("id") for node in root.iter(f"{space}node")] + ends)
    if None in names:
        raise ValueError("not valid GraphML: a node has no id, or an edge lacks an end")
    place = {name: index for index, name in enumerate(names)}
    source, target = np.array([place[end] for end in ends], int).reshape(-1, 2).T
    listing = Listing(
        "GraphML", typed_ids(map(str, names)), source, target, None, not all(mirrored)
    )
    keys = [key for key in root.findall(f"{space}key") if key.get("for", "all") in ("edge", "all")]
    titles = {key.get("id"): key.get("attr.name", key.get("id", "")) for key in keys}
    title = _weight_name(titles.values(), options)
    defaults = (key.findtext(f"{space}default") for key in keys if titles[key.get("id")] == title)
    default = next(filter(None, defaults), None)
    weights = (
        next((data.text for data in edge if titles.get(data.get("key")) == title), default)
        for edge in edges
    )
    return _weighted(listing, title, weights).both_ways(np.array(mirrored, bool))


def _with_digits_on_both_sides(point: re.Match[str]) -> str:
    return point[1] or (".0" if point.string[point.start() - 1].isdigit() else "0.")


def _read_with_igraph(form: str, text: str) -> Any:
    import igraph  # slow to load

    # igraph reads from a file descriptor, and warns of each attribute that it skips.
    with tempfile.TemporaryFile() as file, warnings.catch_warnings(action="ignore"):
        file.write(text.encode())
        file.seek(0)
        try:
            return getattr(igraph.Graph, f"Read_{form}")(file)
        except igraph.InternalError as error:
            cause = re.sub(r"^Error at \S+ | -- .*", "", str(error))
            raise ValueError(f"not valid {form}: {cause}") from None


def _labels(graph: Any, attribute: str) -> list[str]:
    """Each node's value as text; nothing, unless all have different ones."""
    values = graph.vs[attribute] if attribute in graph.vs.attributes() else []
    # igraph holds numbers as floats, which are exact below 2^53, and a missing one as NaN.
    labels = [x if isinstance(x, str) else f"{x:.16g}" if abs(x) < 2**53 else "" for x in values]
    return labels if len(set(labels) - {""}) == len(labels) else []


def _listing(form: str, names: list[str], graph: Any, options: Options) -> Listing:
    if len(names) < graph.vcount():
        raise ValueError("each node needs a label of its own, or a whole id below 2^53")
    source, target = np.array(graph.get_edgelist(), int).reshape(-1, 2).T
    key = _weight_name(graph.es.attributes(), options)
    listing = Listing(form, typed_ids(names), source, target, directed=graph.is_directed())
    return _weighted(listing, key, graph.es[key] if key else [])


def _weight_name(names: Collection[str], options: Options) -> str | None:
    if isinstance(options.weight, str):
        if options.weight not in names:
            raise ValueError(f"no edge has the attribute {options.weight!r}, only {sorted(names)}")
        return options.weight
    usual = (name for each in ("weight", "value") for name in names if name.lower() == each)
    return None if options.weight is False else next(usual, None)


def _weighted(listing: Listing, key: str | None, values: Iterable[Any]) -> Listing:
    """An edge without the attribute weighs 1."""
    if key is None:
        return listing
    weights = np.array([1 if x is None or x == "" or x != x else x for x in values], float)
    return listing._replace(weight=weights, notes=(f"weights from {key!r}",))


def _require_one_graph(count: int) -> None:
    if count > 1:
        raise ValueError(f"the file holds {count} graphs; save the one that you want on its own")
