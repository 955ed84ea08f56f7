"""Copies of a network that follow it slowly: target networks and averaged policies."""

from copy import deepcopy
from typing import Any

from torch import nn

from symtorch.rl.networks.adam import Adam, as_vector
from symtorch.rl.networks.encoder import Encoder
from symtorch.rl.settings import ValueSettings


class Trailing:
    """A `copy` of a module with a `network`, which shares any encoder that the module has.

    Make it before the module is accelerated.
    """

    def __init__(self, leader: Any, adam: Adam) -> None:
        shared = {id(each): each for each in leader.children() if isinstance(each, Encoder)}
        self.leader, self.adam, self.copy = leader, adam, deepcopy(leader, shared)
        self._weights = as_vector(trained(self.copy))
        self.copy.requires_grad_(False)
        self._buffers = [*zip(self.copy.network.buffers(), leader.network.buffers(), strict=True)]

    def follow(self, share: float) -> None:
        """Move this share of the way to the leader."""
        self._weights.lerp_(self.adam.weights, share)
        for ours, theirs in self._buffers:
            ours.copy_(theirs)

    def catch_up(self) -> None:
        """Become the leader, in its units too."""
        self.follow(1.0)
        for name, theirs in self.leader.named_buffers(recurse=False):
            self.copy.get_buffer(name).copy_(theirs)


def trained(module: nn.Module) -> list[nn.Parameter]:
    return [each for each in module.parameters() if each.requires_grad]


def optimiser_of(module: nn.Module, settings: ValueSettings) -> Adam:
    return Adam(trained(module), settings.lr, settings.max_grad_norm)
