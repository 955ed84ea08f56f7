"""Rotation, translation and scaling of chosen entries of vector observations and actions.

Each takes `obs` and `action` selections: a list of indices along the last axis of a Box (pairs of
them for a rotation) or "all", nested as the space is. An empty one leaves its part unchanged.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor

from symtorch.symmetry.custom import ParameterisedSymmetry
from symtorch.symmetry.notation import Axis, per_leaf
from symtorch.symmetry.spaces import Spaces, SymmetryError, join, leaves, split

# Takes the parameter `(..., 1)` and the selected entries `(..., count)`.
Move = Callable[[Tensor, Tensor], Tensor]


def rotation(
    env: Any, obs: Any, action: Any, *, names: Any = None, check_bounds: bool = True
) -> ParameterisedSymmetry:
    """Turn each pair `[x, y]` of entries anticlockwise, by one angle; the element is the angle."""
    maps = _maps(env, obs, action, names, _rotate, 2, check_bounds)
    return ParameterisedSymmetry(env, -math.pi, math.pi, *maps)


def translation(
    env: Any, obs: Any, action: Any, limit: float, *, names: Any = None, check_bounds: bool = True
) -> ParameterisedSymmetry:
    """Add one shift of at most `limit` to the entries; the element is the shift."""
    maps = _maps(env, obs, action, names, torch.add, 1, check_bounds)
    return ParameterisedSymmetry(env, -limit, limit, *maps)


def scaling(
    env: Any,
    obs: Any,
    action: Any,
    limit: float,
    eta_power: float,
    *,
    names: Any = None,
    check_bounds: bool = True,
) -> ParameterisedSymmetry:
    """Multiply the entries by one `c` between `1 / limit` and `limit`; the element is `log c`.

    Rewards scale by `c ** eta_power`, which is 2 for a quadratic cost.
    """
    if not limit > 0:
        raise SymmetryError(f"the limit of a scaling must be positive, not {limit}")
    maps = _maps(env, obs, action, names, _scale, 1, check_bounds)
    eta = partial(_power_of_scale, eta_power)
    return ParameterisedSymmetry(env, -math.log(limit), math.log(limit), *maps, eta)


def _rotate(angle: Tensor, pairs: Tensor) -> Tensor:
    x, y, cos, sin = pairs[..., 0::2], pairs[..., 1::2], angle.cos(), angle.sin()
    return torch.stack([cos * x - sin * y, sin * x + cos * y], -1).flatten(-2)


def _scale(log_scale: Tensor, entries: Tensor) -> Tensor:
    return log_scale.exp() * entries


def _power_of_scale(power: float, log_scale: Tensor) -> Tensor:
    return (power * log_scale[..., 0]).exp()


class _SelectedEntries:
    """Applies a `Move` to some entries of each leaf of a space."""

    def __init__(self, space: Space[Any], move: Move, indices: list[list[int]]) -> None:
        self.space, self.move, self.indices = space, move, indices

    def __call__(self, parameter: Tensor, *context_and_value: Any) -> Any:
        parts = zip(split(self.space, context_and_value[-1]), self.indices, strict=True)
        return join(self.space, [self._moved(parameter, x, at) if at else x for x, at in parts])

    def _moved(self, parameter: Tensor, x: Tensor, indices: list[int]) -> Tensor:
        parameter = parameter.reshape(*parameter.shape, *(1,) * (x.ndim - parameter.ndim))
        moved = x.clone()
        moved[..., indices] = self.move(parameter, x[..., indices]).to(x.dtype)
        return moved


def _maps(
    env: Any, obs: Any, action: Any, names: Any, move: Move, width: int, check_bounds: bool
) -> tuple[_SelectedEntries, _SelectedEntries]:
    def on(role: str, space: Space[Any], selections: Any) -> _SelectedEntries:
        named = names.get(role) if isinstance(names, Mapping) else None
        indices = [
            _select(leaf, selection, leaf_names, name, width, move, check_bounds)
            for (name, leaf), selection, leaf_names in zip(
                leaves(space, role).items(),
                per_leaf(space, selections, role),
                per_leaf(space, named, f"names.{role}", optional=True),
                strict=True,
            )
        ]
        return _SelectedEntries(space, move, indices)

    spaces = Spaces.of(env)
    return on("obs", spaces.observation_space, obs), on("action", spaces.action_space, action)


def _select(
    leaf: Any, selection: Any, names: Any, name: str, width: int, move: Move, check_bounds: bool
) -> list[int]:
    if not selection:
        return []
    if not (isinstance(leaf, Box) and leaf.shape and np.issubdtype(leaf.dtype, np.floating)):
        raise SymmetryError(f"{name} must be a floating-point Box to move by any amount: {leaf}")
    axis = Axis(leaf.shape[-1], names, name)
    if width == 1:
        indices = axis.entries(selection)
    else:
        indices = [index for pair in axis.groups(selection, width) for index in pair]
    ends = np.stack([leaf.low[..., indices], leaf.high[..., indices]])
    unbounded = (np.abs(ends) > 1e30) | ((ends == 0) & (move is _scale))
    if check_bounds and not unbounded.all():
        raise SymmetryError(
            f"the map leaves the space: {name} is bounded in the entries that it moves. "
            "`check_bounds: false` is for a task that never comes near its bounds"
        )
    return indices
