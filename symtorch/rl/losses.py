"""Targets and losses, as pure functions of tensors."""

import math

import torch
from torch import Tensor
from torch.nn import functional

# The smoothing of a categorical target, in bins.
SIGMA = 0.75
# Bins beyond each end of [-1, 1], which hold the tails of the most extreme targets.
SPARE_BINS = 3


def td_target(reward: Tensor, discount: Tensor, terminated: Tensor, next_value: Tensor) -> Tensor:
    """y = r + γ^k V(s') after k steps, and y = r where the episode terminated; all of one shape."""
    return reward + (discount * next_value).masked_fill(terminated, 0)


def huber(predicted: Tensor, target: Tensor) -> Tensor:
    """δ² / 2 where |δ| ≤ 1 and |δ| - 1/2 elsewhere, with δ = predicted - target, for each entry."""
    return functional.huber_loss(predicted, target, reduction="none")


def bin_centres(bins: int) -> Tensor:
    """Evenly spaced values z `(bins,)` that reach a little past -1 and 1."""
    return (torch.arange(bins) - (bins - 1) / 2) * (2 / (bins - 1 - 2 * SPARE_BINS))


def expected_value(logits: Tensor, centres: Tensor) -> Tensor:
    """Σ_i softmax(logits)_i z_i, from `(..., bins)` to `(...)`."""
    return (logits.softmax(-1) * centres).sum(-1)


def hl_gauss(target: Tensor, centres: Tensor) -> Tensor:
    """A target `(...)`, clipped to [-1, 1], as a histogram `(..., bins)` of a Gaussian round it.

    p_i ∝ Φ((z_i + w/2 - y) / σ) - Φ((z_i - w/2 - y) / σ), for bins of width w (Imani and White,
    2018; Farebrother et al., 2024).
    """
    width = centres[1] - centres[0]
    edges = torch.cat([centres[:1] - width, centres]) + width / 2
    below = torch.erf((edges - target.clamp(-1, 1)[..., None]) / (SIGMA * math.sqrt(2) * width))
    return below.diff() / (below[..., -1:] - below[..., :1])


def cross_entropy(logits: Tensor, histogram: Tensor) -> Tensor:
    """-Σ_i p_i log softmax(logits)_i, from `(..., bins)` to `(...)`."""
    return -(histogram * logits.log_softmax(-1)).sum(-1)
