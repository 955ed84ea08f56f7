"""From raw observations to Q-values."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.dqn.settings import DQNSettings
from symtorch.nn import SetNetwork
from symtorch.rl.networks.choices import Choices
from symtorch.rl.networks.cnn import built_in_network
from symtorch.rl.networks.encoder import Encoder, set_network
from symtorch.rl.networks.mlp import Nested, Network, own_copy
from symtorch.rl.networks.values import Values
from symtorch.rl.tensors import example_batch, to_device
from symtorch.symmetry import Spaces, Symmetry


class QFunction(Values):
    """Q(s, ·) for observations `(rows, ...)`: the mean over g of f(gs, ga), for a network f."""

    def __init__(
        self,
        spaces: Spaces,
        settings: DQNSettings,
        symmetry: Symmetry | None,
        method: str,
        network: Network | None,
        device: torch.device,
    ) -> None:
        own = own_copy(network)
        encoder = Encoder(spaces, settings, symmetry, method, [own], device)
        space, actions = encoder.spaces
        if encoder.needs_set_network:
            own = set_network(encoder.output_symmetry(), "logits", settings, channels=settings.bins)
        choices = Choices(actions, combine=not (isinstance(own, SetNetwork) or encoder.quotient))
        super().__init__(
            built_in_network(space, choices.outputs, settings.bins, settings, settings.dueling)
            if own is None
            else Nested(own, space),
            choices.images(encoder.averaged),
            encoder(to_device(example_batch(space), device)),
            device,
        )
        self.encoder, self.choices = encoder, choices.to(device)

    def accelerate(self) -> None:
        super().accelerate()
        if self.accelerator:
            self.encoder.accelerate()

    def forward(self, obs: Any) -> Tensor:
        """Q-values `(rows, outputs)`."""
        if self.encoder.quotient is None:
            return self.to_values(self.scores(self.encoder(obs)))
        shown, frame = (quotient := self.encoder.quotient.for_obs(obs))(obs)
        return quotient.mask_from_frame(frame, self.to_values(self.scores(self.encoder(shown))))

    def act(self, obs: Any, mask: Tensor | None = None) -> Tensor:
        if self.encoder.quotient is None:
            return self.choices.greedy(self.scores(self.encoder(obs)), mask)
        shown, frame = (quotient := self.encoder.quotient.for_obs(obs))(obs)
        mask = None if mask is None else quotient.mask_to_frame(frame, mask)
        best = self.choices.greedy(self.scores(self.encoder(shown)), mask)
        return quotient.action_from_frame(frame, best)

    def best(self, obs: np.ndarray) -> int:
        """`act` for one observation with no mask or quotient, where the encoder has `tables`."""
        assert self.accelerator is not None
        return self.accelerator.best(self.head, self.encoder.flat(obs[None]))
