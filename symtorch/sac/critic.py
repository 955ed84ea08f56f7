"""Q(s, a) for continuous actions."""

from collections.abc import Sequence

import torch
from gymnasium.spaces import Box, Tuple, flatdim
from torch import Tensor, nn

from symtorch.rl.networks.cnn import built_in_network
from symtorch.rl.networks.encoder import Encoder, set_network
from symtorch.rl.networks.mlp import Network, own_copy
from symtorch.rl.networks.values import Values
from symtorch.rl.tensors import example_batch, to_device
from symtorch.sac.actor import group_on_the_cube
from symtorch.sac.settings import SACSettings
from symtorch.symmetry import Spaces
from symtorch.symmetry.spaces import join


def critics_for(encoder: Encoder, settings: SACSettings, network: Network | None) -> list[Values]:
    """Each is the mean over g of f(gs, ga), from the encoder's inputs and the action's views."""
    critics = [_critic(encoder, settings, network) for _ in range(settings.critics)]
    # Copies of one module would stay equal for ever, and be no check on each other.
    for copy in critics[1:] if isinstance(network, nn.Module) else ():
        for layer in copy.modules():
            own = [each.requires_grad for each in layer.parameters(recurse=False)]
            if own and all(own) and hasattr(layer, "reset_parameters"):
                layer.reset_parameters()  # type: ignore[operator]
    return critics


def _critic(encoder: Encoder, settings: SACSettings, network: Network | None) -> Values:
    own, (space, actions), device = own_copy(network), encoder.spaces, encoder.device
    if own is None and encoder.needs_set_network:
        shape = {"inputs": ("obs", "action"), "channels": settings.bins}
        own = set_network(group_on_the_cube(encoder), "value", settings, **shape)
    cube = Box(-1, 1, (flatdim(actions),))
    inputs = encoder(to_device(example_batch(space), device))
    return Values(
        built_in_network(Tuple((space, cube)), 1, settings.bins, settings)
        if own is None
        else _OfObsAndAction(own, encoder.spaces),
        torch.zeros(encoder.averaged.order, 1, dtype=torch.int64),
        [*inputs, torch.zeros(len(inputs[0]), *cube.shape, device=device)],
        device,
    )


class _OfObsAndAction(nn.Module):
    """Adapts a module that takes observations and actions, shaped as their spaces are."""

    def __init__(self, module: nn.Module, spaces: Spaces) -> None:
        super().__init__()
        self.module, self.spaces = module, spaces

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        (*parts, action), (space, actions) = inputs, self.spaces
        # Where the encoder is compiled, it gives one flat array.
        if len(parts) == 1 and isinstance(space, Box):
            parts = [parts[0].reshape(len(action), *space.shape or (1,))]
        q = self.module(join(space, parts), action.reshape(len(action), *actions.shape or ()))
        return q.reshape(len(action), 1, -1)
