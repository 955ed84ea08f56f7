"""What each seed of a stack keeps to itself."""

from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from symtorch.dqn.actors import SEED_LIMIT, Actor, EnvActor, VectorActor
from symtorch.dqn.replay import Replay
from symtorch.nn import SymmetricNorm


class Member:
    """One seed's environments, replay, input statistics and random streams."""

    def __init__(
        self, seed: int, envs: list[Any], obs: list[np.ndarray], replay: Replay, norm: SymmetricNorm
    ) -> None:
        self.seed, self.envs, self.replay, self.norm = seed, envs, replay, norm
        # Apart, so that methods compared on one seed meet the same episodes' starts.
        self.resets, self.exploration, self.sampling = np.random.default_rng(seed).spawn(3)
        self.augmentation = torch.Generator().manual_seed(int(self.sampling.integers(SEED_LIMIT)))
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
            "streams": [each.bit_generator.state for each in self._streams()],
            "augmentation": self.augmentation.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns whether the episodes under way could be restored."""
        self.replay.load_state_dict(state["replay"])
        self.norm.load_state_dict(state["norm"])
        for stream, saved in zip(self._streams(), state["streams"], strict=True):
            stream.bit_generator.state = saved
        self.augmentation.set_state(state["augmentation"])
        return self.actor.load_state_dict(state["actor"])

    def _streams(self) -> tuple[np.random.Generator, ...]:
        return self.resets, self.exploration, self.sampling
