"""Values of a space as flat vectors, in which discrete values are one-hot, and back."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import flatdim
from torch import Tensor
from torch.compiler import is_compiling

from symtorch.symmetry.spaces import (
    SymmetryError,
    categories,
    children,
    is_categorical,
    join,
    leading_shape,
    leaves,
    slot_offsets,
    split,
)
from symtorch.symmetry.table import Table


class Packing:
    """Joins leaves of a space into vectors, laid out as by `gymnasium.spaces.flatten`.

    Args:
        space: The space of the values.
        needed: Entries of the whole flat encoding. Leaves with none of them are left out.

    Attributes:
        entries: Those of the whole flat encoding that a vector holds.
    """

    def __init__(self, space: Space[Any], needed: np.ndarray | None = None) -> None:
        self.space, self._nested = space, children(space) is not None
        every = list(leaves(space).values())
        owner = np.repeat(np.arange(len(every)), [flatdim(leaf) for leaf in every])
        self._positions = np.unique(owner if needed is None else owner[needed]).tolist()
        self.entries = np.flatnonzero(np.isin(owner, self._positions))
        chosen = [every[position] for position in self._positions]
        self._codes = [OneHot(x) if is_categorical(x) else _Ravel(x.shape) for x in chosen]
        self._sizes = [int(flatdim(leaf)) for leaf in chosen]

    def pack(self, value: Any, dtype: torch.dtype | None = None) -> Tensor:
        """`(*batch, entries)`; by default in a dtype that loses nothing."""
        if not self._nested:
            return self._codes[0].encode(value, dtype)
        parts = split(self.space, value)
        pairs = [(code, parts[at]) for code, at in zip(self._codes, self._positions, strict=True)]
        if dtype is None:
            dtypes = {getattr(x, "dtype", None) for code, x in pairs if isinstance(code, _Ravel)}
            dtype = dtypes.pop() if len(dtypes) == 1 else torch.float64
        return torch.cat([code.encode(x, dtype) for code, x in pairs], -1)

    def unpack(self, x: Tensor, like: Any) -> Any:
        """The value `like`, in its own dtypes, with the packed leaves taken from `x`."""
        if not self._nested:
            return self._codes[0].decode(x, like)
        parts = split(self.space, like)
        pieces = x.split(self._sizes, -1)
        for code, at, piece in zip(self._codes, self._positions, pieces, strict=True):
            parts[at] = code.decode(piece, parts[at]).contiguous()
        return join(self.space, parts)


class _Ravel:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.size = shape, math.prod(shape)

    def encode(self, x: Tensor, dtype: torch.dtype | None) -> Tensor:
        batch = leading_shape(x, self.shape)
        x = x if len(self.shape) == 1 else x.reshape(*batch, self.size)
        return x if dtype is None or x.dtype is dtype else x.to(dtype)

    def decode(self, x: Tensor, like: Tensor) -> Tensor:
        x = x if x.dtype is like.dtype else x.to(like.dtype)
        return x if len(self.shape) == 1 else x.reshape(like.shape)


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
        try:
            return hot.scatter_(-1, slots, 1)
        except (IndexError, RuntimeError) as error:
            raise SymmetryError(f"a value lies outside {self.leaf}: {error}") from None

    def encode(self, x: Tensor, dtype: torch.dtype | None) -> Tensor:
        shape = self.leaf.shape
        return self(x.reshape(*leading_shape(x, shape), math.prod(shape)), dtype or torch.float32)

    def decode(self, hot: Tensor, like: Tensor) -> Tensor:
        hot, count = hot.float(), math.prod(self.leaf.shape)
        slots = hot.argmax(-1, keepdim=True) if count == 1 else hot.topk(count).indices.sort()[0]
        return (slots - self._to_slot.on(hot.device, torch.int64)).to(like.dtype).view(like.shape)
