"""Reading and rebuilding a batch, whether a dict, a named tuple or a TensorDict holds it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.spaces import SymmetryError

# A tuple is a path into nested fields.
Key = str | tuple[str, ...]
_ARRAYS = (Tensor, np.ndarray)


def named_parts(value: Any) -> Any:
    """A dict, named tuple or TensorDict as something with `items` and `get`; else None."""
    if hasattr(value, "items"):
        return value
    return value._asdict() if hasattr(value, "_asdict") else None


def lookup(data: Any, key: Key) -> Any:
    """The field at `key`, or None."""
    if not isinstance(key, tuple):
        return data.get(key)
    for name in key:
        parts = named_parts(data)
        data = None if parts is None else parts.get(name)
    return data


def describe(value: Any) -> Any:
    """The keys, shapes and dtypes of a batch or a field, in hashable form."""
    if (parts := named_parts(value)) is not None:
        return tuple(
            [
                (key, part.shape, part.dtype) if type(part) is Tensor else (key, describe(part))
                for key, part in parts.items()
            ]
        )
    if isinstance(value, _ARRAYS):
        return value.shape, value.dtype
    return tuple(map(describe, value)) if holds_tensors(value) else value is None


def replace(batch: Any, changes: dict[Key, Any]) -> Any:
    """A shallow copy of `batch` with some fields changed."""
    if _is_tensordict(batch):
        batch = batch.copy()
        for key, value in changes.items():
            batch.set(key, value)
        return batch
    data = {**named_parts(batch)}
    for key, value in changes.items():
        if not isinstance(key, tuple):
            data[key] = value
        elif len(key) == 1:
            data[key[0]] = value
        else:
            data[key[0]] = replace(data[key[0]], {key[1:]: value})
    return type(batch)(**data) if isinstance(batch, tuple) else data


def repeat(batch: Any, times: int, dim: int, rows: int, changes: dict[Key, Any]) -> Any:
    """`batch` with each field `times` over along `dim`, but for those that `changes` gives."""
    if _is_tensordict(batch) and batch.ndim > dim:
        return replace(torch.cat([batch.exclude(*changes)] * times, dim), changes)
    data = {
        key: changes[key] if key in changes else _repeat_field(part, times, dim, rows)
        for key, part in named_parts(batch).items()
    }
    if type(batch) is dict and changes.keys() <= data.keys():
        return data
    return replace(batch, data | changes)


def _repeat_field(value: Any, times: int, dim: int, rows: int) -> Any:
    if isinstance(value, _ARRAYS):
        if value.ndim <= dim:
            return value
        if value.shape[dim] != rows:
            raise SymmetryError(f"a field of shape {tuple(value.shape)} does not have {rows} rows")
        if isinstance(value, Tensor):
            return torch.cat([value] * times, dim)
        return np.concatenate([value] * times, dim)
    if named_parts(value) is not None:
        return repeat(value, times, dim, rows, {})
    if holds_tensors(value):
        return type(value)([_repeat_field(part, times, dim, rows) for part in value])
    item_per_row = isinstance(value, list | tuple) and len(value) == rows and dim == 0
    return value * times if item_per_row else value


def holds_tensors(value: Any) -> bool:
    """Whether this is a sequence of batched parts, as a Tuple space's value is."""
    if not isinstance(value, tuple | list) or not value:
        return False
    first = value[0]
    if isinstance(value, tuple) and isinstance(first, dict):
        return holds_tensors(tuple(first.values()))
    return first.ndim > 0 if isinstance(first, Tensor) else holds_tensors(first)


def _is_tensordict(value: Any) -> bool:
    return type(value) is not dict and hasattr(value, "batch_dims")
