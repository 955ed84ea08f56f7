"""The default network for observations with images."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, MultiBinary, flatdim
from torch import Tensor, nn

from symtorch.symmetry.spaces import leaves, split

# The smallest side that the strided layers of Mnih et al. (2015) fit.
LARGE_SIDE = 36


def is_image(leaf: Space[Any]) -> bool:
    """Whether a leaf has three or more axes, or is a large grey picture."""
    shape = leaf.shape or ()
    grey = len(shape) == 2 and min(shape) >= LARGE_SIDE
    return isinstance(leaf, Box | MultiBinary) and (len(shape) >= 3 or grey)


def has_pixels(space: Space[Any]) -> bool:
    """Whether some image holds integers or booleans, as a rendered one does."""
    return any(
        is_image(leaf) and not np.issubdtype(leaf.dtype, np.floating)
        for leaf in leaves(space).values()
    )


class CNN(nn.Module):
    """Convolutions on each image, joined with the other leaves, then an MLP."""

    head: Tensor

    def __init__(self, space: Space[Any], hidden: Sequence[int], head: Tensor) -> None:
        super().__init__()
        self.space, parts = space, list(leaves(space).values())
        if not any(map(is_image, parts)):
            raise ValueError(f"agent.architecture=cnn needs an image, and {space} has none")
        self.stems = nn.ModuleList(
            _Convolutions(leaf.shape) if is_image(leaf) else nn.Flatten() for leaf in parts
        )
        features = sum(
            getattr(stem, "features", flatdim(leaf))
            for stem, leaf in zip(self.stems, parts, strict=True)
        )
        self.mlp = nn.Sequential()
        for inputs, outputs in pairwise([features, *hidden, len(head)]):
            self.mlp.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
        self.mlp.pop(-1)
        self.register_buffer("head", head, persistent=False)

    def forward(self, obs: Any) -> Tensor:
        parts = zip(self.stems, split(self.space, obs), strict=True)
        return self.mlp(torch.cat([stem(part) for stem, part in parts], 1)) @ self.head


class _Convolutions(nn.Module):
    """Takes channels first or last, whichever axis is shorter; stacked frames are channels too."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.channels_last = len(shape) >= 3 and shape[-1] < shape[-3]
        self.sides = shape[-3:-1] if self.channels_last else shape[-2:]
        self.channels = math.prod(shape) // math.prod(self.sides)
        if min(self.sides) >= LARGE_SIDE:
            layers = [
                nn.Conv2d(self.channels, 32, 8, 4),
                nn.Conv2d(32, 64, 4, 2),
                nn.Conv2d(64, 64, 3),
            ]
        else:
            layers = [nn.Conv2d(self.channels, 16, 3, padding=int(min(self.sides) < 8))]
        self.layers = nn.Sequential(*(each for conv in layers for each in (conv, nn.ReLU(True))))
        self.features = self(torch.zeros(1, *shape)).shape[1]

    def forward(self, image: Tensor) -> Tensor:
        image = image.movedim(-1, -3) if self.channels_last else image
        image = image.reshape(-1, self.channels, *self.sides)
        maps = self.layers(image.contiguous(memory_format=torch.channels_last))
        return maps.permute(0, 2, 3, 1).flatten(1)
