"""Stepping environments, one transition at a time."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Env

from symtorch.rl.collecting.episode import Episode, Ongoing, Step, as_actions, as_tensor
from symtorch.rl.collecting.normalisers import normalisers, read_statistics, write_statistics
from symtorch.symmetry import Spaces
from symtorch.symmetry.spaces import split

SEED_LIMIT = 2**31

# Gives an action for each episode.
Choose = Callable[[Sequence[Ongoing]], Sequence[Any]]
# Gives the seed of the next reset, or None to go on with the environment's own generator.
Seeds = Callable[[], int | None]


class Collector(ABC):
    """Actions are chosen for all environments together, and their steps handed over singly.

    Attributes:
        finished: The episodes that have ended, until someone takes them.
        longest: The most steps that one of them took.
    """

    def __init__(self, envs: Sequence[Any], count: int, seeds: Seeds) -> None:
        self.envs, self.spaces, self.seeds = envs, Spaces.of(envs[0]), seeds
        self.episodes = [Ongoing(self.spaces, index) for index in range(count)]
        self.finished: list[Episode] = []
        self.longest = 0
        self._waiting: deque[Any] = deque()

    @abstractmethod
    def step(self, choose: Choose) -> Step:
        """The next transition."""

    def abandon(self) -> None:
        """Give up the episodes under way."""
        self._waiting.clear()
        for episode in self.episodes:
            episode.over = True

    def state_dict(self) -> dict[str, Any]:
        return {"longest": self.longest}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Go back to the saved episodes and return True, or else drop them and return False."""
        self.longest = state["longest"]
        self.abandon()
        return False

    def _finish(self, episode: Episode) -> None:
        self.finished.append(episode)
        self.longest = max(self.longest, episode.length)


class EnvCollector(Collector):
    """Plain environments, in turn. Playing an episode's start and actions again restores it."""

    def __init__(self, envs: Sequence[Env[Any, Any]], seeds: Seeds) -> None:
        super().__init__(envs, len(envs), seeds)
        self._normalisers = [normalisers(env) for env in envs]
        self._starts: list[Any] = [None] * len(envs)
        self._actions: list[list[Any]] = [[] for _ in envs]

    def step(self, choose: Choose) -> Step:
        if not self._waiting:
            for episode in self.episodes:
                if episode.over:
                    self._reset(episode.index, self.seeds())
            self._waiting.extend(choose(self.episodes))
        index = len(self.envs) - len(self._waiting)
        action, episode = self._waiting.popleft(), self.episodes[index]
        step = episode.advance(action, *self.envs[index].step(action))
        self._actions[index].append(action)
        if episode.over:
            self._finish(episode.summary())
        return step

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "episodes": [None if each.over else self._record(each) for each in self.episodes],
            "waiting": as_tensor(self._waiting),
            "now": [self._origin(index, None) for index in range(len(self.envs))],
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        super().load_state_dict(state)
        repeated = [self._rerun(i, saved) for i, saved in enumerate(state["episodes"]) if saved]
        for index, now in enumerate(state["now"]):
            self._return_to(index, now)
        if not all(repeated):
            self.abandon()
            return False
        self._waiting.extend(as_actions(state["waiting"]))
        return True

    def _reset(self, index: int, seed: int | None) -> None:
        self._starts[index], self._actions[index] = self._origin(index, seed), []
        self.episodes[index].begin(*self.envs[index].reset(seed=seed))

    def _origin(self, index: int, seed: int | None) -> dict[str, Any]:
        """All that an episode depends on, besides its actions."""
        generator: Any = self.envs[index].np_random if seed is None else None
        return {
            "seed": seed,
            "generator": generator.bit_generator.state if _is_plain(generator) else None,
            "statistics": read_statistics(self._normalisers[index]),
        }

    def _return_to(self, index: int, origin: dict[str, Any]) -> None:
        if origin["statistics"]:
            write_statistics(self._normalisers[index], origin["statistics"])
        if origin["generator"]:
            self.envs[index].np_random.bit_generator.state = origin["generator"]

    def _record(self, episode: Ongoing) -> dict[str, Any]:
        parts = split(self.spaces.observation_space, episode.obs)
        return {
            "start": self._starts[episode.index],
            "actions": as_tensor(self._actions[episode.index]),
            "obs": [torch.tensor(np.asarray(part, float)) for part in parts],
            "reward": episode.reward,
        }

    def _rerun(self, index: int, saved: dict[str, Any]) -> bool:
        episode, env = self.episodes[index], self.envs[index]
        self._return_to(index, saved["start"])
        self._reset(index, saved["start"]["seed"])
        self._actions[index] = as_actions(saved["actions"])
        for action in self._actions[index]:
            if episode.over or not episode.allows(action):
                return False
            episode.advance(action, *env.step(action))
        now = self._record(episode)
        seen = zip(now["obs"], saved["obs"], strict=True)
        same = all(torch.equal(ours.to(theirs.dtype), theirs) for ours, theirs in seen)
        return same and not episode.over and episode.reward == saved["reward"]


def _is_plain(generator: Any) -> bool:
    """Whether this is Gymnasium's usual generator, whose state is a few numbers."""
    return isinstance(getattr(generator, "bit_generator", None), np.random.PCG64)
