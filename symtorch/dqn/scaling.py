"""Bringing a network's inputs and outputs to a size near 1, for each seed by its own data."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from symtorch.dqn.cnn import is_image
from symtorch.nn.flatten import OneHot
from symtorch.symmetry.spaces import is_categorical

LONGEST_HORIZON = 1000


class Affine:
    """`x * scale + shift` for values `(seeds, rows, *shape)`; it starts as the identity."""

    def __init__(self, seeds: int, shape: tuple[int, ...], device: torch.device) -> None:
        self.state = torch.zeros(seeds, 2, *shape, device=device)
        self.scale, self.shift = self.state[:, :1].fill_(1), self.state[:, 1:]

    def __call__(self, x: Tensor) -> Tensor:
        return (x * self.scale).add_(self.shift)

    def invert(self, y: Tensor) -> Tensor:
        return (y - self.shift).div_(self.scale)

    def set(self, seed_index: int, scale: Any, shift: Any) -> None:
        self.scale[seed_index], self.shift[seed_index] = scale, shift


class Encoder:
    """One leaf as float32: one-hot if discrete, in [-1, 1] if integer, standardised if a vector."""

    def __init__(self, leaf: Any, standardise: bool, seeds: int, device: torch.device) -> None:
        shape = leaf.shape or (1,)
        self.shape = (seeds, -1, *shape)
        floating = isinstance(leaf, Box) and np.issubdtype(leaf.dtype, np.floating)
        self.divisor, self.one_hot, self.standardiser = 1.0, None, None
        if floating and standardise and not is_image(leaf):
            self.standardiser = Affine(seeds, shape, device)
        elif is_categorical(leaf):
            self.one_hot = OneHot(leaf)
        elif isinstance(leaf, Box) and not floating:
            reach = np.abs(np.array([leaf.low, leaf.high], float)).max()
            self.divisor = float(reach) if 1 < reach <= 2**16 else 1.0

    def __call__(self, x: Tensor) -> Tensor:
        x = x.reshape(self.shape)
        if self.one_hot is not None:
            return self.one_hot(x.flatten(2), torch.float32)
        if self.standardiser is not None:
            return self.standardiser(x.float())
        return x.float() if self.divisor == 1 else x.float() / self.divisor


def value_range(rewards: Tensor, gamma: float) -> tuple[float, float]:
    """A scale and a centre for a task's values, from some of its rewards `(steps,)`.

    Where most steps pay the same, the centre is the worth of earning that for ever. A network that
    had to learn this constant would do so through its inputs, and so overstate it in unseen states.
    """
    usual = rewards.median()
    horizon = 1 / max(1 - gamma, 1 / LONGEST_HORIZON)
    centre = usual.item() * horizon if (rewards == usual).float().mean() > 0.5 else 0.0
    return max(abs(centre) / 2, rewards.abs().max().item()) or 1.0, centre
