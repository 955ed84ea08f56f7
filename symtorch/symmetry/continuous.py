"""Rotation, translation and scaling of chosen entries of observations and actions.

Each takes `obs` and `action` selections as a symmetry file does, nested as the space is. An empty
one leaves its part unchanged.
"""

from collections.abc import Callable
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.declaration import load_symmetry
from symtorch.symmetry.spaces import join, split


def rotation(
    env: Any, obs: Any, action: Any, *, names: Any = None, check_bounds: bool = True
) -> Symmetry:
    """Turn each pair `[x, y]` of entries anticlockwise, by one angle; the element is the angle."""
    return _load(env, names, check_bounds, rotation={"obs": obs, "action": action})


def translation(
    env: Any, obs: Any, action: Any, limit: float, *, names: Any = None, check_bounds: bool = True
) -> Symmetry:
    """Add one shift of at most `limit` to the entries; the element is the shift."""
    declared = {"obs": obs, "action": action, "limit": limit}
    return _load(env, names, check_bounds, translation=declared)


def scaling(
    env: Any,
    obs: Any,
    action: Any,
    limit: float,
    eta_power: float,
    *,
    names: Any = None,
    check_bounds: bool = True,
) -> Symmetry:
    """Multiply the entries by one `c` between `1 / limit` and `limit`; the element is `log c`.

    Rewards scale by `c ** eta_power`, which is 2 for a quadratic cost.
    """
    declared = {"obs": obs, "action": action, "limit": limit, "eta_power": eta_power}
    return _load(env, names, check_bounds, scaling=declared)


def _load(env: Any, names: Any, check_bounds: bool, **kind: Any) -> Symmetry:
    return load_symmetry({**kind, "names": names or {}, "check_bounds": check_bounds}, env)


# Stable-Baselines3 models that version 0.1 saved hold the rest of this module, by name.


def _rotate(angle: Tensor, pairs: Tensor) -> Tensor:
    x, y, cos, sin = pairs[..., 0::2], pairs[..., 1::2], angle.cos(), angle.sin()
    return torch.stack([cos * x - sin * y, sin * x + cos * y], -1).flatten(-2)


def _scale(log_scale: Tensor, entries: Tensor) -> Tensor:
    return log_scale.exp() * entries


def _power_of_scale(power: float, log_scale: Tensor) -> Tensor:
    return (power * log_scale[..., 0]).exp()


class _SelectedEntries:
    space: Space[Any]
    move: Callable[[Tensor, Tensor], Tensor]
    indices: list[list[int]]

    def __call__(self, parameter: Tensor, *context_and_value: Any) -> Any:
        parts = zip(split(self.space, context_and_value[-1]), self.indices, strict=True)
        return join(self.space, [self._moved(parameter, x, at) if at else x for x, at in parts])

    def _moved(self, parameter: Tensor, x: Tensor, indices: list[int]) -> Tensor:
        parameter = parameter.reshape(*parameter.shape, *(1,) * (x.ndim - parameter.ndim))
        moved = x.clone()
        moved[..., indices] = self.move(parameter, x[..., indices]).to(x.dtype)
        return moved
