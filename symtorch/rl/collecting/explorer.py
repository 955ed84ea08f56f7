"""Random actions."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Discrete

from symtorch.rl.collecting.episode import Ongoing, as_actions
from symtorch.symmetry.spaces import categories, is_categorical


class Explorer:
    """ε-greedy exploration in which a random legal action is held for `hold` steps on average."""

    def __init__(self, space: Space[Any], hold: float, envs: int, seed: int) -> None:
        self.space, self.hold = deepcopy(space), hold
        self.space.seed(seed)
        self.rng = self.space.np_random
        self.held: list[Any] = [None] * envs

    def choose(self, episodes: Sequence[Ongoing], epsilon: float) -> list[Any]:
        """Each episode's random action, or None where the learner should choose."""
        # Longer stretches begin more rarely, so that ε stays the share of random steps.
        begin, held = epsilon / (epsilon + (1 - epsilon) * self.hold), self.held
        for episode in episodes:
            action = held[episode.index]
            if action is None or self.rng.random() * self.hold < 1 or not episode.allows(action):
                held[episode.index] = (
                    self._draw(episode.mask) if self.rng.random() < begin else None
                )
        return [held[episode.index] for episode in episodes]

    def state_dict(self) -> dict[str, Any]:
        held = [None if each is None else torch.tensor(each) for each in self.held]
        return {"held": held, "generator": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.held = [None if each is None else as_actions(each[None])[0] for each in state["held"]]
        self.rng.bit_generator.state = state["generator"]

    def _draw(self, mask: np.ndarray | None) -> Any:
        space = self.space
        if mask is None or not is_categorical(space):
            return int(space.sample()) if isinstance(space, Discrete) else space.sample()
        starts, counts = categories(space)
        legal = map(np.flatnonzero, np.split(mask, counts.cumsum()[:-1]))
        action = starts + [each[self.rng.integers(len(each))] for each in legal]
        return action.item() if isinstance(space, Discrete) else action.reshape(space.shape)
