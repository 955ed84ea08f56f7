"""What each seed of a stack keeps to itself."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv

from symtorch.dqn.actors import SEED_LIMIT, Actor, EnvActor, VectorActor
from symtorch.dqn.qfunction import discrete_actions
from symtorch.dqn.replay import Replay
from symtorch.nn import SymmetricNorm
from symtorch.symmetry import Spaces


class Explorer:
    """ε-greedy exploration in which a random action is held for `hold` steps on average."""

    def __init__(self, space: Discrete, hold: float, lanes: int, rng: np.random.Generator) -> None:
        self.first, self.count, self.hold, self.rng = int(space.start), int(space.n), hold, rng
        self.held: list[Any] = [None] * lanes

    def choose(self, epsilon: float) -> list[Any]:
        """Each lane's random action, or None where it should be greedy."""
        # Longer stretches begin more rarely, so that ε stays the share of random steps.
        begin = epsilon / (epsilon + (1 - epsilon) * self.hold)
        for lane, action in enumerate(self.held):
            if action is None or self.rng.random() * self.hold < 1:
                chance = self.rng.random()
                random = chance < begin
                self.held[lane] = self.first + int(chance / begin * self.count) if random else None
        return self.held


class Member:
    """One seed's environments, replay, input statistics and random streams."""

    def __init__(
        self, seed: int, envs: list[Any], obs: list[np.ndarray], replay: Replay, norm: SymmetricNorm
    ) -> None:
        self.seed, self.envs, self.replay, self.norm = seed, envs, replay, norm
        # Apart, so that methods compared on one seed meet the same episodes' starts.
        self.resets, self.exploration, self.sampling = np.random.default_rng(seed).spawn(3)
        self.augmentation = torch.Generator().manual_seed(int(self.sampling.integers(SEED_LIMIT)))
        actions = discrete_actions(Spaces.of(envs[0]).action_space)
        self.explorer = Explorer(
            actions, replay.settings.random_hold, len(obs[0]), self.exploration
        )
        self.actor: Actor
        if isinstance(envs[0], VectorEnv):
            self.actor = VectorActor(envs[0], obs, replay, self.resets)
        else:
            self.actor = EnvActor(envs, obs, replay, self.resets)

    def state_dict(self) -> dict[str, Any]:
        return {
            "replay": self.replay.state_dict(),
            "norm": self.norm.state_dict(),
            "actor": self.actor.state_dict(),
            "held_actions": self.explorer.held[:],
            "streams": [each.bit_generator.state for each in self._streams()],
            "augmentation": self.augmentation.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns whether the episodes under way could be restored."""
        self.replay.load_state_dict(state["replay"])
        self.norm.load_state_dict(state["norm"])
        for stream, saved in zip(self._streams(), state["streams"], strict=True):
            stream.bit_generator.state = saved
        self.explorer.held = state["held_actions"][:]
        self.augmentation.set_state(state["augmentation"])
        return self.actor.load_state_dict(state["actor"])

    def _streams(self) -> tuple[np.random.Generator, ...]:
        return self.resets, self.exploration, self.sampling
