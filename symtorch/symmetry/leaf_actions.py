"""The tensor operations that apply a finite group's maps to one leaf of a space."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn.functional import embedding

from symtorch.symmetry.base import align
from symtorch.symmetry.maps import LeafMap, SignedPermutation
from symtorch.symmetry.spaces import (
    SymmetryError,
    categories,
    is_categorical,
    leading_shape,
    slot_offsets,
)
from symtorch.symmetry.table import Table

# From this many entries, an index for each entry of each row costs more than a loop over elements.
LARGE_LEAF = 1024
# Torch vectorises along the last axis alone, so short rows are joined into runs about this long.
RUN_LENGTH = 256
# Many images are mapped in pieces of this size, so that no temporary outgrows the cache.
PIECE_ENTRIES = 2**19
# Up to this many, one product that gives every image of a row beats a small product for each row.
FEW_MATRICES = 16


class LeafAction(ABC):
    """Every element's map of tensors `(*batch, *shape)`."""

    def __init__(self, order: int, shape: tuple[int, ...]) -> None:
        self.order, self.shape = order, shape

    @staticmethod
    def of(maps: Sequence[Any], leaf: Any) -> LeafAction:
        """The quickest way to apply `maps`, one for each element, to values of `leaf`."""
        if is_categorical(leaf):
            return _Categories(maps, leaf)
        if not all(isinstance(each, SignedPermutation) for each in maps):
            return _Matrices(maps, leaf.shape)
        large = math.prod(leaf.shape) >= LARGE_LEAF
        return (_LargePermutations if large else _Permutations)(maps, leaf.shape)

    def __call__(self, element: Tensor, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Map tensors that are alike in shape, dtype and device."""
        x = xs[0]
        if isinstance(x, Tensor) and x.shape == element.shape + self.shape:
            return self._map(element if element.device == x.device else element.to(x.device), xs)
        batch = leading_shape(x, self.shape)
        element = align(element.to(x.device), len(batch))
        sizes = [ours if theirs == 1 else -1 for ours, theirs in zip(element.shape, batch)]  # noqa: B905
        return self._map(element, [x.expand((*sizes, *self.shape)) for x in xs])

    def orbit(self, x: Tensor, dim: int) -> Tensor:
        """Each element's image of `x`, joined along the batch dimension `dim`."""
        elements = torch.arange(self.order, device=x.device)[(None,) * dim]
        return self(elements, [x.unsqueeze(dim)])[0].flatten(dim, dim + 1)

    @abstractmethod
    def _map(self, element: Tensor, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        """`element` has as many dimensions as the batch, and broadcasts to it."""


class _Permutations(LeafAction):
    """Signed permutations, stored once for all the frames or planes that they treat alike."""

    def __init__(self, maps: Sequence[SignedPermutation], shape: tuple[int, ...]) -> None:
        super().__init__(len(maps), shape)
        here = np.arange(math.prod(shape))
        tables = np.array([(each.source - here, each.sign, each.offset) for each in maps])
        unfolded = tables.reshape(len(maps), 3, *shape)
        alike = [not np.diff(unfolded, axis=axis + 2).any() for axis in range(len(shape) - 1)]
        self.width = math.prod(shape[[*alike, False].index(False) :])
        self.plane = tables[..., : self.width].copy()
        self.tables = _Tables(self.plane)
        self.runs: dict[int, _Tables] = {}
        self.longest_run = 1 << (RUN_LENGTH // self.width // 2).bit_length()

    def _map(self, element: Tensor, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        if len(self.shape) == 1:
            return self.tables.apply(xs, element)
        planes = (*xs[0].shape[: element.ndim], math.prod(self.shape) // self.width, self.width)
        mapped = self.tables.apply([x.reshape(planes) for x in xs], element.unsqueeze(-1))
        return [x.reshape(xs[0].shape) for x in mapped]

    def orbit(self, x: Tensor, dim: int) -> Tensor:
        if dim or is_compiling() or self.tables.unmoved:
            return super().orbit(x, dim)
        count = math.gcd(x.numel() // self.width, self.longest_run)
        if count not in self.runs:
            self.runs[count] = _Tables(np.tile(self.plane[:, :, None], count))
        (images,) = self.runs[count].apply([x.reshape(-1, count * self.width)])
        return images.reshape(-1, *x.shape[1:])


class _Tables:
    """`y = sign * x[source] + offset` along the last axis, without the steps that do nothing."""

    def __init__(self, tables: np.ndarray) -> None:
        shift, sign, offset = tables.swapaxes(0, 1)
        self.source = Table(shift + np.arange(shift.shape[-1])) if shift.any() else None
        self.sign = Table(sign) if (sign < 0).any() else None
        self.offset = Table(offset) if offset.any() else None
        self.unmoved = self.source is None and self.sign is None

    def apply(self, xs: Sequence[Tensor], element: Tensor | None = None) -> Sequence[Tensor]:
        """Map by each row's `element`, or else by the whole tables, which broadcast."""
        device, dtype = xs[0].device, xs[0].dtype
        if dtype is torch.bool and self.sign is not None:
            return [x.bool() for x in self.apply([x.to(torch.uint8) for x in xs], element)]
        if self.source is not None:
            source = _rows(self.source.on(device, torch.int64), element)
            if source.shape != xs[0].shape:
                source, *xs = torch.broadcast_tensors(source, *xs)
            xs = [x.gather(-1, source) for x in xs]
        if self.sign is not None:
            sign = _rows(self.sign.on(device, dtype), element)
            xs = [x * sign if self.source is None else x.mul_(sign) for x in xs]
        if self.offset is not None:
            offset = _rows(self.offset.on(device, dtype), element)
            xs = [x + offset for x in xs]
        return xs


def _rows(table: Tensor, element: Tensor | None) -> Tensor:
    return table if element is None else embedding(element, table)


class _LargePermutations(_Permutations):
    """Images: the rows that drew one element are moved together, by a flip where that is enough."""

    def __init__(self, maps: Sequence[SignedPermutation], shape: tuple[int, ...]) -> None:
        super().__init__(maps, shape)
        self.moves = [_Move(each, shape) for each in maps]

    def _map(self, element: Tensor, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        # Sorting rows by their element reads it, which would make another device wait.
        if is_compiling() or self.tables.unmoved or not element.is_cpu:
            return super()._map(element, xs)
        if element.numel() == 1:
            return [self.moves[int(element)](x) for x in xs]
        element = element.expand(xs[0].shape[: element.ndim]).flatten()
        rows = {g: (element == g).nonzero()[:, 0] for g in element.unique().tolist() if g}
        return [self._by_rows(x.reshape(-1, *self.shape), rows).view(x.shape) for x in xs]

    def _by_rows(self, x: Tensor, rows: dict[int, Tensor]) -> Tensor:
        mapped = x.clone(memory_format=torch.contiguous_format)
        for element, chosen in rows.items():
            moved = self.moves[element](x.index_select(0, chosen))
            mapped.index_copy_(0, chosen, moved)
        return mapped

    def orbit(self, x: Tensor, dim: int) -> Tensor:
        if dim or x.requires_grad or is_compiling() or x.numel() < 8 * PIECE_ENTRIES:
            return torch.cat([move(x) for move in self.moves], dim)
        images = x.new_empty(self.order, *x.shape)
        step = 1 + PIECE_ENTRIES // math.prod(x.shape[1:])
        for start in range(0, len(x), step):
            piece = x[start : start + step]
            for element, move in enumerate(self.moves):
                images[element, start : start + step] = move(piece)
        return images.flatten(0, 1)


class _Move:
    """One signed permutation of arrays of some shape."""

    def __init__(self, leaf_map: SignedPermutation, shape: tuple[int, ...]) -> None:
        self.rank = len(shape)
        self.turn = _as_turn(leaf_map.source.reshape(shape))
        shift = 0 * leaf_map.source if self.turn else leaf_map.source - np.arange(math.prod(shape))
        self.rest = _Tables(np.array([(shift, leaf_map.sign, leaf_map.offset)]))

    def __call__(self, x: Tensor) -> Tensor:
        if self.turn:
            axes, flips = self.turn
            x = (x.flip(flips) if flips else x).permute(*range(x.ndim - self.rank), *axes)
        if self.rest.unmoved and self.rest.offset is None:
            return x
        return self.rest.apply([x.reshape(-1, math.prod(x.shape[-self.rank :]))])[0].view(x.shape)


def _as_turn(source: np.ndarray) -> tuple[list[int], list[int]] | None:
    """The axes, from the end, of the `x.flip(flips).permute(axes)` that equals `x.take(source)`."""
    rank, entries = source.ndim, np.arange(source.size).reshape(source.shape)
    strides = {entries.take(1, a).flat[0]: a - rank for a in range(rank) if source.shape[a] > 1}
    axes, flips = list(range(-rank, 0)), []
    for axis in strides.values():
        step = source.take(1, axis).flat[0] - source.flat[0]
        axes[axis] = strides.get(abs(step), axis)
        flips += [axes[axis]] * int(step < 0)
    flipped = np.flip(entries, tuple(set(flips)))
    if len(set(axes)) == rank and np.array_equal(flipped.transpose(axes), source):
        return axes, flips
    return None


class _Matrices(LeafAction):
    def __init__(self, maps: Sequence[LeafMap], shape: tuple[int, ...]) -> None:
        super().__init__(len(maps), shape)
        self.size = math.prod(shape)
        # `x @ columns` holds every image of a row `x`, end to end.
        self.columns = Table(np.hstack([each.matrix.T for each in maps]).copy(order="C"))
        offset = np.stack([each.offset for each in maps])
        self.offset = Table(offset) if offset.any() else None

    def _map(self, element: Tensor, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        shape, dtype, columns = xs[0].shape, xs[0].dtype, self._columns_for(xs[0])
        if element.numel() == 1:
            own = columns.view(self.size, self.order, -1).index_select(1, element.view(1))[:, 0]
            shift = 0 if self.offset is None else self.offset.pick(element.view(1), dtype)
            return [_like(x.reshape(-1, self.size) @ own + shift, shape, dtype) for x in xs]
        rows = xs
        if shape != (element.numel(), self.size) or element.ndim != 1:
            element = element.expand(shape[: element.ndim]).flatten()
            rows = [x.reshape(-1, self.size) for x in xs]
        if self.order <= max(self.size, FEW_MATRICES):
            row = torch.arange(element.shape[0], device=element.device)
            chosen = element.add(row, alpha=self.order)
            rows = [(x @ columns).view(-1, self.size).index_select(0, chosen) for x in rows]
        else:
            own = columns.view(self.size, self.order, self.size).index_select(1, element)
            rows = [(own * x.T.unsqueeze(-1)).sum(0) for x in rows]
        if self.offset is not None:
            rows = [x + self.offset.pick(element, dtype) for x in rows]
        return [_like(x, shape, dtype) for x in rows]

    def orbit(self, x: Tensor, dim: int) -> Tensor:
        if dim or self.offset is not None:
            return super().orbit(x, dim)
        images = self._columns_for(x).T @ x.reshape(-1, self.size).T
        images = images.view(self.order, self.size, -1).mT
        return images.reshape(-1, *x.shape[1:]).to(x.dtype)

    def _columns_for(self, x: Tensor) -> Tensor:
        if not x.is_floating_point():
            raise SymmetryError(f"a matrix needs floating-point values, not {x.dtype}")
        return self.columns.on(x.device, x.dtype)


def _like(x: Tensor, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """Undoes flattening, and autocast."""
    return x if x.shape == shape and x.dtype is dtype else x.to(dtype).view(shape)


class _Categories(LeafAction):
    """Discrete values, which move as their one-hot slots do."""

    def __init__(self, maps: Sequence[SignedPermutation], leaf: Any) -> None:
        super().__init__(len(maps), leaf.shape)
        self.leaf = leaf
        starts, counts = categories(leaf)
        self.start = int(starts[0])
        self.to_slot = Table(slot_offsets(leaf))
        destinations = np.stack([np.argsort(each.source) for each in maps])
        destinations += 0 if self.shape else self.start
        self.by_element = Table(destinations)
        # Slot by slot, so that a value outside the space falls outside the table.
        self.by_slot = Table(destinations.T.ravel())
        # A component's slots are consecutive, so its last slot's image tells its new place.
        self.component_source = Table(destinations[:, counts.cumsum() - 1].argsort())
        self.values = range(self.start, self.start + int(counts[0]))
        # On most boards the pieces only move, and every cell has the same values.
        alike = not (np.ptp(starts) or np.ptp(counts))
        self.only_moves = alike and not np.ptp(destinations % counts[0], axis=0).any()

    def _map(self, element: Tensor, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.shape:
            source = self.component_source.pick(element, torch.int64)
            return [self._components(element, source, x) for x in xs]
        return [self._look_up(element, self._slots(x), x.dtype) for x in xs]

    def orbit(self, x: Tensor, dim: int) -> Tensor:
        if self.shape or x.ndim > 1:
            return super().orbit(x, dim)
        return self._select(self.by_element.on(x.device, x.dtype), 1, self._slots(x)).flatten()

    def _slots(self, x: Tensor) -> Tensor:
        x = x if x.dtype is torch.int64 else x.long()
        return x - self.start if self.start else x

    def _components(self, element: Tensor, source: Tensor, x: Tensor) -> Tensor:
        cells = x.flatten(element.ndim).long()
        if self.only_moves and x.is_cpu and x.numel() and not is_compiling():
            moved = cells.gather(-1, source.expand(cells.shape))
            if any(int(end) not in self.values for end in moved.aminmax()):
                raise SymmetryError(f"a value lies outside {self.leaf}")
        else:
            to_slot = self.to_slot.on(x.device, torch.int64)
            slots = self._look_up(element.unsqueeze(-1), cells + to_slot, torch.int64)
            moved = slots.gather(-1, source.expand(slots.shape)).sub_(to_slot)
        return moved.to(x.dtype).reshape(x.shape)

    def _look_up(self, element: Tensor, slots: Tensor, dtype: torch.dtype) -> Tensor:
        table, index = self.by_slot.on(slots.device, dtype), element.add(slots, alpha=self.order)
        if index.ndim == 1:
            return self._select(table, 0, index)
        return self._select(table, 0, index.flatten()).view(index.shape)

    def _select(self, table: Tensor, dim: int, index: Tensor) -> Tensor:
        try:
            return table.index_select(dim, index)
        except (IndexError, RuntimeError) as error:
            raise SymmetryError(f"a value or element lies outside {self.leaf}: {error}") from None
