"""Looking into a user's Gymnasium environment."""

import inspect
import math
from annotationlib import Format
from typing import Any

import numpy as np
from gymnasium import Space, Wrapper

from symtorch.symmetry.spaces import leaves, split


def layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, and then the bare environment."""
    return [env, *layers(env.env)] if isinstance(env, Wrapper) else [env]


def signature_of(function: Any) -> inspect.Signature:
    """A user's annotations may name what is imported for type checkers alone."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def check_interface(env: Any) -> None:
    """Refuse a task that is written for the old Gym, which shows in its `reset`."""
    try:
        signature_of(env.unwrapped.reset).bind(seed=0)
    except TypeError:
        raise ValueError(
            f"{type(env.unwrapped).__name__} needs Gymnasium's interface, in which "
            "reset(self, *, seed=None, options=None) returns (obs, info), and step returns "
            "(obs, reward, terminated, truncated, info)"
        ) from None


def check_observation(space: Space[Any], obs: Any) -> None:
    """Refuse one of another size than its space, which NumPy might silently broadcast."""
    for (name, leaf), part in zip(leaves(space).items(), split(space, obs), strict=True):
        if np.size(part) != math.prod(leaf.shape):
            raise ValueError(
                f"the environment gave {name} of shape {np.shape(part)}, and its "
                f"observation_space says {leaf.shape}: correct one of the two"
            )
