"""Finding the fields of a batch by their role, whatever holds them and whatever their names."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from symtorch.symmetry.spaces import SymmetryError
from symtorch.text import suggest

Key = str | tuple[str, ...]

_OBS = ("obs", "observation", "observations", "state", "states")
_ACTION = ("action", "actions", "act")
_MASK = ("action_mask", "action_masks")


def _next(names: tuple[str, ...]) -> tuple[Key, ...]:
    return tuple(key for name in names for key in (f"next_{name}", f"{name}_next", ("next", name)))


# A role that the user does not name takes the first of these keys that the batch has.
USUAL_KEYS: dict[str, tuple[Key, ...]] = {
    "obs": _OBS,
    "action": _ACTION,
    "reward": ("reward", "rewards", "rew", ("next", "reward")),
    "next_obs": _next(_OBS),
    "terminated": ("terminated", ("next", "terminated"), "done", "dones"),
    "next_action": _next(_ACTION),
    "action_indexed": _MASK,
    "next_action_indexed": _next(_MASK),
}


class Fields:
    """The keys that play each role; a tuple is a path into nested fields."""

    def __init__(self, named: Mapping[str, Key | list[Key]] | None) -> None:
        self.named = {
            role: keys if isinstance(keys, list) else [keys] for role, keys in (named or {}).items()
        }
        for role in self.named:
            if role not in USUAL_KEYS:
                raise SymmetryError(
                    f"`fields` maps roles to keys, and {role!r} is no role; "
                    + suggest(role, USUAL_KEYS)
                )

    def find(self, data: dict[Any, Any]) -> dict[str, list[Key]]:
        """The keys of `data` for every role."""
        claimed = [key for keys in self.named.values() for key in keys]
        for key in claimed:
            if lookup(data, key) is None:
                raise SymmetryError(f"the batch has no field {key!r}; {suggest(key, data)}")
        found = {
            role: [key for key in usual if key not in claimed and lookup(data, key) is not None]
            for role, usual in USUAL_KEYS.items()
        }
        keys = {role: self.named.get(role, usual[:1]) for role, usual in found.items()}
        for role in ("action_indexed", "next_action_indexed"):
            keys[role] = self.named.get(role, []) + found[role]
        if not keys["obs"]:
            raise SymmetryError(
                f"no observations among the fields {list(data)}: pass fields={{'obs': KEY, ...}}"
            )
        return keys


def lookup(data: Any, key: Key) -> Any:
    """The field at `key`, or None."""
    if isinstance(key, str):
        return data.get(key)
    for name in key:
        data = data.get(name) if hasattr(data, "get") else None
    return data


def assign(data: dict[Any, Any], key: Key, value: Any) -> None:
    """Set the field at `key`, copying the nested dicts on the way to it."""
    *path, last = (key,) if isinstance(key, str) else key
    for name in path:
        data[name] = dict(data[name])
        data = data[name]
    data[last] = value


def unpack(batch: Any) -> dict[Any, Any]:
    """A dict, named tuple or TensorDict as a dict."""
    if isinstance(batch, dict):
        return batch
    if hasattr(batch, "_asdict"):
        return batch._asdict()
    if hasattr(batch, "batch_size"):
        return batch.to_dict()
    if isinstance(batch, Mapping):
        return dict(batch)
    raise SymmetryError(f"a batch is a dict, named tuple or TensorDict, not {type(batch).__name__}")


def pack(data: dict[Any, Any], like: Any, row_dim: int = 0, repeats: int = 1) -> Any:
    """The inverse of `unpack`, for data with `repeats` times the rows of `like`."""
    if hasattr(like, "_asdict"):
        return type(like)(**data)
    if not hasattr(like, "batch_size"):
        return data
    from tensordict import TensorDict

    size = [n * repeats if dim == row_dim else n for dim, n in enumerate(like.batch_size)]
    return TensorDict(data, batch_size=size, device=like.device)


def map_rows(
    function: Callable[[Tensor], Tensor], value: Any, rows: int | None = None, repeats: int = 1
) -> Any:
    """Apply `function` to each tensor with rows, and repeat lists and arrays of `rows` items."""
    if isinstance(value, Tensor):
        return function(value) if value.ndim else value
    if hasattr(value, "items"):
        return {key: map_rows(function, each, rows, repeats) for key, each in value.items()}
    if isinstance(value, tuple | list) and value and isinstance(value[0], Tensor | tuple):
        return tuple(map_rows(function, each, rows, repeats) for each in value)
    if isinstance(value, list) and len(value) == rows:
        return value * repeats
    if isinstance(value, np.ndarray) and value.shape[:1] == (rows,):
        return np.concatenate([value] * repeats)
    return value
