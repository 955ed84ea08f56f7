"""One seed's replay buffer, in host memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import psutil
import torch
from gymnasium import Space
from numba import njit

from symtorch.dqn.priorities import Priorities
from symtorch.dqn.settings import DQNSettings
from symtorch.symmetry.spaces import join, leaves

NO_ROW = -1
BYTES_BESIDE_OBSERVATIONS = 37


def allocate(space: Space[Any], *batch: int) -> list[np.ndarray]:
    """Zeros `(*batch, ...)` for each leaf; floats are float32, and images stay uint8."""
    return [np.zeros((*batch, *leaf.shape), _dtype(leaf)) for leaf in leaves(space).values()]


def _dtype(leaf: Any) -> Any:
    if np.issubdtype(leaf.dtype, np.floating):
        return np.float32
    return np.int64 if leaf.dtype in (np.uint16, np.uint32, np.uint64) else leaf.dtype


def check_memory(space: Space[Any], rows: int, seeds: int) -> None:
    """Refuse buffers that would not fit once they are full."""
    row = BYTES_BESIDE_OBSERVATIONS + 2 * sum(each.nbytes for each in allocate(space))
    needed, free = row * rows * seeds, psutil.virtual_memory().available
    if needed > free:
        raise ValueError(
            f"replay for {seeds} seed(s) needs {needed / 2**30:,.1f} GiB, and {free / 2**30:.1f} "
            f"GiB is free: lower agent.buffer_size to {int(0.8 * free / row / seeds):,}"
        )


class Replay:
    """A ring of single steps, each linked to the next of its episode, for n-step returns."""

    def __init__(self, space: Space[Any], settings: DQNSettings, lanes: int) -> None:
        self.space, self.settings, self.capacity = space, settings, settings.buffer_size
        if self.capacity < 2 * lanes:
            raise ValueError(f"agent.buffer_size must be at least {2 * lanes}")
        self.obs, self.next_obs = allocate(space, self.capacity), allocate(space, self.capacity)
        self.action = np.zeros(self.capacity, np.int64)
        self.reward = np.zeros(self.capacity, np.float32)
        self.terminated = np.zeros(self.capacity, bool)
        self.following = np.zeros(self.capacity, np.int64)
        self.latest = [NO_ROW] * lanes
        self.sampled = np.zeros(0, np.int64)
        self.added = self.admitted = 0
        self.priorities = None
        if settings.prioritised:
            self.priorities = Priorities(
                self.capacity, settings.priority_alpha, settings.priority_beta
            )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(
        self,
        lane: int,
        obs: Sequence[Any],
        action: int,
        reward: Any,
        next_obs: Sequence[Any],
        terminated: bool,
    ) -> None:
        """Copy in the next step of a lane's episode; observations come as their leaves."""
        row = self.added % self.capacity
        for leaf, part in enumerate(obs):
            self.obs[leaf][row], self.next_obs[leaf][row] = part, next_obs[leaf]
        self.action[row], self.reward[row], self.terminated[row] = action, reward, terminated
        self.following[row] = NO_ROW
        if self.latest[lane] != NO_ROW:
            self.following[self.latest[lane]] = row
        self.latest[lane] = row
        self.added += 1

    def end_episode(self, lane: int) -> None:
        self.latest[lane] = NO_ROW

    def sample(self, updates: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Columns `(updates, batch_size, ...)` of n-step transitions, whose rows go in `sampled`.

        They are action, reward, terminated, discount, importance, then the leaves of obs and of
        next_obs.
        """
        shape = (updates, self.settings.batch_size)
        if self.priorities is None:
            rows = (rng.random(shape) * len(self)).astype(np.int64)
            importance = np.ones(shape, np.float32)
        else:
            self.priorities.admit(self.newest(self.added - self.admitted))
            self.admitted = self.added
            rows, importance = self.priorities.sample(shape, rng)
        settings, self.sampled = self.settings, rows
        last, reward, discount = _fold(
            rows, self.reward, self.following, settings.n_step, settings.gamma
        )
        columns = [self.action.take(rows), reward, self.terminated.take(last), discount, importance]
        columns += [each.take(rows, 0) for each in self.obs]
        return columns + [each.take(last, 0) for each in self.next_obs]

    def newest(self, count: int) -> np.ndarray:
        """The rows of up to `count` of the latest steps, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def recent(self, count: int) -> dict[str, Any]:
        """Up to `count` of the latest single steps as a batch of tensors, oldest first."""
        rows = self.newest(count)
        batch = {
            name: torch.from_numpy(getattr(self, name)[rows])
            for name in ("action", "reward", "terminated")
        }
        for name, parts in (("obs", self.obs), ("next_obs", self.next_obs)):
            batch[name] = join(self.space, [torch.from_numpy(each[rows]) for each in parts])
        return batch

    def state_dict(self) -> dict[str, Any]:
        columns = [torch.from_numpy(each) for each in self._filled()]
        return {
            "added": self.added,
            "admitted": self.admitted,
            "latest": self.latest[:],
            "columns": columns,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added, self.admitted, self.latest = (
            state["added"],
            state["admitted"],
            state["latest"][:],
        )
        for ours, saved in zip(self._filled(), state["columns"], strict=True):
            ours[:] = saved.numpy()

    def _filled(self) -> list[np.ndarray]:
        columns = (
            *self.obs,
            *self.next_obs,
            self.action,
            self.reward,
            self.terminated,
            self.following,
        )
        return [each[: len(self)] for each in columns] + (
            [self.priorities.tree] if self.priorities else []
        )


@njit(cache=True)
def _fold(
    rows: np.ndarray, reward: np.ndarray, following: np.ndarray, n_step: int, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last row, discounted return and γ^k of up to `n_step` steps from each row."""
    last = np.empty(rows.shape, np.int64)
    returns, discounts = np.empty(rows.shape, np.float32), np.empty(rows.shape, np.float32)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            row, total, discount = rows[i, j], 0.0, 1.0
            for _ in range(n_step):
                last[i, j] = row
                total += discount * reward[row]
                discount *= gamma
                row = following[row]
                if row == NO_ROW:
                    break
            returns[i, j], discounts[i, j] = total, discount
    return last, returns, discounts
