"""The built-in networks, from encoded observations to `(rows, outputs, bins)`."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from symtorch.rl.settings import ValueSettings
from symtorch.symmetry.spaces import join

Network = nn.Module | Callable[[], nn.Module]


def flatten(inputs: Sequence[Tensor]) -> Tensor:
    """Encoded leaves as one `(rows, features)`."""
    flat = [each if each.ndim == 2 else each.reshape(each.shape[0], -1) for each in inputs]
    return flat[0] if len(flat) == 1 else torch.cat(flat, 1)


def head(x: Tensor, bins: int, dueling: bool) -> Tensor:
    """A last layer's outputs as `(rows, outputs, bins)`; a dueling one is A - mean(A) + V."""
    x = x.unflatten(1, (-1, bins))
    return x[:, :-1] - x[:, :-1].mean(1, keepdim=True) + x[:, -1:] if dueling else x


class MLP(nn.Module):
    """ReLU layers that start as `nn.Linear` does.

    Attributes:
        weights: Each layer's `(inputs, outputs)` matrix and then its bias, end to end.
    """

    def __init__(
        self, features: int, outputs: int, bins: int, settings: ValueSettings, dueling: bool = False
    ) -> None:
        super().__init__()
        self.bins, self.dueling, self.layer_norm = bins, dueling, settings.layer_norm
        self.sizes = np.array([features, *settings.widths(), (outputs + dueling) * bins])
        self.shapes = [(ins + 1, outs) for ins, outs in pairwise(self.sizes.tolist())]
        blocks = [(2 * torch.rand(shape) - 1) / math.sqrt(shape[0] - 1) for shape in self.shapes]
        self.weights = nn.Parameter(torch.cat([each.flatten() for each in blocks]))

    def blocks(self) -> list[Tensor]:
        parts = self.weights.split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        x = flatten(inputs)
        for layer, block in enumerate(self.blocks()):
            if layer:
                x = (nn.functional.layer_norm(x, x.shape[1:]) if self.layer_norm else x).relu()
            x = torch.addmm(block[-1], x, block[:-1])
        return head(x, self.bins, self.dueling)


class Nested(nn.Module):
    """Adapts a module that takes observations nested as their space is, as a user's does."""

    def __init__(self, module: nn.Module, space: Space[Any]) -> None:
        super().__init__()
        self.module, self.space = module, space

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        y = self.module(join(self.space, inputs))
        return y if y.ndim >= 3 else y[..., None]


def own_copy(network: Network | None) -> nn.Module | None:
    """A module that no one else holds, from a user's module or a function that builds one."""
    return deepcopy(network if network is None or isinstance(network, nn.Module) else network())
