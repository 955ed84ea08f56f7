"""The commonest maps of actions to and from a frame, as compiled loops.

This only speeds up `ComposedSymmetry`'s own maps on a CPU, and is tested against them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from symtorch.jit import jit
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.composed.turns import PlaneTurn
from symtorch.symmetry.maps import SignedPermutation
from symtorch.symmetry.spaces import SymmetryError

# Maps actions in place, given their elements and `undo`; False if one of either is out of range.
Loop = Callable[[np.ndarray, np.ndarray, bool], bool]


class ActionKernel:
    """Maps Discrete actions, and vectors whose entries are moved, negated and turned in pairs."""

    def __init__(self, folded: ComposedSymmetry) -> None:
        space, self._width = folded.action_space, folded.width
        self._shape, self._loop = space.shape, None
        self._dtypes: tuple[torch.dtype, ...] = ()
        if isinstance(space, Discrete) and len(folded.sets) <= 1:
            self._loop, self._dtypes = _for_choices(folded, space), (torch.int64,)
        elif isinstance(space, Box) and len(space.shape) == 1:
            self._loop, self._dtypes = _for_vectors(folded), (torch.float32, torch.float64)

    def __call__(self, element: Tensor, action: Tensor, undo: bool) -> Tensor | None:
        """The mapped actions, if this covers them and there is one element for each."""
        batch, shape = element.shape[:-1], self._shape or ()
        fits = action.shape == (*batch, *shape) and element.shape[-1:] == (self._width,)
        usual = action.dtype in self._dtypes and element.dtype is torch.float64
        if self._loop is None or not (fits and usual):
            return None
        elements = np.ascontiguousarray(element.numpy()).reshape(-1, self._width)
        moved = action.numpy().copy()
        if not self._loop(elements, moved.reshape(-1, *shape), undo):
            raise SymmetryError("an action or an element lies outside the quotient's spaces")
        return torch.from_numpy(moved)


def _for_choices(folded: ComposedSymmetry, space: Any) -> Loop:
    maps: Any = folded.finite_part.action.flat_maps
    sources = np.array([each.source for each in maps])
    table = folded.sets[0].table if folded.sets else np.zeros((1, 0), int)
    table = np.ascontiguousarray(table[:, table[0] >= folded.obs_size] - folded.obs_size)
    places = np.full((space.n, 2), -1)
    places[table] = np.moveaxis(np.indices(table.shape), 0, -1)
    return partial(_move_choices, int(space.start), sources, sources.argsort(), table, places)


def _for_vectors(folded: ComposedSymmetry) -> Loop | None:
    maps: Any = folded.finite_part.action.flat_maps
    if not all(isinstance(each, SignedPermutation) and not each.offset.any() for each in maps):
        return None
    pairs, entries = [], np.arange(folded.obs_size, folded.size)
    for whole, place in folded.placed:
        factor = whole.restricted(entries)
        vectors = factor.vectors if isinstance(factor, PlaneTurn) else np.zeros((0, 2), int)
        if len(factor.moved) > vectors.size:
            return None
        pairs += [(x, y, place.start) for x, y in vectors]
    sources, signs = np.array([x.source for x in maps]), np.array([x.sign for x in maps], float)
    return partial(_move_vectors, sources, signs, np.array(pairs, int).reshape(-1, 3))


@jit
def _move_vectors(
    sources: np.ndarray,
    signs: np.ndarray,
    pairs: np.ndarray,
    elements: np.ndarray,
    actions: np.ndarray,
    undo: bool,
) -> bool:
    """Each of `pairs` holds two entries of an action, and the place of their angle."""
    row = np.empty(actions.shape[1])
    for at in range(len(actions)):
        side = int(elements[at, 0]) if len(sources) > 1 else 0
        if not 0 <= side < len(sources):
            return False
        for i in range(len(row)):
            row[i] = actions[at, i] if undo else signs[side, i] * actions[at, sources[side, i]]
        for each in range(len(pairs)):
            i, j, angle = pairs[each, 0], pairs[each, 1], elements[at, pairs[each, 2]]
            cos, sin = np.cos(angle), np.sin(-angle if undo else angle)
            row[i], row[j] = cos * row[i] - sin * row[j], sin * row[i] + cos * row[j]
        for i in range(len(row)):
            if undo:
                actions[at, sources[side, i]] = signs[side, i] * row[i]
            else:
                actions[at, i] = row[i]
    return True


@jit
def _move_choices(
    start: int,
    sources: np.ndarray,
    targets: np.ndarray,
    table: np.ndarray,
    places: np.ndarray,
    elements: np.ndarray,
    actions: np.ndarray,
    undo: bool,
) -> bool:
    """`table` holds the actions of each row, and `places` each action's row and column."""
    first = elements.shape[1] - len(table)
    for at in range(len(actions)):
        slot, side = actions[at] - start, int(elements[at, 0]) if len(sources) > 1 else 0
        if not (0 <= slot < len(places) and 0 <= side < len(sources)):
            return False
        slot = slot if undo else targets[side, slot]
        row, column = places[slot, 0], places[slot, 1]
        if row >= 0:
            image = int(elements[at, first + row]) if undo else 0
            while not undo and image < len(table) and elements[at, first + image] != row:
                image += 1
            if not 0 <= image < len(table):
                return False
            slot = table[image, column]
        actions[at] = (sources[side, slot] if undo else slot) + start
    return True
