"""Finding sets of rows that may be put in any order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from symtorch.diagnose.discovery.layouts import MAX_COLUMNS, Layout, column_count, layouts
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.discovery.variables import Variables

MAX_LAYOUTS = 16
MAX_PAIRS = 4
# The share of the steps that is kept for other kinds of map.
RESERVE = 0.6
STOPPED = "The search for rows that may be reordered stopped at its limit."

Test = Callable[[list[int]], bool]


def find_permutations(search: Search) -> list[np.ndarray]:
    """Add the permutations that hold; return each one's table `(rows, entries)` of flat entries."""
    if column_count(search.real) > MAX_COLUMNS:
        search.warn(f"No reordering of rows was tried, as there are over {MAX_COLUMNS:,} entries.")
        return []
    used: set[int] = set()
    tried, reserve = 0, RESERVE * search.probe.budget.steps_left
    for layout in layouts(search.real):
        table = layout.table
        free = [row for row, columns in enumerate(table.tolist()) if used.isdisjoint(columns)]
        if len(free) < len(table):
            continue
        if (tried := tried + 1) > MAX_LAYOUTS or search.is_stuck:
            search.warn(STOPPED)
            break
        while len(rows := _interchangeable(free, partial(_plausible, search, layout, reserve))) > 2:
            part = layout.declare(search.real.spaces, rows)
            alone = search.load({"permutation": part})
            if alone is not None and _are_axes(search, alone):
                break
            if alone is not None and search.admit(alone, search.with_part("permutation", part)):
                used.update(table[rows].flat)
            free = [row for row in free if row not in rows]
    return [rows.table for rows in getattr(search.group, "sets", [])]


def _are_axes(search: Search, permutation: Any) -> bool:
    """Whether three rows are x, y and z, of which one may be mirrored; their turns say more."""
    (rows,), spaces = permutation.sets, search.real.spaces
    if len(rows.table) != 3:
        return False
    entries = np.arange(sum(map(flatdim, spaces)))
    mirror = Variables(spaces, {}, []).declare(entries, 1 - 2 * np.isin(entries, rows.table[0]))
    single = search.load({"generators": [mirror]})
    return single is not None and single.order != 1 and search.plausible(single)


def _plausible(search: Search, layout: Layout, reserve: float, rows: list[int]) -> bool:
    if search.probe.budget.steps_left < reserve:
        search.warn(STOPPED)
        return False
    declared = layout.declare(search.real.spaces, rows)
    return search.plausible(search.load({"permutation": declared}), closely=True)


def _interchangeable(rows: list[int], plausible: Test) -> list[int]:
    """All the rows; or else some pair that may trade places, with every other row like it."""
    if len(rows) < 3 or plausible(rows):
        return rows
    pairs = (
        [rows[i], rows[i + 1]]
        for i in np.unique(np.linspace(0, len(rows) - 2, MAX_PAIRS, dtype=int))
    )
    pair = next(filter(plausible, pairs), None)
    return (
        pair + _like(pair[0], [row for row in rows if row not in pair], plausible) if pair else []
    )


def _like(model: int, rows: list[int], plausible: Test) -> list[int]:
    """Those of `rows` that may trade places with `model`, by halving."""
    if plausible([model, *rows]):
        return rows
    half = len(rows) // 2
    return (
        _like(model, rows[:half], plausible) + _like(model, rows[half:], plausible) if half else []
    )
