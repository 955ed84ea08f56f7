"""Reading and rebuilding a batch: a dict, a named tuple, a dataclass or a TensorDict."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.spaces import SymmetryError

# A tuple is a path into nested fields.
Key = str | tuple[str, ...]
_ARRAYS = (Tensor, np.ndarray)


def named_parts(value: Any) -> Any:
    """A batch or a nested field as something with `items` and `get`; None for anything else."""
    if hasattr(value, "items"):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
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
    if holds_arrays(value):
        return tuple(map(describe, value))
    return (len(value), *map(type, value[:1])) if isinstance(value, list | tuple) else type(value)


def first_array(value: Any) -> Any:
    """The value of a leaf space as it is, or the first part of a Dict's or Tuple's."""
    if (parts := named_parts(value)) is not None:
        return first_array(next(iter(parts.values()), None))
    return first_array(value[0]) if holds_arrays(value) else value


def map_arrays(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """Apply `function` to each array of a space's value, with the same part of the `others`."""
    if (parts := named_parts(value)) is not None:
        return {
            key: map_arrays(function, part, *(other[key] for other in others))
            for key, part in parts.items()
        }
    if holds_arrays(value):
        return tuple(map_arrays(function, *each) for each in zip(value, *others, strict=True))
    return function(value, *others)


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
    return data if hasattr(batch, "items") else type(batch)(**data)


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
    if holds_arrays(value):
        return type(value)([_repeat_field(part, times, dim, rows) for part in value])
    item_per_row = isinstance(value, list | tuple) and len(value) == rows and dim == 0
    return value * times if item_per_row else value


def holds_arrays(value: Any) -> bool:
    """Whether this is a sequence of batched parts, as a Tuple space's value is."""
    if not isinstance(value, tuple | list) or not value:
        return False
    first = value[0]
    if isinstance(value, tuple) and isinstance(first, dict):
        return holds_arrays(tuple(first.values()))
    # A list of NumPy arrays holds one for each row.
    batched = _ARRAYS if isinstance(value, tuple) else Tensor
    return first.ndim > 0 if isinstance(first, batched) else holds_arrays(first)


def _is_tensordict(value: Any) -> bool:
    return type(value) is not dict and hasattr(value, "batch_dims")
