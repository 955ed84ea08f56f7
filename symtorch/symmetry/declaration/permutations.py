"""A set of interchangeable rows, from its declaration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete, flatdim

from symtorch.symmetry.composed.affine import entry_name
from symtorch.symmetry.composed.factors import Rows
from symtorch.symmetry.declaration.notation import ROLES, Axis, as_list, is_integer, keyed
from symtorch.symmetry.declaration.selections import Selection, selections
from symtorch.symmetry.spaces import Spaces, SymmetryError, bounds, categories, is_categorical

_KEYS = ("axis", "frames", "rows", "fixed", "start", "size", "count")


def parse_permutation(
    declared: Any, where: str, spaces: Spaces, names: Mapping[str, Any], check_bounds: bool
) -> Rows:
    selected = list(selections(spaces, keyed(declared, where, ROLES, ROLES), names, where))
    if not any(each.role == "obs" for each in selected):
        raise SymmetryError(f"{where}.obs selects no rows: write {{axis: 0}} for those of an array")
    pieces = [(each, piece) for each in selected for piece in as_list(each.declared)]
    explicit = [(each, *_stretch(each, piece)) for each, piece in pieces if not _is_all(piece)]
    implied = [(each, *_stretch(each, _all(each))) for each, piece in pieces if _is_all(piece)]
    _, first, fixed = (explicit or implied)[0]
    count, tables = len(first) - len(fixed), []
    for position, (selection, table, own) in enumerate([*explicit, *implied]):
        follows = position >= len(explicit) and len(table) == len(first)
        tables.append(np.delete(table, fixed if follows else own, 0))
        if len(tables[-1]) != count:
            raise SymmetryError(
                f"{selection.where} has {len(tables[-1])} rows where the set has {count}: `size` "
                "gives the entries of a row, and `fixed` the rows that stay"
            )
        if check_bounds and not is_categorical(selection.leaf):
            _require_alike(selection, tables[-1])
        tables[-1] += selection.start
    table = np.hstack(tables)
    entries, counts = np.unique(table, return_counts=True)
    if len(repeated := entries[counts > 1]):
        raise SymmetryError(f"{where} lists {entry_name(spaces, repeated[0])} twice")
    return Rows(where, sum(map(flatdim, spaces)), table[:, table[0].argsort()])


def _is_all(piece: Any) -> bool:
    return isinstance(piece, str) and piece.lower() == "all"


def _all(selection: Selection) -> dict[str, Any]:
    return {"axis": 0} if len(selection.leaf.shape) > 1 else {}


def _stretch(selection: Selection, piece: Any) -> tuple[np.ndarray, list[int]]:
    """The leaf's entries in each row, `(rows, columns)`, and which of those rows are fixed."""
    leaf, where, multi = selection.leaf, selection.where, isinstance(selection.leaf, MultiDiscrete)
    if not isinstance(piece, Mapping):
        raise SymmetryError(
            f"{where} takes `all` or a mapping, such as {{axis: 0}} or {{rows: [1, 2]}}, "
            f"not {selection.declared!r:.80}"
        )
    fields = keyed(piece, where, (*_KEYS, "values") if multi else _KEYS)
    if "values" in fields:
        return _named_by_values(selection, fields)
    if len(leaf.shape) > 1 and "axis" not in fields:
        raise SymmetryError(
            f"{where} needs `axis`: the one along which the rows of {leaf.shape} lie"
        )
    # Names are usually those of the columns, so they need fit the rows only where they are used.
    rows = (row for key in ("rows", "fixed", "start") for row in as_list(fields.get(key, [])))
    named = any(isinstance(x, str) and not _is_all(x) for row in rows for x in as_list(row))
    layout = (selection if named else selection._replace(names=None)).layout(fields)
    blocks, fixed = _blocks(layout.axis, fields)
    table = np.hstack(list(layout.tuples(blocks).reshape(layout.outer, len(blocks), -1)))
    if not multi:
        return table, fixed
    starts, counts = categories(leaf)
    if np.ptp(np.delete([starts[table], counts[table]], fixed, 1), axis=1).any():
        raise SymmetryError(f"{where} leaves the space: it exchanges unlike components")
    firsts, widths = (counts.cumsum() - counts)[table], counts[np.delete(table, fixed, 0)[0]]
    return firsts.repeat(widths, 1) + np.concatenate([np.arange(each) for each in widths]), fixed


def _named_by_values(selection: Selection, fields: dict[str, Any]) -> tuple[np.ndarray, list[int]]:
    """For components of a MultiDiscrete whose values are rows."""
    starts, counts = categories(selection.leaf)
    chosen = selection.layout(fields).mask(fields["values"])
    if len(kinds := set(zip(starts[chosen], counts[chosen], strict=True))) != 1:
        raise SymmetryError(f"{selection.where}.values needs components with the same values")
    ((start, count),) = kinds
    blocks, fixed = _blocks(Axis(count, None, selection.where, start), fields)
    return np.hstack([first + blocks for first in (counts.cumsum() - counts)[chosen]]), fixed


def _blocks(axis: Axis, fields: dict[str, Any]) -> tuple[np.ndarray, list[int]]:
    """The positions of each row along the axis, `(rows, size)`, and which rows are fixed."""
    if "rows" not in fields:
        blocks = _regular_blocks(axis, fields)
    elif clash := fields.keys() & {"start", "size", "count"}:
        raise SymmetryError(f"{axis.where} gives both `rows` and `{min(clash)}`")
    else:
        rows = [axis.entries(row) for row in as_list(fields["rows"])]
        if len({len(row) for row in rows}) != 1 or not rows[0]:
            raise SymmetryError(f"{axis.where}.rows needs rows with equal numbers of entries")
        blocks = np.array(rows)
    whole = np.array_equal(blocks.ravel(), np.arange(axis.size)) and blocks.shape[1] == 1
    by_row = axis if whole else Axis(len(blocks), None, f"{axis.where}.fixed")
    fixed = by_row.entries(fields.get("fixed", []))
    if len(blocks) - len(fixed) < 2:
        raise SymmetryError(f"{axis.where} must have at least 2 rows that move")
    return blocks, fixed


def _regular_blocks(axis: Axis, fields: dict[str, Any]) -> np.ndarray:
    start, size = axis.first(fields), fields.get("size", 1)
    for key in fields.keys() & {"size", "count"}:
        if not is_integer(fields[key]) or fields[key] < 1:
            raise SymmetryError(
                f"{axis.where}.{key} must be a positive integer, not {fields[key]!r:.80}"
            )
    room = axis.size - start
    count = fields.get("count", -(-room // size))
    if count * size > room:
        raise SymmetryError(
            f"{axis.where}: {count} rows of {size} do not fit the {room} entries from "
            f"{start + axis.start} on; `start` and `count` say where the rows lie"
        )
    return start + np.arange(count * size).reshape(count, size)


def _require_alike(selection: Selection, table: np.ndarray) -> None:
    ends = np.stack(bounds(selection.leaf))[:, table]
    if (ends != ends[:, :1]).any():
        raise SymmetryError(
            f"the map leaves the space: the rows of {selection.where} have different bounds. "
            "`fixed` keeps a special row in place; `check_bounds: false` is for a task that never "
            "comes near its bounds"
        )
