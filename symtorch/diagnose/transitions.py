"""Batches of transitions: reading a recorded one, and collecting one by random play."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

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

# Tensors `(rows, ...)` under the names in `ROLES`, in time order.
Transitions = dict[str, Any]
Progress = Callable[[float], None]

ROLES = ("obs", "action", "reward", "next_obs", "terminated")
MIN_ROWS = 64
MAX_ENTRIES = 2**25
MAX_EPISODE = 1000


def row_limit(spaces: Spaces) -> int:
    """How many transitions a check holds in memory at once."""
    width = sum(np.prod(leaf.shape, dtype=int) for leaf in leaves(spaces[0]).values())
    return max(256, int(MAX_ENTRIES // width))


def read_transitions(batch: Any, spaces: Spaces, limit: int) -> Transitions:
    """The last `limit` rows of a mapping from the names in `ROLES` to tensors or arrays."""
    given = list(getattr(batch, "keys", list)())
    if missing := [role for role in ROLES if role not in given]:
        raise SymmetryError(f"recorded transitions need the fields {missing}, and have {given}")
    found = {role: batch[role] for role in ROLES}
    if (rows := len(found["reward"])) < MIN_ROWS:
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
        parts = zip(split(space, to_tensors(space, found[role])), leaves(space).values())  # noqa: B905
        read[role] = join(space, [last_rows(role, part, leaf) for part, leaf in parts])
    return read


def _require_values_of(leaf: Any, values: np.ndarray, role: str) -> None:
    starts, counts = categories(leaf)
    for value in values[(values < starts) | (values >= starts + counts) | (values % 1 != 0)][:1]:
        raise SymmetryError(f"{role} holds the value {value}, which is not in {leaf}")


def _spaces_by_role(spaces: Spaces) -> dict[str, Any]:
    obs, action = spaces
    number = gymnasium.spaces.Box(-np.inf, np.inf, ())
    return dict(zip(ROLES, (obs, action, number, obs, number), strict=True))


def take(value: Any, rows: Any) -> Any:
    """Some rows of a tensor, or of every tensor in nested dicts and tuples."""
    if isinstance(value, dict):
        return {key: take(part, rows) for key, part in value.items()}
    return tuple(take(part, rows) for part in value) if isinstance(value, tuple) else value[rows]


def stack_steps(spaces: Spaces, steps: list[tuple[Any, ...]]) -> Transitions:
    """Tuples in the order of `ROLES` as one batch."""
    obs, action, reward, next_obs, terminated = zip(*steps, strict=True)
    return {
        "obs": stack(spaces.observation_space, obs),
        "action": stack(spaces.action_space, action),
        "reward": torch.tensor(reward, dtype=torch.float64),
        "next_obs": stack(spaces.observation_space, next_obs),
        "terminated": torch.tensor(terminated),
    }


class Player:
    """Steps an environment, and counts every step against one budget.

    Attributes:
        steps: How many it has taken, replays included.
    """

    def __init__(self, env: Any, seed: int, progress: Progress | None = None) -> None:
        self.env, self.spaces, self.steps = env, Spaces.of(env), 0
        self._progress = progress
        self._seed: int | None = seed
        self._actions = deepcopy(self.spaces.action_space)
        # With one seed for both, the actions would repeat the environment's own random numbers.
        self._actions.seed(int(np.random.default_rng(seed).integers(2**31)))

    def reset(self) -> Any:
        seed, self._seed = self._seed, None
        return self._copy(self.env.reset(seed=seed)[0])

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        obs, reward, terminated, truncated, _ = self.env.step(action)
        self.steps += 1
        if self._progress is not None and self.steps % 250 == 0:
            self._progress(self.steps)
        return self._copy(obs), float(reward), bool(terminated), bool(truncated)

    def play(self, count: int, before_step: Callable[[], None] | None = None) -> list[tuple]:
        """Take `count` random actions, from a new episode on."""
        steps: list[tuple] = []
        while len(steps) < count:
            obs = self.reset()
            for _ in range(min(MAX_EPISODE, count - len(steps))):
                if before_step is not None:
                    before_step()
                action = self._actions.sample()
                next_obs, reward, terminated, truncated = self.step(deepcopy(action))
                steps.append((obs, action, reward, next_obs, terminated))
                obs = next_obs
                if terminated or truncated:
                    break
        return steps

    @staticmethod
    def _copy(obs: Any) -> Any:
        """An environment may reuse its arrays."""
        return obs.copy() if isinstance(obs, np.ndarray) else deepcopy(obs)
