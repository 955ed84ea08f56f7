"""Values of a space as rows of numbers, in which a discrete value keeps its number."""

from itertools import pairwise, starmap
from typing import Any

import numpy as np
import torch

from symtorch.symmetry.spaces import bounds, categories, is_categorical, join, leaves, split


class Columns:
    """One column for each number in a space.

    Attributes:
        labels: Which columns hold discrete values, whose size means nothing.
    """

    def __init__(self, space: Any, role: str = "obs") -> None:
        self._space, self._leaves = space, leaves(space, role)
        sizes = [int(np.prod(leaf.shape)) for leaf in self._leaves.values()]
        ends = np.cumsum([0, *sizes]).tolist()
        self.slices = dict(zip(self._leaves, starmap(slice, pairwise(ends)), strict=True))
        self.labels = np.repeat([is_categorical(leaf) for leaf in self._leaves.values()], sizes)

    def __len__(self) -> int:
        return len(self.labels)

    def name(self, column: int) -> str:
        name = next(name for name, part in self.slices.items() if column < part.stop)
        index = np.unravel_index(column - self.slices[name].start, self._leaves[name].shape)
        return f"{name}{list(map(int, index)) or ''}"

    def bounds(self) -> np.ndarray:
        """`(2, columns)`: the lowest and highest values."""
        return np.hstack([_bounds(leaf) for leaf in self._leaves.values()])

    def of_batch(self, value: Any) -> np.ndarray:
        """Tensors `(rows, ...)` as `(rows, columns)`."""
        parts = [part.reshape(len(part), -1).float() for part in split(self._space, value)]
        return torch.cat(parts, 1).numpy()

    def encode(self, value: Any) -> np.ndarray:
        """One value, as an environment gives it, as `(columns,)`."""
        return np.concatenate(split(self._space, value), axis=None, dtype=float)

    def decode(self, row: np.ndarray) -> Any:
        """`(columns,)` as a new value that an environment takes."""
        parts = zip(self._leaves.values(), self.slices.values(), strict=True)
        return join(self._space, [cast(row[at], leaf.dtype, leaf.shape)[()] for leaf, at in parts])


def cast(numbers: np.ndarray, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """A copy in this dtype and shape, rounded if the dtype holds whole numbers."""
    return (numbers if dtype.kind == "f" else numbers.round()).astype(dtype).reshape(shape)


def _bounds(leaf: Any) -> np.ndarray:
    if not is_categorical(leaf):
        return np.stack(bounds(leaf))
    starts, counts = categories(leaf)
    return np.stack([starts, starts + counts - 1])
