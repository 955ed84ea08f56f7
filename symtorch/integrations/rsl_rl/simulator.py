"""What an rsl_rl environment says about itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict
from rsl_rl.env import VecEnv
from torch import Tensor

from symtorch.symmetry import Spaces


def spaces_of(env: VecEnv) -> Spaces:
    """Unbounded spaces with the shapes of an environment's observation groups and actions."""
    return spaces_with(shapes_of(env))


def shapes_of(env: VecEnv) -> list[Any]:
    """The shapes of the observation groups and of the action, as plain data."""
    return [_shapes(env.get_observations()), [int(env.num_actions)]]


def spaces_with(shapes: list[Any]) -> Spaces:
    return Spaces(*map(_space, shapes))


def joint_names(env: Any) -> list[str] | None:
    """The joints of `scene["robot"]`, where Isaac Lab's and mjlab's tasks keep their robot."""
    try:
        return list(env.unwrapped.scene["robot"].joint_names)
    except AttributeError, KeyError, TypeError:
        return None


def _shapes(value: Any) -> Any:
    if isinstance(value, Tensor):
        return list(value.shape[1:])
    return {key: _shapes(part) for key, part in value.items()}


def _space(shapes: Any) -> Space[Any]:
    if isinstance(shapes, Mapping):
        return Dict({key: _space(part) for key, part in shapes.items()})
    return Box(-np.inf, np.inf, tuple(shapes))
