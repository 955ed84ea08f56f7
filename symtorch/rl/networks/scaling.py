"""Bringing a network's inputs to a size near 1, whatever the task's units."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, MultiBinary
from torch import Tensor, nn

from symtorch.nn import SymmetricNorm
from symtorch.rl.tensors import home_of, map_tensors
from symtorch.symmetry import Symmetry
from symtorch.symmetry.maps import Matrix
from symtorch.symmetry.packing import OneHot
from symtorch.symmetry.spaces import is_categorical, is_real, leaves, split

# The smallest side that the strided layers of Mnih et al. (2015) fit.
LARGE_SIDE = 36


def is_image(leaf: Space[Any]) -> bool:
    """Whether a leaf has three or more axes, or is a large grey picture."""
    shape = leaf.shape or ()
    grey = len(shape) == 2 and min(shape) >= LARGE_SIDE
    return isinstance(leaf, Box | MultiBinary) and (len(shape) >= 3 or grey)


class Scaler(nn.Module):
    """Takes observations `(rows, ...)` to a float32 tensor for each leaf.

    Discrete values become one-hot, integers are divided by their bound, and real vectors are
    standardised by the statistics of their orbits.

    Args:
        symmetry: The group whose orbits give the statistics.
        standardise: Whether real vectors are scaled at all.
        robust: Divide by a spread however small, and draw outliers in with asinh. Otherwise the
            spread counts as at least 0.01.
        for_tied_weights: Keep to what commutes with the group, and leave whole numbers as they are.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        standardise: bool,
        robust: bool,
        for_tied_weights: bool,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.symmetry, self.space, self.device = symmetry, symmetry.observation_space, device
        parts, self.home = list(leaves(self.space).values()), home_of(torch.float64, device)
        scaled = is_real if for_tied_weights else _is_vector
        self.vectors = [index for index, leaf in enumerate(parts) if standardise and scaled(leaf)]
        self.norm = (
            SymmetricNorm(symmetry, 0 if robust else 0.01).to(self.home) if self.vectors else None
        )
        self.squashes = robust and not (for_tied_weights and _mixes(symmetry))
        self._encodings = [_encoding(leaf, for_tied_weights) for leaf in parts]

    def forward(self, obs: Any) -> list[Tensor]:
        parts = split(self.space, obs)
        if self.norm is not None:
            standard = split(self.space, self.norm(map_tensors(obs, lambda x: x.to(self.home))))
            for index in self.vectors:
                z = standard[index].float()
                parts[index] = _asinh(z) if self.squashes else z
        return [encode(x).to(self.device) for encode, x in zip(self._encodings, parts, strict=True)]

    def output_symmetry(self) -> Symmetry:
        """How the group moves what a scaler `for_tied_weights` gives."""
        return self.symmetry if self.norm is None else self.norm.output_symmetry()


def commutes_with_scaling(symmetry: Symmetry) -> bool:
    """Whether weights that are tied by this group suit standardised observations as they are."""
    finite = symmetry.finite_part
    return finite is not None and not any(each.offset.any() for each in finite.obs.flat_maps)


def _mixes(symmetry: Symmetry) -> bool:
    finite = symmetry.finite_part
    return finite is None or any(isinstance(each, Matrix) for each in finite.obs.flat_maps)


def _asinh(z: Tensor) -> Tensor:
    """Several times as quick as `torch.asinh`."""
    return (z.abs() + (z * z + 1).sqrt()).log() * z.sign()


def _encoding(leaf: Any, keep_whole: bool) -> Callable[[Tensor], Tensor]:
    if keep_whole:
        return Tensor.float if is_real(leaf) else Tensor.detach
    if is_categorical(leaf):
        return partial(_one_hot, OneHot(leaf))
    reach = np.abs(np.array([leaf.low, leaf.high], float)).max() if isinstance(leaf, Box) else 1
    whole = leaf.dtype.kind != "f" and 1 < reach <= 2**16
    return partial(_divided, float(reach) if whole else 1.0)


def _one_hot(encode: OneHot, x: Tensor) -> Tensor:
    return encode(x.reshape(x.shape[0], -1), torch.float32)


def _divided(divisor: float, x: Tensor) -> Tensor:
    x = x[:, None] if x.ndim == 1 else x
    return x.float() if divisor == 1 else x.float().div_(divisor)


def _is_vector(leaf: Any) -> bool:
    return is_real(leaf) and not is_image(leaf)
