"""The commonest frames as compiled loops, where torch's many calls would outweigh an update.

This only speeds up `frames` and `sides` on a CPU, and is tested against them. It covers shifts,
turns of plane vectors and of cubes and cylinders, sorts, and generators that move and negate
entries. The loops change float64 vectors `(batch, entries)` in place.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.jit import jit
from symtorch.symmetry.composed.euler import CUBE
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.maps import SignedPermutation
from symtorch.symmetry.quotient.directions import NEGLIGIBLE
from symtorch.symmetry.quotient.frames import Frames, Order
from symtorch.symmetry.quotient.sides import TIE, Side

# Beyond this many entries of all images together, a matrix product picks the side sooner.
LARGEST_ORBIT = 8192


class Kernel:
    """A quotient's map of observations that are CPU tensors and need no gradient."""

    def __init__(self, folded: ComposedSymmetry, frames: Frames, side: Side | None) -> None:
        self.packing, self._frames, self._side = frames.packing, frames, side
        self._width, self._sorts = folded.width, bool(folded.sets)
        self._turns = [(_unsigned(d.ranked_vectors()), d.rounding) for d in frames.directions]
        self._flips = _flip_tables(folded, self.packing.entries)
        if origin := frames.origin:
            moved = _unsigned(np.argwhere(origin.directions))
            self._shifts = _unsigned(origin.anchors), origin.centring, moved

    @staticmethod
    def covers(folded: ComposedSymmetry, frames: Frames) -> bool:
        finite = folded.finite_part
        plain = all(
            isinstance(x, SignedPermutation) for each in finite.generators for x in each.obs
        )
        small = bool(folded.factors) or finite.order * len(frames.packing.entries) <= LARGEST_ORBIT
        simple = all(
            each.is_of_plane_vectors
            and each.bodies.all()
            and not (frames.orders and len(each.bodies))
            for each in frames.directions
        )
        return folded.width > 0 and plain and small and simple

    def settle(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The representatives of packed observations, and the elements used."""
        given = (x if x.dtype in (torch.float32, torch.float64) else x.double()).numpy()
        xs = np.array(given, np.float64, order="C").reshape(-1, given.shape[-1])
        xs, found = self._shift_and_turn(xs) if self._side is None else self._best_side(xs)
        directions = self._frames.directions
        turns = found[len(found) - len(directions) :]
        for direction, angles in zip(directions, turns, strict=True):
            if len(direction.eulers):
                _turn_upright(xs, angles, direction.eulers, direction.bodies)
        if self._sorts:
            found += [_sort(xs, each) for each in self._frames.orders]
        elements = np.concatenate(found, 1, dtype=float).reshape(*given.shape[:-1], self._width)
        settled = xs.astype(given.dtype, copy=False).reshape(given.shape)
        return torch.from_numpy(settled), torch.from_numpy(elements)

    def _shift_and_turn(self, xs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        frames = self._frames
        found = [_shift(xs, *self._shifts)] if frames.origin else []
        for vectors, rounding in self._turns:
            ordered = xs.copy() if frames.leaders else xs
            for leader in frames.leaders:
                _sort(ordered, leader)
            found.append(_turn(xs, ordered, vectors, rounding))
        return xs, found

    def _best_side(self, xs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        assert self._side is not None
        images, found = self._shift_and_turn(_images(xs, *self._flips))
        ordered = images.copy() if self._frames.orders else images
        for each in self._frames.orders:
            _sort(ordered, each)
        sides, rows = _highest(_scores(ordered, self._side.weights), len(self._flips[0]))
        return images.take(rows, 0), [sides, *(each.take(rows, 0) for each in found)]


def _unsigned(entries: np.ndarray) -> np.ndarray:
    """As indices that numba need not test for a sign."""
    return np.ascontiguousarray(entries, np.uint32)


def _flip_tables(folded: ComposedSymmetry, entries: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each finite element's source, sign and offset, `(order, entries)`."""
    maps: Any = folded.finite_part.obs.flat_maps
    sources = [np.searchsorted(entries, each.source[entries]) for each in maps]
    signs, offsets = [each.sign[entries] for each in maps], [each.offset[entries] for each in maps]
    return _unsigned(np.array(sources)), np.array(signs), np.array(offsets)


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


@jit(fastmath={"reassoc"})  # `TIE` forgives the order of a sum.
def _scores(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = np.empty(len(images))
    for at in range(len(images)):
        score = 0.0
        for entry in range(len(weights)):
            score += images[at, entry] * weights[entry]
        scores[at] = score
    return scores


@jit
def _highest(scores: np.ndarray, sides: int) -> tuple[np.ndarray, np.ndarray]:
    """The first best of each `sides` scores: its place among them, and among all."""
    count = len(scores) // sides
    found, rows = np.empty((count, 1)), np.empty(count, np.int64)
    for at in range(count):
        best, largest, row = -np.inf, 0.0, at * sides
        for each in range(row, row + sides):
            best, largest = max(best, scores[each]), max(largest, abs(scores[each]))
        while scores[row] < best - TIE * largest:
            row += 1
        found[at, 0], rows[at] = row - at * sides, row
    return found, rows


@jit
def _shift(
    xs: np.ndarray, anchors: np.ndarray, centring: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    """`moved` pairs each shift with each of its entries."""
    amounts = np.empty((len(xs), centring.shape[1]))
    for at in range(len(xs)):
        for shift in range(centring.shape[1]):
            amount = 0.0
            for anchor in range(len(anchors)):
                amount += xs[at, anchors[anchor]] * centring[anchor, shift]
            amounts[at, shift] = amount
        for each in range(len(moved)):
            xs[at, moved[each, 1]] += amounts[at, moved[each, 0]]
    return amounts


@jit
def _turn(xs: np.ndarray, ordered: np.ndarray, vectors: np.ndarray, rounding: float) -> np.ndarray:
    angles = np.empty((len(xs), 1))
    for at in range(len(xs)):
        longest, cos, sin = 0.0, 1.0, 0.0
        for each in range(len(vectors)):
            x, y = ordered[at, vectors[each, 0]], ordered[at, vectors[each, 1]]
            longest = max(longest, x * x + y * y)
        for each in range(len(vectors)):
            x, y = ordered[at, vectors[each, 0]], ordered[at, vectors[each, 1]]
            if x * x + y * y > NEGLIGIBLE**2 * longest:
                length = np.sqrt(x * x + y * y)
                cos, sin = x / length, -y / length
                break
        angles[at, 0] = np.arctan2(sin, cos)
        for each in range(len(vectors)):
            i, j = vectors[each, 0], vectors[each, 1]
            x, y = cos * xs[at, i] - sin * xs[at, j], sin * xs[at, i] + cos * xs[at, j]
            noise = rounding * max(abs(x), abs(y))
            xs[at, i], xs[at, j] = 0 if abs(x) <= noise else x, 0 if abs(y) <= noise else y
    return angles


@jit
def _turn_upright(
    xs: np.ndarray, angles: np.ndarray, eulers: np.ndarray, bodies: np.ndarray
) -> None:
    """`euler.upright` of `euler.turned`."""
    axes = np.empty((3, 3))
    for at in range(len(xs)):
        cos, sin = np.cos(angles[at, 0]), np.sin(angles[at, 0])
        for each in range(len(eulers)):
            roll, pitch, yaw = eulers[each, 0], eulers[each, 1], eulers[each, 2]
            a, b, c = xs[at, roll], xs[at, pitch], xs[at, yaw]
            ca, cb, cc = np.cos(a), np.cos(b), np.cos(c)
            sa, sb, sc = np.sin(a), np.sin(b), np.sin(c)
            x_axis = cb * cc, ca * sc + sa * sb * cc, sa * sc - ca * sb * cc
            y_axis = -cb * sc, ca * cc - sa * sb * sc, sa * cc + ca * sb * sc
            for axis, (x, y, z) in enumerate((x_axis, y_axis, (sb, -sa * cb, ca * cb))):
                axes[axis, 0], axes[axis, 1] = cos * x - sin * y, sin * x + cos * y
                axes[axis, 2] = z
            up, is_cube = 2, bodies[each] == CUBE
            for axis in range(2 if is_cube else 0):
                up = axis if abs(axes[axis, 2]) > abs(axes[up, 2]) else up
            first, second = (up + 1) % 3, (up + 2) % 3
            ahead = first if abs(axes[first, 0]) >= abs(axes[second, 0]) else second
            sign = np.copysign(1.0, axes[up, 2])
            zx, zy, zz = sign * axes[up, 0], sign * axes[up, 1], sign * axes[up, 2]
            xs[at, roll], xs[at, pitch] = np.arctan(-zy / zz), np.arcsin(min(max(zx, -1.0), 1.0))
            across = zz * axes[ahead, 1] - zy * axes[ahead, 2]
            xs[at, yaw] = np.arctan(across / axes[ahead, 0]) if is_cube else 0.0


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
