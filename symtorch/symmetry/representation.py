"""How the elements of a finite group act on tensors from one space."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from symtorch.symmetry.base import Element, align
from symtorch.symmetry.maps import LeafMap, SignedPermutation, concatenate
from symtorch.symmetry.spaces import (
    SymmetryError,
    categories,
    is_categorical,
    join,
    leading_shape,
    leaves,
    split,
)


class Representation:
    """A group's action on a space; `maps[g][i]` is what element `g` does to leaf `i`."""

    def __init__(self, space: Space[Any], maps: Sequence[Sequence[LeafMap]]) -> None:
        self.space = space
        self.maps = maps
        self._leaves = [
            _Categories(column, leaf) if is_categorical(leaf) else _numeric(column, leaf.shape)
            for leaf, column in zip(leaves(space).values(), zip(*maps, strict=True), strict=True)
        ]

    def __call__(self, element: Element, value: Any) -> Any:
        """Map a value `(*batch, *shape)`."""
        element, parts = torch.as_tensor(element), split(self.space, value)
        return join(self.space, [f(element, x) for f, x in zip(self._leaves, parts, strict=True)])

    @cached_property
    def flat_maps(self) -> list[LeafMap]:
        """Each element's map of the whole space, flattened as by `gymnasium.spaces.flatten`."""
        return [concatenate(parts) for parts in self.maps]

    def matrices(self) -> Tensor:
        """The linear part of `flat_maps`: `(order, size, size)`, in float64."""
        return torch.from_numpy(np.stack([each.matrix for each in self.flat_maps]))

    def unsigned(self) -> Callable[[Tensor, Tensor], Tensor]:
        """A function that moves entries `(*batch, size)` of the flat encoding, without signs."""
        permutations = [each for each in self.flat_maps if isinstance(each, SignedPermutation)]
        if len(permutations) < len(self.maps):
            return _refuse_unsigned
        moves = [SignedPermutation.taking(each.source) for each in permutations]
        return _Permutations(moves, moves[0].source.shape)


def _refuse_unsigned(element: Tensor, values: Tensor) -> Tensor:
    raise SymmetryError("a matrix mixes these actions, so action-indexed fields cannot follow them")


