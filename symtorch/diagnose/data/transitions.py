"""Batches of transitions: reading a recorded one, and stacking played steps into one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from torch import Tensor

from symtorch.batches import map_arrays
from symtorch.symmetry.spaces import (
    Spaces,
    SymmetryError,
    categories,
    is_categorical,
    join,
    leaves,
    split,
    stack,
    to_tensors,
)

# Tensors `(rows, ...)` under the names in `ROLES`, and perhaps in `MASKS`, in time order.
Transitions = dict[str, Any]

ROLES = ("obs", "action", "reward", "next_obs", "terminated")
MASKS = ("action_mask", "next_action_mask")
MIN_ROWS = 64
MAX_ENTRIES = 2**25


class Step(NamedTuple):
    """One transition, as an environment gives it."""

    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    action_mask: np.ndarray | None = None
    next_action_mask: np.ndarray | None = None


def row_limit(spaces: Spaces) -> int:
    """How many transitions a check holds in memory at once."""
    width = sum(np.prod(leaf.shape, dtype=int) for leaf in leaves(spaces[0]).values())
    return max(256, int(MAX_ENTRIES // width))


def mask_size(action_space: Any) -> int:
    """The length of a mask of these actions; 0 where they can have none."""
    return int(categories(action_space)[1].sum()) if is_categorical(action_space) else 0


def read_transitions(batch: Any, spaces: Spaces, limit: int) -> Transitions:
    """The last `limit` rows of a mapping from `ROLES`, and any `MASKS`, to tensors or arrays."""
    given = list(getattr(batch, "keys", list)())
    if missing := [role for role in ROLES if role not in given]:
        raise SymmetryError(f"recorded transitions need the fields {missing}, and have {given}")
    if (rows := len(batch["reward"])) < MIN_ROWS:
        raise SymmetryError(f"a check needs at least {MIN_ROWS} transitions, not {rows}")

    def last_rows(role: str, part: Tensor, leaf: Any) -> Tensor:
        shape = leaf.shape
        if part.shape[:1] != (rows,) or part.numel() != rows * np.prod(shape):
            raise SymmetryError(f"{role} has the shape {tuple(part.shape)}, not {(rows, *shape)}")
        part = part[-limit:].detach().cpu().reshape(-1, *shape)
        if is_categorical(leaf):
            _require_values_of(leaf, part.reshape(len(part), -1).numpy(), role)
        return part

    read = {}
    for role, space in _spaces_by_role(spaces).items():
        if role in ROLES or (role in given and batch[role] is not None):
            parts = split(space, to_tensors(space, batch[role]))
            pairs = zip(parts, leaves(space).values(), strict=True)
            read[role] = join(space, [last_rows(role, part, leaf) for part, leaf in pairs])
    return read


def _require_values_of(leaf: Any, values: np.ndarray, role: str) -> None:
    starts, counts = categories(leaf)
    for value in values[(values < starts) | (values >= starts + counts) | (values % 1 != 0)][:1]:
        raise SymmetryError(f"{role} holds the value {value}, which is not in {leaf}")


def _spaces_by_role(spaces: Spaces) -> dict[str, Any]:
    obs, action = spaces
    number = gymnasium.spaces.Box(-np.inf, np.inf, ())
    by_role = dict(zip(ROLES, (obs, action, number, obs, number), strict=True))
    if size := mask_size(action):
        by_role |= dict.fromkeys(MASKS, gymnasium.spaces.MultiBinary(size))
    return by_role


def take(value: Any, rows: Any) -> Any:
    """Some rows of a tensor, or of every tensor in nested dicts and tuples."""
    return map_arrays(lambda part: part[rows], value)


def stack_steps(spaces: Spaces, steps: Sequence[Step], masked: bool = False) -> Transitions:
    """Steps as one batch. If `masked`, a step that gave no mask allows every action."""
    obs, action, reward, next_obs, terminated, *masks = zip(*steps, strict=True)
    batch = {
        "obs": stack(spaces.observation_space, obs),
        "action": stack(spaces.action_space, action),
        "reward": torch.tensor(reward, dtype=torch.float64),
        "next_obs": stack(spaces.observation_space, next_obs),
        "terminated": torch.tensor(terminated),
    }
    if masked:
        every = np.ones(mask_size(spaces.action_space), bool)
        for role, column in zip(MASKS, masks, strict=True):
            batch[role] = torch.from_numpy(np.array([every if m is None else m for m in column]))
    return batch
