"""Values of a space as flat vectors, in which discrete values are one-hot."""

import math
from typing import Any

import torch
from gymnasium import Space
from gymnasium.spaces import Box, flatdim
from torch import Tensor
from torch.compiler import is_compiling

from symtorch.symmetry.spaces import (
    SymmetryError,
    categories,
    is_categorical,
    leading_shape,
    leaves,
    slot_offsets,
    split,
)
from symtorch.symmetry.table import Table


class Flatten:
    """Takes values `(*batch, *shape)` to vectors, laid out as by `gymnasium.spaces.flatten`."""

    def __init__(self, space: Space[Any]) -> None:
        self.space, self._leaves = space, list(leaves(space).values())
        self._one_hots = [OneHot(leaf) if is_categorical(leaf) else None for leaf in self._leaves]

    def __call__(self, value: Any, dtype: torch.dtype) -> Tensor:
        if type(self.space) is Box and type(value) is Tensor:
            rank = len(shape := self.space.shape)
            if rank and value.shape[-rank:] == shape:
                value = value.flatten(-rank) if rank > 1 else value
                return value if value.dtype is dtype else value.to(dtype)
        parts = []
        for leaf, one_hot, x in zip(
            self._leaves, self._one_hots, split(self.space, value), strict=True
        ):
            x = x.reshape(*leading_shape(x, leaf.shape), math.prod(leaf.shape))
            parts.append(one_hot(x, dtype) if one_hot else x.to(dtype))
        return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


class OneHot:
    """Takes a categorical leaf's components `(*batch, components)` to `(*batch, slots)`."""

    def __init__(self, leaf: Any) -> None:
        self.leaf, self.slots = leaf, int(flatdim(leaf))
        self._to_slot, counts = Table(slot_offsets(leaf)), categories(leaf)[1]
        self._ends = Table(counts.cumsum() - counts), Table(counts.cumsum() - 1)

    def __call__(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        slots = x.long() + self._to_slot.on(x.device, torch.int64)
        # Torch refuses a slot past either end, but not one that belongs to another component.
        if x.shape[-1] > 1 and x.is_cpu and not is_compiling():
            inside = slots.clamp(*(end.values for end in self._ends))
            if not torch.equal(inside, slots):
                raise SymmetryError(f"a value lies outside {self.leaf}")
        hot = torch.zeros((*x.shape[:-1], self.slots), dtype=dtype, device=x.device)
        return hot.scatter_(-1, slots, 1)
