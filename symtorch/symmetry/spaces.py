"""Walking Gymnasium spaces, and values in them, leaf by leaf.

A *leaf* is a Box, Discrete, MultiDiscrete or MultiBinary; Dict and Tuple spaces nest leaves.
A *value* is a tensor for a leaf and a dict or tuple of values otherwise, with any leading batch
shape.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

Leaf = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


class SymmetryError(ValueError):
    """A symmetry is malformed, or does not fit what it was given."""


class Spaces(NamedTuple):
    """Stands in for an environment wherever only its spaces are needed."""

    observation_space: Space[Any]
    action_space: Space[Any]

    @staticmethod
    def of(env: Any) -> Spaces:
        """The spaces of an environment, or of one member of a vector environment."""
        if hasattr(env, "single_observation_space"):
            return Spaces(env.single_observation_space, env.single_action_space)
        if not hasattr(env, "observation_space"):
            raise SymmetryError(f"expected an environment, such as gymnasium.make(id), not {env!r}")
        return Spaces(env.observation_space, env.action_space)


def children(space: Space[Any]) -> Mapping[Any, Space[Any]] | None:
    """The parts of a Dict or Tuple space by key or position; None for a leaf."""
    if isinstance(space, Leaf):
        return None
    if isinstance(space, spaces.Dict):
        return space.spaces
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    raise SymmetryError(
        f"{type(space).__name__} spaces are not supported: "
        "use Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple"
    )


def leaves(space: Space[Any], name: str = "obs") -> dict[str, Any]:
    """Each leaf of a space under its dotted name, in the order that Gymnasium flattens them."""
    if (parts := children(space)) is None:
        return {name: space}
    return {
        path: leaf
        for key, part in parts.items()
        for path, leaf in leaves(part, f"{name}.{key}").items()
    }


def split(space: Space[Any], value: Any) -> list[Any]:
    """The part of `value` that lies in each leaf of `space`."""
    if (parts := children(space)) is None:
        return [value]
    _require_parts(parts, value)
    return [leaf for key, part in parts.items() for leaf in split(part, value[key])]


def _require_parts(parts: Mapping[Any, Any], value: Any) -> None:
    by_position = isinstance(value, tuple | list)
    keys: Any = range(len(value)) if by_position else getattr(value, "keys", list)()
    if set(keys) != set(parts):
        raise SymmetryError(f"expected a value with the parts {list(parts)}, got {list(keys)}")


def join(space: Space[Any], parts: Iterable[Any]) -> Any:
    """The inverse of `split`."""
    return _join(space, iter(parts))


def _join(space: Space[Any], parts: Iterator[Any]) -> Any:
    if (nested := children(space)) is None:
        return next(parts)
    return _nested(space, {key: _join(part, parts) for key, part in nested.items()})


def _nested(space: Space[Any], by_key: dict[Any, Any]) -> Any:
    return by_key if isinstance(space, spaces.Dict) else tuple(by_key.values())


def with_leaves(space: Space[Any], new: Iterator[Any]) -> Space[Any]:
    """A space that is nested like `space`, of the next leaves from `new`."""
    if (parts := children(space)) is None:
        return next(new)
    built = {key: with_leaves(part, new) for key, part in parts.items()}
    if isinstance(space, spaces.Dict):
        return spaces.Dict(list(built.items()))
    return spaces.Tuple(built.values())


def map_leaves(function: Callable[[Any, Any], Any], space: Space[Any], value: Any) -> Any:
    """The value that has `function(leaf, part)` in the place of each part."""
    if children(space) is None:
        return function(space, value)
    return join(space, map(function, leaves(space).values(), split(space, value), strict=True))


def to_tensors(space: Space[Any], value: Any, device: torch.device | str | None = None) -> Any:
    """A value of arrays, numbers or tensors as a value of tensors; memory may be shared."""
    return map_leaves(lambda _, part: to_tensor(part, device), space, value)


def to_tensor(part: Any, device: torch.device | str | None = None) -> Tensor:
    """Memory is shared where torch allows that."""
    array = part if isinstance(part, Tensor) else np.require(part, requirements=("C", "W"))
    return torch.as_tensor(array, device=device)


def to_arrays(space: Space[Any], value: Any) -> Any:
    """One value of tensors as an environment takes it: a copy, in the space's dtypes."""
    return map_leaves(lambda leaf, part: part.numpy().astype(leaf.dtype)[()], space, value)


def stack(space: Space[Any], values: Iterable[Any]) -> Any:
    """Single values, as an environment gives them, as one value of tensors `(count, ...)`."""
    values = list(values)
    if (parts := children(space)) is None:
        return torch.from_numpy(np.array(values))
    _require_parts(parts, values[0])
    columns = {key: stack(part, [each[key] for each in values]) for key, part in parts.items()}
    return _nested(space, columns)


def batch_shape(space: Space[Any], value: Any) -> torch.Size:
    """The leading dimensions of a value of tensors."""
    first = space if isinstance(space, Leaf) else next(iter(leaves(space).values()))
    return leading_shape(split(space, value)[0], first.shape or ())


def leading_shape(tensor: Tensor, shape: tuple[int, ...]) -> torch.Size:
    """The dimensions of `tensor` that come before its trailing `shape`."""
    if not isinstance(tensor, Tensor):
        raise SymmetryError(f"expected a tensor, got {type(tensor).__name__}: use torch.as_tensor")
    return without_ending(tensor.shape, shape)


def without_ending(whole: Any, ending: tuple[int, ...]) -> Any:
    """The start of a shape that must end in `ending`."""
    count = len(whole) - len(ending)
    if count < 0 or whole[count:] != ending:
        raise SymmetryError(f"expected a shape that ends in {tuple(ending)}, got {tuple(whole)}")
    return whole[:count]


def is_real(leaf: Any) -> bool:
    """Whether this leaf is a Box of floating-point numbers."""
    return isinstance(leaf, spaces.Box) and np.issubdtype(leaf.dtype, np.floating)


def is_categorical(leaf: Space[Any]) -> bool:
    """Whether Gymnasium flattens this leaf to one-hot slots."""
    return isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete)


def categories(leaf: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first value and the number of values of each component of a categorical leaf."""
    counts = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
    return np.ravel(leaf.start).astype(np.int64), np.ravel(counts).astype(np.int64)


def slot_offsets(leaf: Any) -> np.ndarray:
    """What to add to each component's value to get its slot in the leaf's one-hot encoding."""
    starts, counts = categories(leaf)
    return np.cumsum(counts) - counts - starts


def bounds(leaf: Any) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest values of a leaf's flat encoding, in float64."""
    flat: Any = spaces.flatten_space(leaf)
    return flat.low.astype(np.float64), flat.high.astype(np.float64)
