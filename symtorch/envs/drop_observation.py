"""A wrapper that hides some entries of an observation."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import RecordConstructorArgs

from symtorch.text import suggest

GOAL_KEYS = ("achieved_goal", "desired_goal")


class DropObservation(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """Drops entries along the last axis of a Box. The catalogue carries a symmetry through it.

    Args:
        env: The environment.
        entries: Their indices; for a Dict, a list for each key that loses some. The goals of a
            goal task stay whole, since its `compute_reward` reads them.

    Attributes:
        kept: A mask along that axis, for each of those keys; for a Box, under the key None.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], entries: Sequence[int] | Mapping[str, Sequence[int]]
    ) -> None:
        RecordConstructorArgs.__init__(self, entries=entries)
        super().__init__(env)
        space = env.observation_space
        self.kept: dict[Any, np.ndarray]
        if not isinstance(space, Dict):
            self.kept = {None: _kept(space, entries, "the observation")}
            self.observation_space = _narrowed(space, self.kept[None])
            return
        if not isinstance(entries, Mapping):
            raise ValueError(f"the observation is a Dict: give entries by key, from {list(space)}")
        _require_keys(space, entries)
        self.kept = {key: _kept(space[key], at, repr(key)) for key, at in entries.items()}
        narrowed = {key: _narrowed(space[key], kept) for key, kept in self.kept.items()}
        self.observation_space = Dict([(key, narrowed.get(key, x)) for key, x in space.items()])

    def observation(self, observation: Any) -> Any:
        if None in self.kept:
            return observation.compress(self.kept[None], -1)
        return observation | {key: observation[key].compress(x, -1) for key, x in self.kept.items()}


def _require_keys(space: Dict, entries: Mapping[str, Any]) -> None:
    for key in entries:
        if key not in space.spaces:
            raise ValueError(
                f"the observation has no key {key!r}; {suggest(str(key), list(space))}"
            )
        if key in GOAL_KEYS:
            raise ValueError(f"{key!r} must stay whole, since the task's reward is read from it")


def _kept(space: Any, entries: Any, name: str) -> np.ndarray:
    if not isinstance(space, Box) or not space.shape:
        raise ValueError(f"entries can be dropped only from an array, and {name} is {space}")
    size = space.shape[-1]
    indices = np.atleast_1d(entries)
    if indices.size and (indices.dtype.kind not in "iu" or indices.ndim > 1):
        raise ValueError(f"the entries to drop from {name} must be a list of indices: {entries!r}")
    if outside := indices[(indices < -size) | (indices >= size)].tolist():
        raise ValueError(f"{name} has {size} entries, counted from 0, so {outside[0]} is not one")
    kept = ~np.isin(np.arange(size), indices % size)
    if not kept.any():
        raise ValueError(f"that drops all of {name}; FilterObservation drops a Dict's whole key")
    return kept


def _narrowed(space: Any, kept: np.ndarray) -> Box:
    return Box(space.low[..., kept], space.high[..., kept], dtype=space.dtype)
