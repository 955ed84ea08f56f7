"""Offline data in Minari's layout, where an episode has one more observation than steps."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from symtorch.batches import first_array, lookup, map_arrays, named_parts
from symtorch.masks import MASK_KEY
from symtorch.symmetry.spaces import SymmetryError

_PER_STEP = {
    "action": "actions",
    "reward": "rewards",
    "terminated": "terminations",
    "truncated": "truncations",
}


def is_episode(data: Any) -> bool:
    """Whether this is Minari's `EpisodeData`, or a dict laid out as one."""
    if (parts := named_parts(data)) is None:
        return False
    observations, rewards = parts.get("observations"), parts.get("rewards")
    if observations is None or getattr(rewards, "ndim", 0) != 1:
        return False
    return getattr(first_array(observations), "shape", ())[:1] == (len(rewards) + 1,)


def holds_episodes(data: Any) -> bool:
    """Whether this is one episode, a list or iterator of them, or a `MinariDataset`."""
    if hasattr(data, "iterate_episodes") or isinstance(data, Iterator):
        return True
    return is_episode(data) or (isinstance(data, list | tuple) and any(map(is_episode, data[:1])))


def episodes_of(data: Any) -> Iterator[Any]:
    """Each episode of anything that `holds_episodes`."""
    for number, episode in enumerate([data] if is_episode(data) else data):
        if not is_episode(episode):
            raise SymmetryError(
                f"episode {number} is not in Minari's layout, which has arrays of `rewards` "
                "(steps,) and of `observations` (steps + 1, ...)"
            )
        yield episode


def transitions_of(data: Any, limit: int | None = None) -> dict[str, Any]:
    """The steps of some episodes as one batch of arrays `(rows, ...)`, in time order.

    Args:
        data: A `MinariDataset`, some of its episodes, or one.
        limit: No more episodes are read once there are so many rows.

    Returns:
        `obs`, `action`, `reward`, `next_obs`, `terminated` and `truncated`; also `action_mask` and
        `next_action_mask`, if the `infos` of every episode have masks.
    """
    batches, rows = [], 0
    for number, episode in enumerate(episodes_of(data)):
        batches.append(_steps(named_parts(episode), number))
        rows += len(batches[-1]["reward"])
        if limit is not None and rows >= limit:
            break
    if not batches:
        raise SymmetryError("the dataset holds no episodes")
    shared = [key for key in batches[0] if all(key in each for each in batches)]
    return {key: map_arrays(_joined, *(each[key] for each in batches)) for key in shared}


def _steps(episode: Mapping[str, Any], number: int) -> dict[str, Any]:
    steps, count = {}, len(episode["rewards"])
    for role, name in _PER_STEP.items():
        steps[role] = episode.get(name)
        if np.shape(first_array(steps[role]))[:1] != (count,):
            raise SymmetryError(f"episode {number} has {count} rewards, but not as many {name}")
    seen = {"obs": episode["observations"]}
    if np.shape(masks := lookup(episode, ("infos", MASK_KEY)))[:1] == (count + 1,):
        seen[MASK_KEY] = masks
    for role, value in seen.items():
        steps[role] = map_arrays(_rows(slice(-1)), value)
        steps[f"next_{role}"] = map_arrays(_rows(slice(1, None)), value)
    return steps


def _rows(rows: slice) -> Callable[[Any], Any]:
    return lambda array: array[rows]


def _joined(*arrays: Any) -> np.ndarray:
    return np.concatenate(arrays)
