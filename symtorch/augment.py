"""Modules that turn a batch of transitions into symmetric ones."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from symtorch.fields import Fields, Key, assign, lookup, map_rows, pack, unpack
from symtorch.symmetry.base import Element, Symmetry, align
from symtorch.symmetry.spaces import SymmetryError, batch_shape

Batch = TypeVar("Batch")


class _Augment(nn.Module):
    def __init__(
        self, symmetry: Symmetry, fields: Mapping[str, Key | list[Key]] | None, row_dim: int
    ) -> None:
        super().__init__()
        if row_dim < 0:
            raise SymmetryError(f"row_dim counts batch dimensions from 0, so it is not {row_dim}")
        self.symmetry, self.fields, self.row_dim = symmetry, Fields(fields), row_dim

    def _rows(self, data: dict[Any, Any], keys: dict[str, list[Key]]) -> int:
        shape = batch_shape(self.symmetry.observation_space, lookup(data, keys["obs"][0]))
        if len(shape) <= self.row_dim:
            raise SymmetryError(
                f"the observations have the batch shape {tuple(shape)}, "
                f"which lacks dimension {self.row_dim} for rows"
            )
        return shape[self.row_dim]

    def _map(self, element: Element, data: dict[Any, Any], keys: dict[str, list[Key]]) -> dict:
        symmetry, mapped = self.symmetry, dict(data)
        obs = lookup(data, keys["obs"][0])
        next_obs = lookup(data, keys["next_obs"][0]) if keys["next_obs"] else None
        rules: tuple[tuple[str, Callable[..., Any], tuple[Any, ...]], ...] = (
            ("obs", symmetry.map_obs, ()),
            ("next_obs", symmetry.map_obs, ()),
            ("action", symmetry.map_action, (obs,)),
            ("next_action", symmetry.map_action, (next_obs,)),
            ("action_indexed", symmetry.map_action_indexed, (obs,)),
            ("next_action_indexed", symmetry.map_action_indexed, (next_obs,)),
            ("reward", symmetry.map_reward, ()),
        )
        for role, rule, state in rules:
            for key in keys[role]:
                assign(mapped, key, rule(element, lookup(data, key), *state))
        if symmetry.relabel is not None:
            self._relabel(element, mapped, keys, symmetry.relabel._asdict())
        return mapped

    def _relabel(
        self, element: Element, mapped: dict, keys: dict[str, list[Key]], functions: dict
    ) -> None:
        if missing := [role for role in ("action", "next_obs", *functions) if not keys[role]]:
            raise SymmetryError(f"relabelling needs fields for {missing}: name them in `fields`")
        transition = [lookup(mapped, keys[role][0]) for role in ("obs", "action", "next_obs")]
        for role, function in functions.items():
            old = lookup(mapped, keys[role][0])
            new = function(*transition).reshape(old.shape).to(old.dtype)
            if self.symmetry.order is not None:
                moved = torch.as_tensor(element, device=old.device) != 0
                new = new.where(align(moved, old.ndim), old)
            assign(mapped, keys[role][0], new)


class RandomAugment(_Augment):
    """Map each row of a batch by its own random element; the shapes stay as they are.

    A batch is a dict, a named tuple or a TensorDict of tensors `(rows, ...)`. It is never changed.
    Further batch dimensions, such as time, share their row's element. Fields with no role follow
    their row unchanged. The module acts the same in training and evaluation mode.

    Args:
        symmetry: Any symmetry, finite or not.
        fields: The batch's key, or list of keys, for each role whose key is not a usual one, as in
            `{"obs": "s", "next_obs": ("next", "s"), "action_indexed": ["mask", "logits"]}`.
        row_dim: The batch dimension that counts rows: 1 for time-first sequences.
        generator: The source of randomness; by default a new one, seeded from torch's.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        fields: Mapping[str, Key | list[Key]] | None = None,
        *,
        row_dim: int = 0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(symmetry, fields, row_dim)
        self.generator = generator or torch.Generator().manual_seed(int(torch.randint(2**62, ())))

    def forward(self, batch: Batch, element: Element | None = None) -> Batch:
        """Augment `batch`, by the given elements `(rows,)` or else by a new draw."""
        data = unpack(batch)
        keys = self.fields.find(data)
        if element is None:
            element = self.symmetry.draw((self._rows(data, keys),), self.generator)
        if self.row_dim and isinstance(element, Tensor):
            element = element[(None,) * self.row_dim]
        return pack(self._map(element, data, keys), batch)


class OrbitAugment(_Augment):
    """Map a batch by every element: `order` blocks of rows, with the originals first.

    Block `g` holds element `g`'s image of every row. The arguments are those of `RandomAugment`,
    and the group must be finite.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        fields: Mapping[str, Key | list[Key]] | None = None,
        *,
        row_dim: int = 0,
    ) -> None:
        super().__init__(symmetry, fields, row_dim)
        self.order = symmetry.require_finite("OrbitAugment")
        self.elements = torch.arange(self.order)[(None,) * row_dim]

    def forward(self, batch: Batch) -> Batch:
        """Augment `batch`, from `(rows, ...)` to `(order * rows, ...)`."""
        data, dim, order = unpack(batch), self.row_dim, self.order
        keys = self.fields.find(data)
        rows = self._rows(data, keys)

        def into_blocks(x: Tensor) -> Tensor:
            if x.ndim <= dim or x.shape[dim] != rows:
                raise SymmetryError(f"a field of shape {tuple(x.shape)} does not have {rows} rows")
            return x.unsqueeze(dim).expand(*x.shape[:dim], order, *x.shape[dim:])

        blocks = self._map(self.elements, map_rows(into_blocks, data, rows, order), keys)
        return pack(map_rows(lambda x: x.flatten(dim, dim + 1), blocks), batch, dim, order)
