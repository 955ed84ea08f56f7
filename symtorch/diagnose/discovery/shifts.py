"""Finding entries that may be shifted together by any amount."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.discovery.rotations import along_last_axis
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.state.physics import Physics
from symtorch.symmetry.spaces import join, leaves

UNBOUNDED = 1e30
# A place changes little in one step, beside its spread.
SLOW = 0.4
MAX_TRIED = 300
MAX_JOINED, MAX_STRIDE = 3, 4
# In standard deviations. The far one is past any wall that random play has not reached.
NEAR, FAR = 2, 20


def find_shifts(search: Search, sets: list[np.ndarray], among: np.ndarray | bool = True) -> None:
    """Add the shifts of the columns `among` that hold. They move the rows of each set alike."""
    shifted: set[int] = set()
    places = _places(search.real, sets, among)
    if places and search.probe.simulator is None:
        search.warn("No shift was tried, as that takes a simulator whose state can be set.")
        return
    for tried, chosen in enumerate(dict.fromkeys(_subsets(len(places)))):
        if tried == MAX_TRIED:
            search.warn("The search stopped at its limit of shifts, and left others untried.")
            return
        columns = np.sort(np.concatenate([places[each] for each in chosen]))
        if shifted.isdisjoint(chosen) and _admit(search, columns):
            shifted.update(chosen)


def coordinates(search: Search, physics: Physics) -> np.ndarray:
    """The columns that show a place in a MuJoCo simulation, or a number that the task holds."""
    if search.probe.simulator is None:
        return np.zeros(search.real.width, bool)
    stage = search.probe.simulator.stage
    wanted = stage.reader.shown.copy()
    wanted[: physics.size] &= physics.places[: len(wanted)]
    rows = slice(None, None, len(stage.states) // 64 + 1)
    return (
        np.isclose(stage.sample.obs[rows, :, None], stage.states[rows, None, wanted]).all(0).any(1)
    )


def _admit(search: Search, columns: np.ndarray) -> bool:
    declared, spread = _declare(search.real, columns), search.real.obs[:, columns].std(0).max()
    # A small shift comes first, as a wrong large one can make a simulator blow up.
    for reach in (NEAR, FAR):
        part = search.load({"translation": declared | {"limit": reach * float(spread)}})
        if part is None or not search.looks_right(part):
            return False
    return part is not None and search.admit(part, search.with_part("translation", declared))


def _places(real: Sample, sets: list[np.ndarray], among: np.ndarray | bool) -> list[np.ndarray]:
    """The columns that may be coordinates, each with its copies and its fellows in other rows."""
    spread, unbounded = real.obs.std(0), (np.abs(real.obs_columns.bounds()) > UNBOUNDED).all(0)
    slow = np.flatnonzero(among & unbounded & (real.change[:, : real.width].std(0) < SLOW * spread))
    label = np.unique(real.obs[:: len(real) // 256 + 1, slow], axis=1, return_inverse=True)[
        1
    ].ravel()
    flat = _flat_entries(real)[slow]
    for fellows in (each for table in sets for each in table.T):
        joined = np.isin(label, label[np.isin(flat, fellows)])
        label[joined] = label[joined].min(initial=len(slow))
    return sorted((slow[label == each] for each in np.unique(label)), key=min)


def _flat_entries(real: Sample) -> np.ndarray:
    """Where each column of a Box lies in the flat encoding, in which a Discrete is one-hot."""
    spaces, parts = leaves(real.spaces[0]).values(), real.obs_columns.slices.values()
    starts = np.cumsum([0, *map(flatdim, spaces)])
    return np.concatenate(
        [start + np.arange(at.stop - at.start) for start, at in zip(starts, parts, strict=False)]
    )


def _subsets(count: int) -> Iterator[tuple[int, ...]]:
    """Single places, pairs, one coordinate of every object, and then triples."""
    for size in range(1, MAX_JOINED + 1):
        yield from combinations(range(count), size)
        if size == 2:
            strides = ((first, step) for step in range(MAX_STRIDE, 0, -1) for first in range(step))
            yield from (
                tuple(range(first, count, step)) for first, step in strides if first < count
            )


def _declare(real: Sample, columns: np.ndarray) -> dict[str, Any]:
    space, parts = real.spaces[0], real.obs_columns.slices.values()
    declared = (
        along_last_axis(
            leaf, columns[(columns >= at.start) & (columns < at.stop)] - at.start, "entries"
        )
        for leaf, at in zip(leaves(space).values(), parts, strict=True)
    )
    return {"obs": join(space, declared)}
