"""Numbering the states of a discrete space, or of a grid over a Box."""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Discrete

from symtorch.symmetry.spaces import bounds, categories, is_categorical, join, leaves, split
from symtorch.tabular.jit import kernel

MAX_STATES = 2**24

# For each number in the observation's Boxes, its points, or a count of equal cells within its
# bounds. One count alone serves them all.
Grid = int | Sequence[int | Sequence[float]]


@kernel
def locate(edges: np.ndarray, sizes: np.ndarray, numbers: Any) -> int:
    """The state of the grid point nearest to `numbers`, or -1 if one of them is NaN."""
    state = 0
    for axis in range(len(numbers)):
        number = numbers[axis]
        if number != number:
            return -1
        state *= sizes[axis]
        for edge in range(sizes[axis] - 1):
            state += number > edges[axis, edge]
    return state


class States:
    """The rows of a Q-table: every combination of one point on each axis, the last axis fastest.

    Each number of an observation is an axis. A discrete one has a point for each value, and a
    real one is projected on the nearest point of the `grid`. A tie goes towards the middle of the
    axis, so that mirrored observations have mirrored states.

    Attributes:
        axes: The points of each axis, under a name such as `obs[2]`.
        count: How many states there are.
        edges, sizes: The arguments of `locate`.
    """

    def __init__(self, space: Space[Any], grid: Grid | None = None, name: str = "obs") -> None:
        self.space, self.gridded = space, grid is not None
        self._leaves = leaves(space, name)
        self.axes = dict(_axes(self._leaves, grid))
        self.sizes = np.array([len(points) for points in self.axes.values()])
        self.count = math.prod(self.sizes.tolist())
        self.edges = np.full((len(self.axes), self.sizes.max() - 1), np.inf)
        for row, points in zip(self.edges, self.axes.values(), strict=True):
            row[: len(points) - 1] = _edges(points)
        # Any number has a nearest grid point, but a discrete value must lie within its range.
        low, high = np.array([points[[0, -1]] for points in self.axes.values()]).T
        self._middle, self._reach = (low + high) / 2, np.inf if self.gridded else (high - low) / 2
        self._start = int(space.start) if isinstance(space, Discrete) else None
        self._vector = self.sizes.shape if isinstance(space, Box) and self.gridded else None

    def index(self, obs: Any) -> int:
        """The state of one observation, as an environment gives it."""
        if self._start is not None:
            state = int(obs) - self._start
        elif type(obs) is np.ndarray and obs.shape == self._vector and obs.itemsize > 2:
            state = locate(self.edges, self.sizes, obs)
        else:
            numbers = np.concatenate(split(self.space, obs), None, dtype=float)
            fits = numbers.shape == self._middle.shape and (
                (np.abs(numbers - self._middle) <= self._reach).all()
            )
            state = locate(self.edges, self.sizes, numbers) if fits else -1
        if not 0 <= state < self.count:
            raise ValueError(f"{obs} is not in {self.space}")
        return state

    def points(self) -> np.ndarray:
        """Every state's point, `(count, axes)`."""
        grids = np.meshgrid(*self.axes.values(), indexing="ij")
        return np.stack(grids, -1).reshape(self.count, -1)

    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """The states `(rows,)` of points `(rows, axes)`."""
        cells = [np.searchsorted(*each) for each in zip(self.edges, numbers.T, strict=True)]
        return np.ravel_multi_index(cells, self.sizes.tolist(), mode="clip")

    def to_observations(self, numbers: np.ndarray) -> Any:
        """Points `(rows, axes)` as a batch of observations, in tensors."""
        parts = list(self._leaves.values())
        stops = np.cumsum([math.prod(leaf.shape) for leaf in parts])
        columns = np.split(numbers, stops[:-1], axis=1)
        arrays = (
            part.reshape(-1, *leaf.shape).astype(leaf.dtype)
            for part, leaf in zip(columns, parts, strict=True)
        )
        return join(self.space, map(torch.from_numpy, arrays))

    def to_numbers(self, observations: Any) -> np.ndarray:
        """The inverse of `to_observations`."""
        parts = split(self.space, observations)
        return np.hstack([part.reshape(len(part), -1).double().numpy() for part in parts])


def _edges(points: np.ndarray) -> np.ndarray:
    """The highest number that belongs to each point but the last."""
    edges = (points[:-1] + points[1:]) / 2
    below_middle = len(edges) // 2
    edges[:below_middle] = np.nextafter(edges[:below_middle], -np.inf)
    return edges


def _axes(named_leaves: dict[str, Any], grid: Grid | None) -> Iterator[tuple[str, np.ndarray]]:
    needed = sum(math.prod(leaf.shape) for leaf in named_leaves.values() if isinstance(leaf, Box))
    entries: Any = [grid] * needed if grid is None or isinstance(grid, Integral) else grid
    if len(entries) != needed or (grid is not None and not needed):
        raise ValueError(f"the observation has {needed} numbers in a Box: the grid needs as many")
    remaining, count = iter(entries), 1
    for path, leaf in named_leaves.items():
        if is_categorical(leaf):
            low, sizes = categories(leaf)
            high = low + sizes - 1
        else:
            low, high = bounds(leaf)
        for position, ends in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
            name = f"{path}[{position}]" if leaf.shape else path
            entry = next(remaining) if isinstance(leaf, Box) else None
            points = _points(name, entry, *ends, whole=leaf.dtype.kind != "f")
            _check_count(count := count * len(points))
            yield name, points


def _points(name: str, entry: Any, low: float, high: float, whole: bool) -> np.ndarray:
    if entry is None:
        if not whole:
            raise ValueError(f"{name} is a real number, so a table needs a `grid` of its points")
        _check_count(high - low + 1)
        return np.arange(low, high + 1.0)
    if isinstance(entry, Integral):
        if not high - low < 1e30:
            raise ValueError(f"{name} is unbounded: list its grid points in place of a count")
        _check_count(cells := int(entry))
        entry = (low + high) / 2 + (high - low) * (np.arange(cells) - (cells - 1) / 2) / cells
    points = np.asarray(entry, float)
    if points.ndim != 1 or not len(points) or not np.isfinite(points).all():
        raise ValueError(f"the grid of {name} must be a positive count or a list of finite numbers")
    if (np.diff(points) <= 0).any():
        raise ValueError(f"the grid points of {name} must increase, and {points.tolist()} do not")
    if whole and (points % 1).any():
        raise ValueError(f"{name} is a whole number, and so must its grid points be")
    return points


def _check_count(count: float) -> None:
    if count > MAX_STATES:
        raise ValueError(
            f"the table would have more than the limit of {MAX_STATES:,} states: use a coarser "
            "grid, or DQN"
        )
