"""Edge lists: SNAP, KONECT, CSV and networkx, with numbered or named nodes."""

import re

import numpy as np
from numpy.typing import NDArray

from symtorch.graph.files.graph_file import Listing, typed_ids
from symtorch.graph.files.text import Row, Table, as_whole, is_number

_SUFFIX = r"(node)?(id|name)?"
_SOURCE = re.compile(rf"(source|src|from|start|origin){_SUFFIX}")
_TARGET = re.compile(rf"(target|tgt|dst|dest|destination|to|end){_SUFFIX}")
_PAIR = re.compile(r"(node|id|vertex)(1 \1\s?2|a \1b)|u v|i j")
_WEIGHT = re.compile(r"(edge)?(weights?|w|value|count|prob|probability|strength)")
_NOT_A_WEIGHT = re.compile(r"(edge)?(id|key|index|label|type|year|date|time|timestamp|unixts)?")
_MISSING = re.compile(r"(?i)nan|n/?a|null|none|inf|-|#.*")
_ATTRIBUTES = re.compile(r"\{[^{}\n]*\}$", re.MULTILINE)


def parse_edge_list(text: str, header: bool | None, weight: str | bool | None) -> Listing:
    """Read one edge from each row. ``header`` and ``weight`` are as in ``read_graph``."""
    table = Table.parse(_without_attribute_dicts(text))
    titles, table = _split_header(table, header)
    names = [_plain(title) for title in titles]
    ends = _end_columns(names)
    width = len(names) or table.width
    table.require_width(max(ends) + 1 if names else max(width, 2), max(width, 2))
    weights, notes = _weights(table, titles, ends, weight)
    source, target = map(table.column, ends)
    comments = "\n".join(table.comments.values())
    if re.match(r"%\s*bip\b", comments):
        source, target = [f"L{name}" for name in source], [f"R{name}" for name in target]
        notes.append("bipartite, with L and R before the two sides' ids")
    node_id, places = _number_nodes(table, source + target)
    rows, columns = places.reshape(2, -1)
    named = [name.casefold() for name in node_id if isinstance(name, str)]
    if len(set(named)) < len(named):
        notes.append("names that differ in case kept apart")
    directed = _stated_direction(comments, table, names)
    form = "edge list with a header" if titles else "edge list"
    return Listing(form, node_id, rows, columns, weights, directed, tuple(notes), lines=table.lines)


def _number_nodes(table: Table, cells: list[str]) -> tuple[list[int] | list[str], NDArray]:
    """The sorted ids, and the place among them of each cell: all sources, then all targets."""
    ids = typed_ids(cells)
    if isinstance(ids[0], str):
        ids = typed_ids(map(as_whole, cells))
    if isinstance(ids[0], int):
        distinct, places = np.unique(ids, return_inverse=True)
        return distinct.tolist(), places
    names = sorted(set(cells))
    if missing := _missing_numbers(names):
        row = min(cells.index(name) % len(table.rows) for name in missing[:10])
        raise ValueError(f"line {table.lines[row]}: a node's id is missing")
    table.refuse_comments_that_may_be_rows()
    place = {name: index for index, name in enumerate(names)}
    return names, np.array([place[cell] for cell in cells])


def _missing_numbers(names: list[str]) -> list[str]:
    """Marks such as NaN, if all the other names are numbers."""
    words = [name for name in names if not is_number(name)]
    return words if all(map(_MISSING.fullmatch, words)) else []


def _without_attribute_dicts(text: str) -> str:
    """networkx ends each line with a dict, such as ``{'weight': 2.0}``; keep only the weight."""
    default = "1" if "'weight':" in text else ""

    def weight(attributes: re.Match[str]) -> str:
        found = re.search(r"'weight': (?:np\.\w+\()?([^,)}]+)", attributes[0])
        return found[1] if found else default

    return _ATTRIBUTES.sub(weight, text) if re.search(r"\{['}]", text) else text


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _names_the_ends(row: Row) -> bool:
    names = [_plain(title) for title in row]
    by_role = any(map(_SOURCE.fullmatch, names)) and any(map(_TARGET.fullmatch, names))
    return by_role or _PAIR.fullmatch(" ".join(names[:2])) is not None


