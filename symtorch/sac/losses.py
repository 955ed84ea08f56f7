"""SAC's policy and losses, as pure functions of tensors (Haarnoja et al., 2018)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

LOG_STD_BOUNDS = (-10.0, 2.0)


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The action a = tanh(u), for u = μ + σ ε, and log π(a); from `(rows, size)` each.

    log π(a) = Σ_i [log N(u_i; μ_i, σ_i) - log(1 - tanh² u_i)], where ε is standard normal noise.
    """
    log_std = log_std.clamp(*LOG_STD_BOUNDS)
    u = torch.addcmul(mean, log_std.exp(), noise)
    # log(1 - tanh² u) = log 4 + 2u - 2 log(1 + e^2u), which stays finite where tanh is ±1.
    fixed = noise.square().mul_(-0.5).sub_(math.log(4 * math.sqrt(2 * math.pi)))
    log_density = (fixed - log_std).sub(u, alpha=2).add(functional.softplus(u, beta=2), alpha=4)
    return u.tanh(), log_density.sum(-1)


def soft_value(q: Tensor, log_prob: Tensor, temperature: Tensor) -> Tensor:
    """V(s) = Q(s, a) - α log π(a | s), for a drawn from π. The actor's loss is -V."""
    return torch.addcmul(q, temperature, log_prob, value=-1)
