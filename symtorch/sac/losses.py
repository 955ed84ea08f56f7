"""SAC's policy and losses, as pure functions of tensors (Haarnoja et al., 2018)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

LOG_STD_BOUNDS = (-10.0, 2.0)


def draw(mean: Tensor, log_std: Tensor, noise: Tensor) -> Tensor:
    """u = μ + σ ε, for standard normal noise ε. The action is tanh u."""
    return torch.addcmul(mean, log_std.clamp(*LOG_STD_BOUNDS).exp(), noise)


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The action a = tanh u `(..., size)`, and its log-density `(...)`.

    log π(a) = Σ_i [log N(u_i; μ_i, σ_i) - log(1 - tanh² u_i)]
    """
    u = draw(mean, log_std, noise)
    log_normal = -noise.square() / 2 - log_std.clamp(*LOG_STD_BOUNDS) - math.log(2 * math.pi) / 2
    # This form of log(1 - tanh² u) stays finite where tanh is ±1.
    log_slope = 2 * (math.log(2) + u - functional.softplus(2 * u))
    return u.tanh(), (log_normal - log_slope).sum(-1)


def soft_value(q: Tensor, log_prob: Tensor, temperature: Tensor) -> Tensor:
    """V(s) = Q(s, a) - α log π(a | s), for a drawn from π. The actor's loss is -V."""
    return q - temperature * log_prob
