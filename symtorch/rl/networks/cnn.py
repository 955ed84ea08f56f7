"""The built-in network for observations with images, and the choice of it."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import flatdim
from torch import Tensor, nn

from symtorch.rl.networks.mlp import MLP, flatten, head
from symtorch.rl.networks.scaling import LARGE_SIDE, is_image
from symtorch.rl.settings import ValueSettings
from symtorch.symmetry.spaces import leaves

FEWEST_ROWS_HALVED = 8


def built_in_network(
    space: Space[Any], outputs: int, bins: int, settings: ValueSettings, dueling: bool = False
) -> nn.Module:
    """From the encoded leaves of `space` to `(rows, outputs, bins)`."""
    if settings.architecture == "cnn" or (settings.architecture == "auto" and has_pixels(space)):
        return CNN(space, outputs, bins, settings, dueling)
    return MLP(flatdim(space), outputs, bins, settings, dueling)


def has_pixels(space: Space[Any]) -> bool:
    """Whether some image holds integers or booleans, as a rendered one does."""
    return any(
        is_image(leaf) and not np.issubdtype(leaf.dtype, np.floating)
        for leaf in leaves(space).values()
    )


def channels_are_last(shape: tuple[int, ...], channel_axis: str) -> bool:
    """`auto` takes two equal sides for the board's, and else the shorter end for the channels."""
    if len(shape) < 3 or channel_axis in ("first", "last"):
        return len(shape) >= 3 and channel_axis == "last"
    first, middle, last = shape[-3:]
    if channel_axis == "auto" and middle in (first, last):
        return middle == first
    return last < first


class CNN(nn.Module):
    """Convolutions on each image, joined with the other leaves, then an MLP."""

    def __init__(
        self, space: Space[Any], outputs: int, bins: int, settings: ValueSettings, dueling: bool
    ) -> None:
        super().__init__()
        parts, self.bins, self.dueling = leaves(space).values(), bins, dueling
        self.mixed = False
        if not any(map(is_image, parts)):
            raise ValueError(
                f"agent.architecture=cnn needs an image, and {space} has none: use mlp"
            )
        self.stems = nn.ModuleList(
            _Convolutions(leaf.shape, settings.channel_axis) if is_image(leaf) else nn.Identity()
            for leaf in parts
        )
        features = sum(
            getattr(stem, "features", flatdim(leaf))
            for stem, leaf in zip(self.stems, parts, strict=True)
        )
        sizes = [features, *settings.widths()]
        self.mlp = nn.Sequential()
        for inputs, width in pairwise(sizes):
            norm = [nn.LayerNorm(width, elementwise_affine=False)] * settings.layer_norm
            self.mlp.extend([nn.Linear(inputs, width), *norm, nn.ReLU()])
        self.mlp.append(nn.Linear(sizes[-1], (outputs + self.dueling) * self.bins))

    def train_in_bfloat16(self, wanted: bool | None) -> None:
        """By default, where the images are large and the CPU has instructions for it."""
        if wanted is None:
            large = any(getattr(stem, "large", False) for stem in self.stems)
            wanted = large and next(self.parameters()).is_cpu and _cpu_has_bfloat16()
        self.mixed = wanted

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        # Only the wide products gain, and the values need every digit of the last layer.
        halved = self.mixed and len(inputs[0]) >= FEWEST_ROWS_HALVED
        *body, last = self.mlp
        with torch.autocast(inputs[0].device.type, torch.bfloat16) if halved else nullcontext():
            x = flatten([stem(part) for stem, part in zip(self.stems, inputs, strict=True)])
            for layer in body:
                x = layer(x)
        return head(last(x.float()), self.bins, self.dueling)


def _cpu_has_bfloat16() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class _Convolutions(nn.Module):
    """Stacked frames are channels too."""

    def __init__(self, shape: tuple[int, ...], channel_axis: str) -> None:
        super().__init__()
        self.channels_last = channels_are_last(shape, channel_axis)
        self.sides = shape[-3:-1] if self.channels_last else shape[-2:]
        self.channels = math.prod(shape) // math.prod(self.sides)
        self.large = min(self.sides) >= LARGE_SIDE
        if self.large:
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
        # Convolutions want channels last; in bfloat16 the first does as well without.
        first, *others = self.layers
        if not torch.is_autocast_enabled("cpu"):
            image = image.contiguous(memory_format=torch.channels_last)
        maps = first(image).contiguous(memory_format=torch.channels_last)
        for layer in others:
            maps = layer(maps)
        return maps.permute(0, 2, 3, 1).flatten(1)
