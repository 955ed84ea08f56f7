"""Invertible affine maps of one leaf's flat encoding, in which a discrete value is one-hot.

These are the NumPy objects that groups are closed from; `representation` applies them to tensors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symtorch.symmetry.spaces import SymmetryError, bounds

MAX_MATRIX_SIZE = 2048


@dataclass(frozen=True, eq=False)
class SignedPermutation:
    """`y = sign * x[source] + offset`, each of shape `(size,)`."""

    source: np.ndarray
    sign: np.ndarray
    offset: np.ndarray

    @staticmethod
    def taking(source: np.ndarray) -> SignedPermutation:
        """The plain permutation `y = x[source]`."""
        return SignedPermutation(source, np.ones(len(source)), np.zeros(len(source)))

    @property
    def matrix(self) -> np.ndarray:
        check_matrix_size(len(self.source))
        return np.eye(len(self.source))[self.source] * self.sign[:, None]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.sign * x[..., self.source] + self.offset


@dataclass(frozen=True, eq=False)
class Matrix:
    """`y = matrix @ x + offset`."""

    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.matrix.T + self.offset


LeafMap = SignedPermutation | Matrix


def identity(size: int) -> SignedPermutation:
    return SignedPermutation.taking(np.arange(size))


def from_matrix(matrix: np.ndarray) -> LeafMap:
    """The linear map of a square matrix, as a signed permutation where it is one."""
    offset, whole = np.zeros(len(matrix)), np.round(matrix)
    if np.allclose(matrix, whole, rtol=0, atol=1e-9) and np.all(
        (np.abs(whole).sum(0) == 1) & (np.abs(whole).sum(1) == 1)
    ):
        return SignedPermutation(np.abs(whole).argmax(1), whole.sum(1), offset)
    return Matrix(matrix, offset)


def compose(second: LeafMap, first: LeafMap) -> LeafMap:
    """The map that applies `first`, then `second`."""
    offset = second(first.offset)
    if isinstance(second, SignedPermutation) and isinstance(first, SignedPermutation):
        sign = second.sign * first.sign[second.source]
        return SignedPermutation(first.source[second.source], sign, offset)
    return Matrix(second.matrix @ first.matrix, offset)


def concatenate(parts: Sequence[LeafMap]) -> LeafMap:
    """The map that applies each part to its own stretch of a longer vector."""
    offset = np.concatenate([part.offset for part in parts])
    starts = np.cumsum([0, *(len(part.offset) for part in parts)])
    permutations = [part for part in parts if isinstance(part, SignedPermutation)]
    if len(permutations) == len(parts):
        sources = [part.source + start for part, start in zip(permutations, starts, strict=False)]
        sign = np.concatenate([part.sign for part in permutations])
        return SignedPermutation(np.concatenate(sources), sign, offset)
    check_matrix_size(len(offset))
    matrix = np.zeros((len(offset), len(offset)))
    for part, start, stop in zip(parts, starts, starts[1:], strict=False):
        matrix[start:stop, start:stop] = part.matrix
    return Matrix(matrix, offset)


def tile(part: LeafMap, outer: int, inner: int = 1) -> LeafMap:
    """The map that applies `part` along the middle axis of an `(outer, size, inner)` array."""
    size = len(part.offset)

    def spread(values: np.ndarray) -> np.ndarray:
        return np.tile(values.repeat(inner), outer)

    if isinstance(part, SignedPermutation):
        source = np.arange(outer * size * inner).reshape(outer, size, inner)[:, part.source]
        return SignedPermutation(source.ravel(), spread(part.sign), spread(part.offset))
    check_matrix_size(outer * size * inner)
    return Matrix(np.kron(np.kron(np.eye(outer), part.matrix), np.eye(inner)), spread(part.offset))


def check_matrix_size(size: int) -> None:
    if size > MAX_MATRIX_SIZE:
        raise SymmetryError(
            f"a matrix on {size} entries is past the limit of {MAX_MATRIX_SIZE}: use swaps and "
            "signs, or make the entries that it mixes a key of a Dict"
        )


def reach(leaf_map: LeafMap, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of the image of a box."""
    if isinstance(leaf_map, SignedPermutation):
        ends = leaf_map(np.stack([low, high]))
        return ends.min(0), ends.max(0)
    used = np.abs(leaf_map.matrix) > 1e-12
    ends = leaf_map.matrix * np.where(used, np.stack([low, high])[:, None], 0)
    return ends.min(0).sum(1) + leaf_map.offset, ends.max(0).sum(1) + leaf_map.offset


def check_stays_inside(leaf_map: LeafMap, leaf: Any, name: str) -> None:
    """Refuse a map that takes some point of a Box or MultiBinary out of it."""
    low, high = bounds(leaf)
    lowest, highest = reach(leaf_map, low, high)
    slack = 1e-6 * np.abs(np.nan_to_num([low, high], posinf=0, neginf=0)).max(0)
    if (outside := (lowest < low - slack) | (highest > high + slack)).any():
        index = outside.argmax()
        raise SymmetryError(
            f"the map leaves the space: {name}[{index}] must lie in [{low[index]:g}, "
            f"{high[index]:g}] but can reach [{lowest[index] + 0:g}, {highest[index] + 0:g}]. "
            "`reflect` mirrors about the middle of the bounds; `check_bounds: false` is for a "
            "task that never comes near them"
        )
