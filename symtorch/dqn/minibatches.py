"""Drawing minibatches from every seed's replay, and making them symmetric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor

from symtorch.augment import OrbitAugment, RandomAugment
from symtorch.dqn.member import Member
from symtorch.symmetry import Symmetry
from symtorch.symmetry.spaces import join

NUMBERS_PER_BURST = 2**22


class Minibatches:
    """Bursts of minibatches `(seeds * updates, rows, ...)`, as `Learner.update` takes them."""

    def __init__(
        self, members: Sequence[Member], method: str, symmetry: Symmetry, device: torch.device
    ) -> None:
        self.members, self.symmetry, self.device = members, symmetry, device
        self.space, self.rows = symmetry.observation_space, members[0].replay.settings.batch_size
        self.random = (
            RandomAugment(symmetry, generator=torch.Generator()) if method == "random" else None
        )
        self.orbit = OrbitAugment(symmetry, row_dim=1) if method == "orbit" else None
        copies = 1 if self.random else symmetry.order or 1
        # Bounds the memory of a burst of images.
        self.longest_burst = max(1, NUMBERS_PER_BURST // (self.rows * copies * flatdim(self.space)))

    def sample(self, updates: int) -> dict[str, Any]:
        batch = self._join([each.replay.sample(updates, each.sampling) for each in self.members])
        if self.random is not None:
            shape = (updates, self.rows)
            draws = [self.symmetry.draw(shape, each.augmentation) for each in self.members]
            elements = draws[0] if len(draws) == 1 else torch.cat(draws)
            return self.random(batch, elements)
        return batch if self.orbit is None else self.orbit(batch)

    def reprioritise(self, errors: Tensor) -> None:
        """Take the TD errors `(seeds, updates, rows)` of the latest sample."""
        for member, own in zip(self.members, errors, strict=True):
            if member.replay.priorities is not None:
                over_the_orbit = own.abs().unflatten(1, (-1, self.rows)).double().mean(1)
                member.replay.priorities.update(member.replay.sampled, over_the_orbit.cpu().numpy())

    def _join(self, samples: list[list[np.ndarray]]) -> dict[str, Any]:
        columns = (
            samples[0] if len(samples) == 1 else map(np.concatenate, zip(*samples, strict=True))
        )
        tensors = (torch.from_numpy(each).to(self.device, non_blocking=True) for each in columns)
        names = ("action", "reward", "terminated", "discount", "importance")
        batch = dict(zip(names, tensors, strict=False))
        return batch | {name: join(self.space, tensors) for name in ("obs", "next_obs")}
