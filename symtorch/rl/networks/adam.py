"""Adam with gradient clipping, on all of a module's weights as one vector."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from symtorch.jit import jit

BETA1, BETA2, EPSILON, CLIP_EPSILON = 0.9, 0.999, 1e-8, 1e-6
# NaN and infinity stay meaningful, so that divergence shows in the loss. A call that is not inlined
# reaches one copy of its code just after compiling and another from the cache, which round unalike.
FAST_MATH: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def as_vector(parameters: list[nn.Parameter]) -> Tensor:
    """One vector, of which the parameters become views."""
    vector = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(vector, parameters)
    return vector


class Adam(nn.Module):
    """Takes steps on `weights`, a vector that the parameters view. No step waits for the device."""

    moments: Tensor
    steps: Tensor

    def __init__(self, parameters: list[nn.Parameter], lr: float, max_norm: float) -> None:
        super().__init__()
        self.lr, self.max_norm, self.weights = lr, max_norm, as_vector(parameters)
        self._trained = tuple(parameters)
        self.gradient = torch.zeros_like(self.weights)
        shares = self.gradient.split([each.numel() for each in parameters])
        for parameter, share in zip(parameters, shares, strict=True):
            parameter.grad = share.view_as(parameter)
        self.register_buffer("moments", self.weights.new_zeros(2, len(self.weights)))
        self.register_buffer("steps", self.weights.new_zeros((), dtype=torch.int64))

    def descend(self, loss: Tensor) -> None:
        self.gradient.zero_()
        loss.backward(inputs=self._trained)
        with torch.no_grad():
            (self._step_compiled if self.weights.is_cpu else self._step)()
            self.steps += 1

    def decay(self, rate: float, steps: int) -> None:
        """Shrink the weights as AdamW does over so many steps."""
        if rate:
            self.weights *= (1 - self.lr * rate) ** steps

    def _step(self) -> None:
        self.gradient *= (self.max_norm / (self.gradient.norm() + CLIP_EPSILON)).clamp(max=1)
        mean, square = self.moments
        rates: Any = {"lr": self.lr, "beta1": BETA1, "beta2": BETA2, "eps": EPSILON}
        plain: Any = {"weight_decay": 0, "amsgrad": False, "maximize": False}
        steps = [self.steps.float()]
        adam(
            [self.weights],
            [self.gradient],
            [mean],
            [square],
            [],
            steps,
            fused=True,
            **rates,
            **plain,
        )

    def _step_compiled(self) -> None:
        arrays = (each.numpy() for each in (self.weights, self.gradient, self.moments))
        adam_step(*arrays, int(self.steps) + 1, self.lr, self.max_norm)


@jit(**FAST_MATH)
def adam_step(
    weights: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    step: int,
    lr: float,
    max_norm: float,
) -> None:
    """`Adam._step` in one pass, and callable from other compiled code."""
    squares = zero = np.float32(0)
    for i in range(len(weights)):
        squares += gradient[i] * gradient[i]
    clip = np.float32(min(1.0, max_norm / (math.sqrt(squares) + CLIP_EPSILON)))
    correction = math.sqrt(1 - BETA2 ** float(step))
    rate = np.float32(lr * correction / (1 - BETA1 ** float(step)))
    epsilon = np.float32(EPSILON * correction)
    mean, square = moments[0], moments[1]
    for i in range(len(weights)):
        g = gradient[i] * clip
        m = mean[i] + np.float32(1 - BETA1) * (g - mean[i])
        v = square[i] + np.float32(1 - BETA2) * (g * g - square[i])
        # The moments of a dead unit would decay into denormal numbers, which are slow.
        mean[i] = zero if abs(m) < np.float32(1e-25) else m
        square[i] = zero if v < np.float32(1e-30) else v
        weights[i] -= rate * m / (np.sqrt(v) + epsilon)
