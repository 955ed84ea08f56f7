"""Drawing minibatches from replay, and making them symmetric."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor

from symtorch.augment import OrbitAugment, RandomAugment
from symtorch.rl.collecting.collector import SEED_LIMIT
from symtorch.rl.methods import LARGEST_AVERAGED
from symtorch.rl.replay.buffer import Batch, Replay
from symtorch.rl.tensors import to_device
from symtorch.symmetry import Symmetry

NUMBERS_PER_BURST = 2**22


class Minibatches:
    """Bursts of minibatches `(updates, rows, ...)`, mapped as `random` or `orbit` asks."""

    def __init__(
        self,
        replay: Replay,
        method: str,
        symmetry: Any,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.replay, self.rng, self.device = replay, rng, device
        self.rows = replay.settings.batch_size
        self.generator = torch.Generator().manual_seed(int(rng.integers(SEED_LIMIT)))
        self.symmetry: Symmetry = symmetry
        self.random = (
            RandomAugment(symmetry, generator=self.generator) if method == "random" else None
        )
        self.orbit = OrbitAugment(symmetry, row_dim=1) if method == "orbit" else None
        views = {
            "orbit": self.orbit and self.orbit.order,
            "quotient": LARGEST_AVERAGED,
            "equivariant": LARGEST_AVERAGED,
        }.get(method)
        # Bounds the memory of a burst of images.
        numbers = self.rows * (views or 1) * flatdim(replay.space)
        self.longest_burst = max(1, NUMBERS_PER_BURST // numbers)

    def sample(self, updates: int) -> Batch:
        source = self.replay.hindsight or self.replay
        batch = to_device(source.sample(updates, self.rng), self.device)
        if self.random is not None:
            return self.random(batch, self.symmetry.draw((updates, self.rows), self.generator))
        return batch if self.orbit is None else self.orbit(batch)

    def reprioritise(self, errors: Tensor) -> None:
        """Take the TD errors `(updates, rows)` of the latest sample."""
        assert self.replay.priorities is not None
        over_the_orbit = errors.abs().unflatten(1, (-1, self.rows)).mean(1)
        self.replay.priorities.update(self.replay.sampled, over_the_orbit.cpu().numpy())

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rng.bit_generator.state, "elements": self.generator.get_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["rows"]
        self.generator.set_state(state["elements"])
