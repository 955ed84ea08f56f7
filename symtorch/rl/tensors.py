"""Batches of tensors: making them from episodes, and moving them."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from symtorch.rl.collecting.episode import Ongoing
from symtorch.rl.replay.observations import stored_dtype
from symtorch.symmetry.spaces import join, leaves, split

HOST = torch.device("cpu")


def map_tensors(value: Any, function: Callable[[Tensor], Any]) -> Any:
    """Apply a function to each tensor within nested dicts, lists and tuples."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: map_tensors(part, function) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(map_tensors(part, function) for part in value)
    return value


def host_copy(value: Any) -> Any:
    return map_tensors(value, lambda x: x.detach().to("cpu", copy=True))


def home_of(dtype: torch.dtype, device: torch.device) -> torch.device:
    """Where values of this type are worked on: MPS has no float64."""
    return HOST if dtype is torch.float64 and device.type == "mps" else device


def to_device(value: Any, device: torch.device) -> Any:
    if device == HOST:
        return value
    return map_tensors(value, lambda x: x.to(home_of(x.dtype, device), non_blocking=True))


class Batcher:
    """Takes episodes to their observations `(rows, ...)`, and their masks if they have any."""

    def __init__(self, space: Space[Any], device: torch.device) -> None:
        self.space, self.device = space, device
        self.dtypes = [stored_dtype(leaf) for leaf in leaves(space).values()]

    def stack(self, values: Sequence[Any]) -> Any:
        """Single values as tensors `(rows, ...)` on the host, in the types that replay keeps."""
        columns = zip(*[split(self.space, each) for each in values], strict=True)
        arrays = map(np.array, columns, self.dtypes, strict=True)
        return join(self.space, map(torch.from_numpy, arrays))

    def __call__(self, episodes: Sequence[Ongoing]) -> tuple[Any, Tensor | None]:
        obs = self.stack([each.obs for each in episodes])
        given = [each.mask for each in episodes if each.mask is not None]
        if not given:
            return to_device(obs, self.device), None
        masks = [np.ones_like(given[0]) if each.mask is None else each.mask for each in episodes]
        return to_device((obs, torch.from_numpy(np.array(masks))), self.device)


def example_batch(space: Space[Any], rows: int = 2) -> Any:
    """Some values of a space, in the types that replay keeps."""
    space = deepcopy(space)
    space.seed(0)
    return Batcher(space, HOST).stack([space.sample() for _ in range(rows)])