def _split_header(table: Table, header: bool | None) -> tuple[Row, Table]:
    """The column titles, if any, and the rows below them. Title lines above are skipped."""
    rows, width = table.rows, table.width
    if header is False:
        return (), table
    leading = 0
    while leading < min(len(rows), 20) and _is_foreign(rows, leading):
        if _names_the_ends(rows[leading]):
            return rows[leading], table.after(leading + 1)
        leading += 1
    full = [index for index in range(leading) if len(rows[index]) == width]
    if words := [index for index in full if _has_words_over_numbers(rows[index], rows[-1])]:
        return rows[words[-1]], table.after(words[-1] + 1)
    start = full[0] if full else leading
    if header:
        return table.after(start).rows[0], table.after(start + 1)
    if full and len(rows) > start + 1:
        raise ValueError(
            f"line {table.lines[start]}: {' '.join(rows[start])!r} could be a header or an edge; "
            "pass header=True or header=False (--header, --no-header)"
        )
    return _header_in_comment(table, width), table.after(start)


def _is_foreign(rows: list[Row], index: int) -> bool:
    """Whether a row starts with words that are not nodes anywhere below."""
    names = set(rows[index][:2])
    if is_number(rows[index][0]) or (
        len(rows[index]) == len(rows[-1]) and any(map(is_number, names))
    ):
        return False
    if len(rows[index]) != len(rows[-1]):
        names = {name for name in names if not is_number(name)}
    return all(names.isdisjoint(row[:2]) for row in rows[index + 1 :])


def _has_words_over_numbers(row: Row, data: Row) -> bool:
    return any(is_number(low) and not is_number(top) for top, low in zip(row, data, strict=False))


def _header_in_comment(table: Table, width: int) -> Row:
    """SNAP and ``numpy.savetxt`` put the titles in the last comment above the rows."""
    comment = table.comments.get(table.lines[0] - 1, "")
    titles = tuple(re.findall(r"[^\s#%,;|]+", comment))
    return titles if len(titles) == width and _names_the_ends(titles) else ()


def _end_columns(names: list[str]) -> tuple[int, int]:
    source, target = (_find(pattern, names) for pattern in (_SOURCE, _TARGET))
    if source is not None and target is not None:
        return source, target
    if names[1:2] == ["weight"]:
        raise ValueError("the header has no second column of nodes before the weights")
    # pandas writes its row numbers first, under an empty title.
    return (1, 2) if len(names) > 2 and not names[0] else (0, 1)


def _find(pattern: re.Pattern[str], names: list[str]) -> int | None:
    return next((index for index, name in enumerate(names) if pattern.fullmatch(name)), None)


def _weights(
    table: Table, titles: Row, ends: tuple[int, int], weight: str | bool | None
) -> tuple[NDArray | None, list[str]]:
    """The weights, if any, and notes on the columns that were used and ignored."""
    column = _weight_column(table, titles, ends, weight)
    labels = [repr(title) for title in titles] or [str(index + 1) for index in range(table.width)]
    unused = [label for index, label in enumerate(labels) if index not in (*ends, column)]
    notes = [f"column {label} ignored" for label in unused]
    if column is None:
        return None, notes
    table.require_width(column + 1, len(labels))
    return table.numbers(column), [f"weights from column {labels[column]}", *notes]


def _weight_column(
    table: Table, titles: Row, ends: tuple[int, int], weight: str | bool | None
) -> int | None:
    names = [_plain(title) for title in titles]
    if weight is False:
        return None
    if isinstance(weight, str):
        if _plain(weight) not in names:
            raise ValueError(f"no column is called {weight!r}; the header has {list(titles)}")
        return names.index(_plain(weight))
    if not names:
        numeric = table.width > 2 and any(is_number(row[2]) for row in table.rows)
        return 2 if numeric else None
    if (
        column := names.index("weight") if "weight" in names else _find(_WEIGHT, names)
    ) is not None:
        return column
    for index, (name, cell) in enumerate(zip(names, table.rows[0], strict=False)):
        if index not in ends and is_number(cell) and not _NOT_A_WEIGHT.fullmatch(name):
            raise ValueError(
                f"line {table.lines[0]}: is {cell} in column {titles[index]!r} a weight? Pass "
                f"weight={titles[index]!r} (--weight) or weight=False (--unweighted)"
            )
    return None


def _stated_direction(comments: str, table: Table, names: list[str]) -> bool | None:
    """From KONECT's first line, SNAP's comments or Gephi's Type column."""
    if konect := re.match(r"%\s*(asym|sym|bip)\b", comments):
        return konect[1] == "asym"
    if snap := re.search(r"(?im)^[#%]+\s*(un)?directed\b(?!\s*[:=]?\s*(false|no|0)\b)", comments):
        return not snap[1]
    if "type" not in names:
        return None
    column = names.index("type")
    kinds = ["".join(row[column : column + 1]).lower() for row in table.rows]
    if {"directed", "undirected"} <= set(kinds):
        line = table.lines[max(kinds.index("directed"), kinds.index("undirected"))]
        raise ValueError(f"line {line}: directed and undirected edges are mixed")
    return {"directed": True, "undirected": False}.get(kinds[0])
