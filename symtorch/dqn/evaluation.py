"""Greedy evaluation, with many episodes side by side."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Env
from torch import Tensor

from symtorch.dqn.replay import allocate
from symtorch.symmetry.spaces import join, split

EPISODES_AT_ONCE = 16
STEPS_WITHOUT_A_TIME_LIMIT = 10_000


class Evaluator:
    """Plays policies on its own pool of environments."""

    def __init__(self, make_env: Callable[[], Env[Any, Any]]) -> None:
        self.make_env = make_env
        self.pool: list[Env[Any, Any]] = []

    def returns(self, act: Callable[[Any], Tensor], reset_seeds: np.ndarray) -> np.ndarray:
        """The return of one episode for each of `reset_seeds`, `(policies, episodes)`.

        `act` maps observations `(policies, episodes, ...)` to actions `(policies, episodes)`.
        """
        starts = range(0, reset_seeds.shape[1], EPISODES_AT_ONCE)
        rounds = [self._play(act, reset_seeds[:, at : at + EPISODES_AT_ONCE]) for at in starts]
        return np.concatenate(rounds, 1)

    def close(self) -> None:
        while self.pool:
            self.pool.pop().close()

    def _play(self, act: Callable[[Any], Tensor], seeds: np.ndarray) -> np.ndarray:
        self.pool += [self.make_env() for _ in range(seeds.size - len(self.pool))]
        space, spec = self.pool[0].observation_space, self.pool[0].spec
        arrays = allocate(space, seeds.size)
        obs = join(space, [torch.from_numpy(each).unflatten(0, seeds.shape) for each in arrays])
        returns, playing = np.zeros(seeds.size), list(range(seeds.size))
        for episode, seed in enumerate(seeds.ravel().tolist()):
            _store(arrays, episode, split(space, self.pool[episode].reset(seed=seed)[0]))
        for _ in range((spec and spec.max_episode_steps) or STEPS_WITHOUT_A_TIME_LIMIT):
            actions = act(obs).flatten().tolist()
            for episode in playing[:]:
                seen, reward, terminated, truncated, _ = self.pool[episode].step(actions[episode])
                returns[episode] += reward
                _store(arrays, episode, split(space, seen))
                if terminated or truncated:
                    playing.remove(episode)
            if not playing:
                break
        return returns.reshape(seeds.shape)


def _store(arrays: Sequence[np.ndarray], row: int, parts: Sequence[Any]) -> None:
    for leaf, array in enumerate(arrays):
        array[row] = parts[leaf]