class _Table:
    """A constant with one row per element, kept on each device and dtype that asks for it."""

    def __init__(self, rows: np.ndarray) -> None:
        # Through int64, -1 wraps around in uint8, where arithmetic is modular and stays exact.
        whole = np.array_equal(rows, np.round(rows))
        with torch.inference_mode(False):
            self.rows = torch.tensor(rows.astype(np.int64) if whole else rows)
        self._copies: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def on(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        if torch.compiler.is_compiling():
            return self.rows.to(device, dtype)
        if (device, dtype) not in self._copies:
            with torch.inference_mode(False):
                self._copies[device, dtype] = self.rows.to(device, dtype)
        return self._copies[device, dtype]

    def pick(self, element: Tensor, dtype: torch.dtype) -> Tensor:
        """Rows `(*element.shape, width)`."""
        return torch.embedding(self.on(element.device, dtype), element)


def _numeric(maps: Sequence[LeafMap], shape: tuple[int, ...]) -> Callable[[Tensor, Tensor], Tensor]:
    permutations = [each for each in maps if isinstance(each, SignedPermutation)]
    if len(permutations) == len(maps):
        return _Permutations(permutations, shape)
    return _Matrices(maps, shape)


def _expand(element: Tensor, x: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Line elements up with the batch dimensions of `x`, and broadcast `x` to them."""
    batch = leading_shape(x, shape)
    element = align(element.to(x.device), len(batch))
    if element.shape != batch:
        sizes = (ours if theirs == 1 else -1 for ours, theirs in zip(element.shape, batch))  # noqa: B905
        x = x.expand(*sizes, *shape)
    return element, x


class _Permutations:
    """Signed permutations, stored for only the axes that they move: a flip needs one row."""

    def __init__(self, maps: Sequence[SignedPermutation], shape: tuple[int, ...]) -> None:
        self.shape = shape
        source = np.stack([each.source for each in maps])
        shift = source - np.arange(source.shape[1])
        tables = np.stack([shift, [each.sign for each in maps], [each.offset for each in maps]])
        tables = tables.reshape(3, len(maps), *shape)
        moved = [axis for axis in range(len(shape)) if np.diff(tables, axis=axis + 2).any()]
        first, stop = (moved[0], moved[-1] + 1) if moved else (0, len(shape))
        self.view = tuple(map(math.prod, (shape[:first], shape[first:stop], shape[stop:])))
        shift, sign, offset = tables.reshape(3, len(maps), *self.view)[:, :, 0, :, 0]
        source = shift // self.view[2] + np.arange(self.view[1])
        self.source = _Table(source) if shift.any() else None
        self.sign = _Table(sign) if (sign < 0).any() else None
        self.offset = _Table(offset) if offset.any() else None

    def __call__(self, element: Tensor, x: Tensor) -> Tensor:
        element, x = _expand(element, x, self.shape)
        if x.dtype == torch.bool and self.sign is not None:
            return self(element, x.to(torch.uint8)).bool()
        if len(self.shape) == 1:
            return self._along(-1, x, lambda table, dtype: table.pick(element, dtype))
        blocks = x.reshape(*x.shape[: element.ndim], *self.view)
        rows = element.unsqueeze(-1)
        return self._along(
            -2, blocks, lambda table, dtype: table.pick(rows, dtype)[..., None]
        ).reshape(x.shape)

    def _along(self, dim: int, x: Tensor, pick: Callable[[_Table, torch.dtype], Tensor]) -> Tensor:
        if self.source is not None:
            x = x.gather(dim, pick(self.source, torch.int64).expand(x.shape))
        if self.sign is not None:
            x = x * pick(self.sign, x.dtype)
        if self.offset is not None:
            x = x + pick(self.offset, x.dtype)
        return x


class _Matrices:
    def __init__(self, maps: Sequence[LeafMap], shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.matrix = _Table(np.stack([each.matrix.ravel() for each in maps]))
        self.offset = _Table(np.stack([each.offset for each in maps]))

    def __call__(self, element: Tensor, x: Tensor) -> Tensor:
        element, x = _expand(element, x, self.shape)
        if not x.is_floating_point():
            raise SymmetryError(f"a matrix needs floating-point values, not {x.dtype}")
        matrix = self.matrix.pick(element, x.dtype).unflatten(-1, (self.size, self.size))
        flat = x.reshape(*x.shape[: element.ndim], self.size)
        mapped = torch.einsum("...ij,...j->...i", matrix, flat).to(x.dtype)
        return (mapped + self.offset.pick(element, x.dtype)).reshape(x.shape)


class _Categories:
    """Discrete values, which move as their one-hot slots do."""

    def __init__(self, maps: Sequence[Any], leaf: Any) -> None:
        self.shape: tuple[int, ...] = leaf.shape
        starts, counts = categories(leaf)
        self.start = int(starts[0])
        first_slots = np.cumsum(counts) - counts
        destinations = np.stack([np.argsort(each.source) for each in maps])
        self.to_slot = _Table(first_slots - starts)
        self.destination = _Table(destinations if self.shape else destinations + self.start)

    def __call__(self, element: Tensor, x: Tensor) -> Tensor:
        element, x = _expand(element, x, self.shape)
        destination = self.destination.on(x.device, torch.int64)
        if not self.shape:
            slot = x.long() - self.start if self.start else x.long()
            return destination[element, slot].to(x.dtype)
        to_slot = self.to_slot.on(x.device, torch.int64)
        slots = destination[element.unsqueeze(-1), x.flatten(element.ndim).long() + to_slot]
        # A component's slots are consecutive, so sorting puts each component in its new place.
        return (slots.sort(-1).values - to_slot).to(x.dtype).reshape(x.shape)
