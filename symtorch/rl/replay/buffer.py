"""One seed's replay buffer, in host memory."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil
import torch
from gymnasium.spaces import flatdim

from symtorch.jit import jit
from symtorch.rl.collecting.episode import Step
from symtorch.rl.replay.observations import store_for, stored_dtype
from symtorch.rl.replay.priorities import Priorities
from symtorch.rl.settings import LoopSettings
from symtorch.symmetry import Spaces
from symtorch.symmetry.spaces import children, is_categorical, join, leaves, split

if TYPE_CHECKING:
    from symtorch.rl.replay.hindsight import Hindsight

NO_ROW = -1
BYTES_BESIDE_OBSERVATIONS = 38
LATEST_REWARDS = 256
LONGEST_HORIZON = 1000
MASKS = ("action_mask", "next_action_mask")

Batch = dict[str, Any]


def horizon(gamma: float) -> float:
    return 1 / max(1 - gamma, 1 / LONGEST_HORIZON)


def steps_ahead(gamma: float) -> int:
    """After so many steps, little of a reward is left."""
    return round(3 * horizon(gamma))


def check_memory(spaces: Spaces, rows: int, buffers: int = 1) -> None:
    """Refuse buffers that would not fit once they are full."""
    stores = (store_for(leaf, 0) for leaf in leaves(spaces.observation_space).values())
    row = BYTES_BESIDE_OBSERVATIONS + sum(each.bytes_per_step for each in stores)
    needed, free = row * rows * buffers, psutil.virtual_memory().available
    if needed > free:
        raise ValueError(
            f"replay for {buffers} seed(s) at once needs {needed / 2**30:,.1f} GiB, and "
            f"{free / 2**30:.1f} GiB is free: lower agent.buffer_size to "
            f"{int(0.8 * free / row / buffers):,}"
        )


class Replay:
    """A ring of single steps, each linked to the next of its episode, for n-step returns.

    Attributes:
        hindsight: What samples in its place, for a task with goals.
    """

    hindsight: Hindsight | None = None

    def __init__(self, spaces: Spaces, settings: LoopSettings, envs: int = 1) -> None:
        self.spaces, self.settings, self.capacity = spaces, settings, settings.buffer_size
        if self.capacity < 2 * envs:
            raise ValueError(f"agent.buffer_size must be at least {2 * envs}")
        self.space, actions = spaces
        self._nested = children(self.space) is not None
        self.stores = [store_for(leaf, self.capacity) for leaf in leaves(self.space).values()]
        action_dtype = np.int64 if is_categorical(actions) else stored_dtype(actions)
        self.columns = {
            "action": np.zeros((self.capacity, *(actions.shape or ())), action_dtype),
            "reward": np.zeros(self.capacity, np.float32),
            "terminated": np.zeros(self.capacity, bool),
            "random": np.zeros(self.capacity, bool),
            "following": np.zeros(self.capacity, np.int64),
        }
        self._latest = [NO_ROW] * envs  # by count, since the ring may have passed it
        self.added = self._admitted = 0
        self.sampled = np.zeros(0, np.int64)
        self.priorities = None
        if settings.prioritised:
            self.priorities = Priorities(
                self.capacity, settings.priority_alpha, settings.priority_beta
            )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    @property
    def observation_bytes(self) -> int:
        """The size of one observation."""
        return sum(x.dtype.itemsize * math.prod(x.shape) for x in leaves(self.space).values())

    @property
    def masked(self) -> bool:
        """Whether the task has given an action mask."""
        return MASKS[0] in self.columns

    def add(self, step: Step, random: bool = False) -> None:
        """Copy in a step, whose action may have been drawn at `random`."""
        row, columns = self.added % self.capacity, self.columns
        if self._nested:
            parts = split(self.space, step.obs), split(self.space, step.next_obs)
            for store, obs, next_obs in zip(self.stores, *parts, strict=True):
                store.put(row, step.env, obs, next_obs)
        else:
            self.stores[0].put(row, step.env, step.obs, step.next_obs)
        columns["action"][row], columns["reward"][row] = step.action, step.reward
        columns["terminated"][row], columns["following"][row] = step.terminated, NO_ROW
        columns["random"][row] = random
        if step.mask is not None or step.next_mask is not None or self.masked:
            for name, mask in zip(MASKS, (step.mask, step.next_mask), strict=True):
                self._column_of_masks(name)[row] = True if mask is None else mask
        if not step.first and self.added - self._latest[step.env] < self.capacity:
            columns["following"][self._latest[step.env] % self.capacity] = row
        self._latest[step.env] = self.added
        self.added += 1

    def sample(self, updates: int, rng: np.random.Generator) -> Batch:
        """Tensors `(updates, batch_size, ...)` of n-step transitions; their rows are `sampled`."""
        return self.transitions(*self.draw(updates, rng))

    def draw(self, updates: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows `(updates, batch_size)`, and their importance weights."""
        shape = (updates, self.settings.batch_size)
        if self.priorities is None:
            rows = (rng.random(shape) * len(self)).astype(np.int64)
            importance = np.ones(shape, np.float32)
        else:
            self.priorities.admit(self.newest(self.added - self._admitted))
            self._admitted = self.added
            rows, importance = self.priorities.sample(shape, rng)
        return rows, importance

    def transitions(self, rows: np.ndarray, importance: np.ndarray, single: Any = None) -> Batch:
        """The n-step transitions from some rows; where `single` is true, of one step."""
        self.sampled = rows
        last, reward, discount = self.returns(rows, self.settings.n_step, self._cuts())
        if single is not None:
            last[single], reward[single], discount[single] = self.returns(rows[single], 1)
        return self._batch(rows, last, reward=reward, discount=discount, importance=importance)

    def returns(self, rows: np.ndarray, steps: int, cut: bool = False) -> list[np.ndarray]:
        """For up to `steps` steps from each row: the last row, the discounted return, and γ^k.

        With `cut` they stop before a random action, which says nothing of the ones before it.
        """
        links = (self.columns[name] for name in ("reward", "following", "random"))
        folded = _fold(rows.ravel(), *links, cut, steps, self.settings.gamma)
        return [each.reshape(rows.shape) for each in folded]

    def newest(self, count: int) -> np.ndarray:
        """The rows of up to `count` of the latest steps, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def recent(self, count: int) -> Batch:
        """Up to `count` of the latest single steps as tensors, oldest first."""
        rows = self.newest(count)
        return self._batch(rows, rows, reward=self.columns["reward"][rows])

    def observations(self, rows: np.ndarray, side: int = 0) -> Any:
        return join(self.space, [torch.from_numpy(each.take(rows, side)) for each in self.stores])

    def state_dict(self) -> dict[str, Any]:
        return {
            "counts": [self.added, self._admitted, *self._latest],
            "columns": {k: torch.from_numpy(v[: len(self)]) for k, v in self.columns.items()},
            "observations": [each.state(len(self)) for each in self.stores],
            "priorities": self.priorities and torch.from_numpy(self.priorities.tree),
            "hindsight": self.hindsight and self.hindsight.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added, self._admitted, *self._latest = state["counts"]
        for name, saved in state["columns"].items():
            column = self._column_of_masks(name) if name in MASKS else self.columns[name]
            column[: len(saved)] = saved.numpy()
        for store, saved in zip(self.stores, state["observations"], strict=True):
            store.load(saved)
        if self.priorities:
            self.priorities.tree[:] = state["priorities"].numpy()
        if self.hindsight:
            self.hindsight.load_state_dict(state["hindsight"])

    def _cuts(self) -> bool:
        """Where most steps pay alike, long returns are the only way for a reward to travel."""
        if self.settings.cut_at_random is not None or self.settings.n_step == 1:
            return bool(self.settings.cut_at_random)
        rewards = self.columns["reward"][self.newest(LATEST_REWARDS)]
        return bool(2 * np.count_nonzero(rewards[1:] != rewards[:-1]) > len(rewards))

    def _column_of_masks(self, name: str) -> np.ndarray:
        if name not in self.columns:
            self.columns[name] = np.ones((self.capacity, flatdim(self.spaces.action_space)), bool)
        return self.columns[name]

    def _batch(self, first: np.ndarray, last: np.ndarray, **computed: np.ndarray) -> Batch:
        rows = {"action": first, "terminated": last}
        if self.masked:
            rows |= zip(MASKS, (first, last), strict=True)
        arrays = computed | {name: self.columns[name].take(at, 0) for name, at in rows.items()}
        seen = {"obs": self.observations(first), "next_obs": self.observations(last, 1)}
        return seen | {name: torch.from_numpy(each) for name, each in arrays.items()}


@jit
def _fold(
    rows: np.ndarray,
    reward: np.ndarray,
    following: np.ndarray,
    random: np.ndarray,
    cut: bool,
    n_step: int,
    gamma: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    last = np.empty(len(rows), np.int64)
    returns, discounts = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row, total, discount = rows[i], 0.0, 1.0
        for _ in range(n_step):
            last[i] = row
            total += discount * reward[row]
            discount *= gamma
            row = following[row]
            if row == NO_ROW or (cut and random[row]):
                break
        returns[i], discounts[i] = total, discount
    return last, returns, discounts
