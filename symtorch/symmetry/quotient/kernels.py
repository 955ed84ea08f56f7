"""The commonest quotients as compiled loops, where torch's many calls would outweigh an update.

This only speeds up `frames` and `sides` on a CPU, and is tested against them. It covers shifts,
turns of plane vectors, sorts, and generators that move and negate entries. The loops change
float64 vectors `(batch, entries)` in place.
"""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor

from symtorch.jit import jit
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.maps import SignedPermutation
from symtorch.symmetry.quotient.directions import NEGLIGIBLE
from symtorch.symmetry.quotient.frames import Frames, Order
from symtorch.symmetry.quotient.sides import TIE, Side
from symtorch.symmetry.spaces import SymmetryError

# Beyond this many entries of all images together, a matrix product picks the side sooner.
LARGEST_ORBIT = 8192


class Kernel:
    """A quotient's maps of CPU tensors that need no gradient."""

    def __init__(self, folded: ComposedSymmetry, frames: Frames, side: Side | None) -> None:
        self.packing, self._frames, self._side = frames.packing, frames, side
        self._width, self._sorts = folded.width, bool(folded.sets)
        self._turns = [(each.ranked_vectors(), each.rounding) for each in frames.directions]
        self._flips, self._actions = (
            _flip_tables(folded, self.packing.entries),
            _action_tables(folded),
        )

    @staticmethod
    def covers(folded: ComposedSymmetry, frames: Frames) -> bool:
        finite = folded.finite_part
        plain = all(
            isinstance(x, SignedPermutation) for each in finite.generators for x in each.obs
        )
        small = bool(folded.factors) or finite.order * len(frames.packing.entries) <= LARGEST_ORBIT
        simple = all(each.is_of_plane_vectors for each in frames.directions)
        return folded.width > 0 and plain and small and simple

    def settle(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The representatives of packed observations, and the elements used."""
        given = (x if x.dtype in (torch.float32, torch.float64) else x.double()).numpy()
        xs, found = np.array(given, np.float64, order="C").reshape(-1, given.shape[-1]), []
        if self._side is not None:
            images = _images(xs, *self._flips)
            self._settle(images, sort=True)
            found.append(_take_best_side(xs, images, self._side.weights, *self._flips))
        found += self._settle(xs, self._sorts)
        elements = np.concatenate(found, 1, dtype=float).reshape(*given.shape[:-1], self._width)
        settled = xs.astype(given.dtype, copy=False).reshape(given.shape)
        return torch.from_numpy(settled), torch.from_numpy(elements)

    def _settle(self, xs: np.ndarray, sort: bool) -> list[np.ndarray]:
        frames, origin = self._frames, self._frames.origin
        found = [_shift(xs, origin.anchors, origin.centring, origin.directions)] if origin else []
        for vectors, rounding in self._turns:
            ordered = xs.copy()
            for leader in frames.leaders:
                _sort(ordered, leader)
            found.append(_turn(xs, ordered, vectors, rounding))
        return found + [_sort(xs, each) for each in frames.orders] if sort else found

    def takes(self, element: Tensor, action: Any) -> bool:
        """Whether `move` can map these: Discrete actions, with one element for each."""
        fits = self._actions is not None and element.shape == (*action.shape, self._width)
        return fits and action.dtype is torch.int64 and element.dtype is torch.float64

    def move(self, element: Tensor, action: Tensor, undo: bool) -> Tensor:
        elements = np.ascontiguousarray(element.numpy()).reshape(-1, self._width)
        moved = action.numpy().flatten()
        if not _move_all(elements, moved, undo, *self._actions or ()):
            raise SymmetryError("an action or an element lies outside the quotient's spaces")
        return torch.from_numpy(moved.reshape(action.shape))


def _flip_tables(folded: ComposedSymmetry, entries: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each finite element's source, sign and offset, `(order, entries)`."""
    maps: Any = folded.finite_part.obs.flat_maps
    sources = [np.searchsorted(entries, each.source[entries]) for each in maps]
    signs, offsets = [each.sign[entries] for each in maps], [each.offset[entries] for each in maps]
    return np.array(sources), np.array(signs), np.array(offsets)


def _action_tables(folded: ComposedSymmetry) -> tuple[Any, ...] | None:
    """The first action; where each finite element takes each from, and to; the rows; the places."""
    space = folded.action_space
    if not isinstance(space, Discrete) or len(folded.sets) > 1:
        return None
    maps: Any = folded.finite_part.action.flat_maps
    sources = np.array([each.source for each in maps])
    table = folded.sets[0].table if folded.sets else np.zeros((1, 0), int)
    table = np.ascontiguousarray(table[:, table[0] >= folded.obs_size] - folded.obs_size)
    places = np.full((space.n, 2), -1)
    places[table] = np.moveaxis(np.indices(table.shape), 0, -1)
    return int(space.start), sources, sources.argsort(), table, places


@jit
def _images(xs: np.ndarray, source: np.ndarray, sign: np.ndarray, offset: np.ndarray) -> np.ndarray:
    sides, size = source.shape
    images = np.empty((len(xs) * sides, size))
    for at in range(len(xs)):
        for side in range(sides):
            for entry in range(size):
                moved = xs[at, source[side, entry]]
                images[at * sides + side, entry] = sign[side, entry] * moved + offset[side, entry]
    return images


@jit
def _take_best_side(
    xs: np.ndarray,
    images: np.ndarray,
    weights: np.ndarray,
    source: np.ndarray,
    sign: np.ndarray,
    offset: np.ndarray,
) -> np.ndarray:
    sides, size = source.shape
    found, scores, before = np.empty((len(xs), 1)), np.empty(sides), xs.copy()
    for at in range(len(xs)):
        best, largest, side = -np.inf, 0.0, 0
        for each in range(sides):
            score = 0.0
            for entry in range(size):
                score += images[at * sides + each, entry] * weights[entry]
            scores[each], best, largest = score, max(best, score), max(largest, abs(score))
        while scores[side] < best - TIE * largest:
            side += 1
        for entry in range(size):
            moved = before[at, source[side, entry]]
            xs[at, entry] = sign[side, entry] * moved + offset[side, entry]
        found[at, 0] = side
    return found


@jit
def _shift(
    xs: np.ndarray, anchors: np.ndarray, centring: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    shifts, size = directions.shape
    amounts = np.empty((len(xs), shifts))
    for at in range(len(xs)):
        for shift in range(shifts):
            amounts[at, shift] = 0
            for anchor in range(len(anchors)):
                amounts[at, shift] += xs[at, anchors[anchor]] * centring[anchor, shift]
        for shift in range(shifts):
            for entry in range(size):
                xs[at, entry] += amounts[at, shift] * directions[shift, entry]
    return amounts


@jit
def _turn(xs: np.ndarray, ordered: np.ndarray, vectors: np.ndarray, rounding: float) -> np.ndarray:
    angles = np.empty((len(xs), 1))
    for at in range(len(xs)):
        longest, angle = 0.0, 0.0
        for each in range(len(vectors)):
            x, y = ordered[at, vectors[each, 0]], ordered[at, vectors[each, 1]]
            longest = max(longest, x * x + y * y)
        for each in range(len(vectors)):
            x, y = ordered[at, vectors[each, 0]], ordered[at, vectors[each, 1]]
            if x * x + y * y > NEGLIGIBLE**2 * longest:
                angle = -np.arctan2(y, x)
                break
        angles[at, 0], cos, sin = angle, np.cos(angle), np.sin(angle)
        for each in range(len(vectors)):
            i, j = vectors[each, 0], vectors[each, 1]
            x, y = cos * xs[at, i] - sin * xs[at, j], sin * xs[at, i] + cos * xs[at, j]
            noise = rounding * max(abs(x), abs(y))
            xs[at, i], xs[at, j] = 0 if abs(x) <= noise else x, 0 if abs(y) <= noise else y
    return angles


def _sort(xs: np.ndarray, order: Order) -> np.ndarray:
    table = order.rows.table
    sources = _keys(xs, table, order.weights, order.of_squares).argsort(stable=True)
    _reorder(xs, xs.copy(), table, sources)
    return sources


@jit
def _keys(xs: np.ndarray, table: np.ndarray, weights: np.ndarray, of_squares: Any) -> np.ndarray:
    keys = np.empty((len(xs), len(table)))
    for at in range(len(xs)):
        for row in range(len(table)):
            key = 0.0
            for column in range(len(weights)):
                x = xs[at, table[row, column]]
                key += x * weights[column]
                if of_squares is not None:
                    key += x * x * of_squares[column]
            keys[at, row] = key
    return keys


@jit
def _reorder(xs: np.ndarray, before: np.ndarray, table: np.ndarray, sources: np.ndarray) -> None:
    for at in range(len(xs)):
        for row in range(len(table)):
            for column in range(table.shape[1]):
                xs[at, table[row, column]] = before[at, table[sources[at, row], column]]


@jit
def _move_all(
    elements: np.ndarray,
    actions: np.ndarray,
    undo: bool,
    start: int,
    sources: np.ndarray,
    targets: np.ndarray,
    table: np.ndarray,
    places: np.ndarray,
) -> bool:
    """Map Discrete actions in place; False if one of them, or an element, is out of range."""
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
