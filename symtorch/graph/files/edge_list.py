"""Tables of edges, as SNAP, KONECT, spreadsheets and networkx write them, and adjacency tables."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symtorch.graph.files.columns import end_columns, names_the_ends, weight_column
from symtorch.graph.files.graph_file import Listing, Options, typed_ids
from symtorch.graph.files.table import HEADER_OPTION, Row, Table, read_table
from symtorch.graph.files.text import as_whole, is_number

_MISSING = re.compile(r"(?i)nan|n/?a|null|none|inf|-|#.*")
_KONECT = re.compile(r"%\s*(asym|sym|bip)\b\s*(\w*)")


def parse_edge_list(text: str, options: Options) -> Listing:
    """One edge on each row."""
    table = read_table(_without_attribute_dicts(text), options.header, names_the_ends)
    layout, weighting = konect.groups() if (konect := _KONECT.match(text.lstrip())) else ("", "")
    if not (konect or options.format or options.columns or names_the_ends(table.titles)):
        _refuse_other_layouts(table, options.header)
    ends = end_columns(table, options.columns)
    weight = False if weighting == "unweighted" and options.weight is None else options.weight
    column = weight_column(table, ends, weight, third_is_weight=bool(konect))
    source, target = (table.column(end) for end in ends)
    if layout == "bip":
        source, target = tuple(f"L{name}" for name in source), tuple(f"R{name}" for name in target)
    node_id, (rows, columns) = _number_nodes(source + target, table.lines)
    listing = Listing(
        "edge list with a header" if table.titles else "edge list",
        node_id,
        rows,
        columns,
        None if column is None else table.numbers(column, options.decimal),
        layout == "asym" if konect else _stated_direction(table),
        _notes(table, ends, column, node_id, bipartite=layout == "bip"),
        lines=table.lines,
    )
    # These kinds of KONECT file list an edge each time that it occurs, with either end first.
    repeats = layout == "sym" and weighting.startswith(("positive", "multi"))
    return listing.both_ways() if repeats and not options.directed else listing


def parse_adjacency(text: str, options: Options) -> Listing:
    """A square table of weights. Titles, or a first column of names, give the ids."""
    table = read_table(text, options.header, lambda row: False)
    size = len(table.lines)
    if (first := len(table.columns) - size) not in (0, 1):
        raise ValueError(f"{size} rows of {len(table.columns)} columns are no adjacency matrix")
    names = table.column(0) if first else table.titles
    if len(set(names)) < len(names) or (table.titles and table.titles[first:] != names):
        raise ValueError("the rows and columns must name the same nodes, once each and in order")
    matrix = np.stack([table.numbers(first + i, options.decimal) for i in range(size)], 1)
    source, target = matrix.nonzero()
    weights = None if options.weight is False else matrix[source, target]
    node_id, directed = typed_ids(names) or list(range(size)), bool((matrix != matrix.T).any())
    return Listing("adjacency matrix", node_id, source, target, weights, directed)


def _without_attribute_dicts(text: str) -> str:
    """networkx ends each line with a dict, such as ``{'weight': 2.0}``; keep only the weight."""
    default = "1" if "'weight':" in text else ""

    def weight(attributes: re.Match[str]) -> str:
        found = re.search(r"'weight': (?:np\.\w+\()?([^,)}]+)", attributes[0])
        return found[1] if found else default

    return re.sub(r"(?m)\{('[^{}\n]*)?\}[ \t]*$", weight, text) if "{" in text else text


def _refuse_other_layouts(table: Table, header: bool | None) -> None:
    """Some tables would pass for lists of edges, and give a wrong graph."""
    size, columns = len(table.lines), [table.column(0), table.column(1), *table.columns[2:]]
    named = table.titles[1:] == columns[0] or not is_number(columns[0][0])
    square = columns[named:] if len(columns) - named == size > 2 else []
    if square and all(is_number(cell) for column in square for cell in column[:100]):
        no_loops = all(column[i].strip("0.,") == "" for i, column in enumerate(square))
        if size > 3 or named or no_loops or set(columns[0] + columns[1]) <= {"0", "1"}:
            raise ValueError(
                "a square table of numbers could be an adjacency matrix or a list of edges; pass "
                "format='adjacency' or format='edges' (--format)"
            )
    first = [column[0] for column in columns]
    counts = header is None and not table.titles and first[-1] == str(size - 1) and size > 2
    if counts and first[0].isdecimal() and int(first[0]) >= len({*columns[0][1:], *columns[1][1:]}):
        raise ValueError(
            f"line {table.lines[0]}: {' '.join(first)!r} could be the counts of nodes and edges, "
            f"or an edge; {HEADER_OPTION}"
        )


def _number_nodes(cells: Row, lines: list[int]) -> tuple[list[int] | list[str], NDArray]:
    """The sorted ids, and the places among them `(2, edges)` of all sources, then all targets."""
    names = list(dict.fromkeys(cells))
    ids: Any = typed_ids(names)
    if isinstance(ids[0], str):
        words = [name for name in names if not is_number(name)]
        if words and all(map(_MISSING.fullmatch, words)):
            line = lines[cells.index(words[0]) % len(lines)]
            raise ValueError(f"line {line}: a node's id is missing")
        whole = typed_ids(map(as_whole, names))
        ids = whole if isinstance(whole[0], int) else ids
    place_of_id = {each: place for place, each in enumerate(sorted(set(ids)))}
    place = {name: place_of_id[each] for name, each in zip(names, ids, strict=True)}
    return list(place_of_id), np.array([place[cell] for cell in cells]).reshape(2, -1)


def _notes(
    table: Table, ends: tuple[int, int], weights: int | None, ids: list[Any], bipartite: bool
) -> tuple[str, ...]:
    labels = [*map(repr, table.titles)] or [str(i + 1) for i in range(len(table.columns))]
    notes = [] if weights is None else [f"weights from column {labels[weights]}"]
    notes += [f"column {x} ignored" for i, x in enumerate(labels) if i not in (*ends, weights)]
    if bipartite:
        notes.append("bipartite, with L and R before the two sides' ids")
    if isinstance(ids[0], str) and len({name.casefold() for name in ids}) < len(ids):
        notes.append("names that differ in case kept apart")
    return tuple(notes)


def _stated_direction(table: Table) -> bool | None:
    """From SNAP's comments or Gephi's Type column."""
    stated = r"(?im)^[#%]+\s*(un)?directed\b(?!\s*[:=]?\s*(false|no|0)\b)"
    if snap := re.search(stated, "\n".join(table.comments)):
        return not snap[1]
    if "type" not in table.names:
        return None
    kinds = [cell.lower() for cell in table.columns[table.names.index("type")]]
    if {"directed", "undirected"} <= set(kinds):
        line = table.lines[max(kinds.index("directed"), kinds.index("undirected"))]
        raise ValueError(f"line {line}: directed and undirected edges are mixed")
    return {"directed": True, "undirected": False}.get(kinds[0])
