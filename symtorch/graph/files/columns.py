"""Which columns of an edge list hold the ends, and which the weights."""

import re
from collections.abc import Sequence

from symtorch.graph.files.table import Row, Table, plain
from symtorch.graph.files.text import is_number

_SOURCE = re.compile(r"(source|src|from|start|origin)(node)?(id|name)?")
_TARGET = re.compile(r"(target|tgt|dst|dest|destination|to|end)(node)?(id|name)?")
_PAIR = re.compile(r"(node|id|vertex)(1 \1\s?2|a \1b)|u v|i j")
_WEIGHT = re.compile(r"(edge)?(weights?|w|value|count|prob|probability|strength)")
_BOOKKEEPING = re.compile(r"(edge)?(id|key|index|label|type|year|date|time|timestamp|unixts)?")
_TIME = re.compile(r"[1-9]\d{7,}(\.\d*)?")  # 20240131, or Unix time
_COLUMNS_OPTION = "name the ends with columns=(SOURCE, TARGET) (--columns)"


def names_the_ends(row: Row) -> bool:
    names = [name for name in plain(row) if name]
    by_role = any(map(_SOURCE.fullmatch, names)) and any(map(_TARGET.fullmatch, names))
    return by_role or _PAIR.fullmatch(" ".join(names[:2])) is not None


def end_columns(table: Table, wanted: Sequence[str | int] | None) -> tuple[int, int]:
    names, columns = table.names, table.columns
    if wanted is not None:
        ends = [_find(table, each) for each in wanted]
        if len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError(f"an edge's ends are two columns, not {wanted}")
        return ends[0], ends[1]
    source, target = _first(_SOURCE, names), _first(_TARGET, names)
    if source is not None and target is not None:
        return source, target
    if names[1:2] == ["weight"]:
        raise ValueError("the header has no second column of nodes before the weights")
    if len(names) > 2 and not names[0]:  # pandas writes its row numbers under an empty title
        return 1, 2
    if len(columns) > 2 and not names_the_ends(table.titles) and _first(_WEIGHT, names) != 2:
        first, second, third = map(set, columns[:3])
        later_pair = second & third and (
            len(first) == len(table.lines) or not is_number(min(third))
        )
        if not first & second and (later_pair or _first(_BOOKKEEPING, names) == 0):
            raise ValueError(f"the first two columns have no node in common; {_COLUMNS_OPTION}")
    return 0, 1


def weight_column(
    table: Table, ends: tuple[int, int], wanted: str | int | None, third_is_weight: bool
) -> int | None:
    """`third_is_weight` says that the format rules out time stamps in the third column."""
    if wanted is not None and wanted is not True:
        return None if wanted is False else _find(table, wanted)
    names, columns = table.names, table.columns
    others = [i for i, cells in enumerate(columns) if i not in ends and any(map(is_number, cells))]
    if not names:
        if 2 in others and not third_is_weight and all(map(_TIME.fullmatch, columns[2])):
            raise _unclear(table, 2, "a time stamp")
        return 2 if 2 in others else None
    column = names.index("weight") if "weight" in names else _first(_WEIGHT, names)
    if column is not None and column not in ends:
        return column
    for index in others:
        if is_number(columns[index][0]) and not _BOOKKEEPING.fullmatch(names[index]):
            raise _unclear(table, index, "something else")
    return None


def _unclear(table: Table, index: int, other: str) -> ValueError:
    name = table.titles[index] if table.titles else index + 1
    return ValueError(
        f"line {table.lines[0]}: is {table.columns[index][0]} in column {name!r} a weight, or "
        f"{other}? Pass weight={name!r} (--weight) or weight=False (--unweighted)"
    )


def _first(pattern: re.Pattern[str], names: list[str]) -> int | None:
    return next((index for index, name in enumerate(names) if pattern.fullmatch(name)), None)


def _find(table: Table, wanted: str | int) -> int:
    """By its title, or else by its number from 1."""
    (name,), count = plain((str(wanted),)), len(table.columns)
    if name in table.names:
        return table.names.index(name)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= count:
        return int(wanted) - 1
    raise ValueError(f"no column is called {wanted!r}; there are {list(table.titles) or count}")
