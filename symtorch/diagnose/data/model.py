"""A quick smooth fit of effects to causes, which evens out small differences between causes."""

import numpy as np
import torch
from torch import Tensor

from symtorch.diagnose.data.sample import Sample

MAX_INPUTS = 192
MAX_LABELS = 32


class Embedding:
    """Causes as points `(rows, inputs)`, in standard deviations of the real sample."""

    def __init__(self, real: Sample) -> None:
        labels = np.flatnonzero(real.cause_labels)
        self._values = {column: np.unique(real.cause[:, column]) for column in labels}
        self._values = {c: each for c, each in self._values.items() if len(each) <= MAX_LABELS}
        self._numbers = [c for c in range(real.cause.shape[1]) if c not in self._values]
        numbers = real.cause[:, self._numbers]
        self._mean, spread = numbers.mean(0), numbers.std(0)
        self._spread = np.maximum(spread, 1e-5 * np.abs(self._mean) + 1e-9)
        self._projection = None
        if len(self._numbers) > MAX_INPUTS:
            shape = len(self._numbers), MAX_INPUTS
            mixing = np.random.default_rng(0).standard_normal(shape, np.float32)
            self._projection = torch.from_numpy(mixing) / MAX_INPUTS**0.5

    def __call__(self, cause: np.ndarray) -> Tensor:
        standard = (cause[:, self._numbers] - self._mean) / self._spread
        numbers = torch.from_numpy(standard).clamp(-30, 30)
        if self._projection is not None:
            numbers = numbers @ self._projection
        slots = (cause[:, [column]] == each for column, each in self._values.items())
        return torch.cat([numbers, *(2.0 * torch.from_numpy(each) for each in slots)], 1)


class Model:
    """Ridge regression on the inputs and on random smooth features of them."""

    def __init__(self, points: Tensor, targets: Tensor, features: int) -> None:
        generator, inputs = torch.Generator().manual_seed(0), points.shape[1]
        self._mixing = torch.randn(inputs, features, generator=generator) * (0.7 / inputs**0.5)
        self._phase = torch.rand(features, generator=generator) * 2 * torch.pi
        # A crash would bend the fit everywhere, so the most violent steps weigh less.
        violence = (targets / (targets.std(0, correction=0) + 1e-12)).square().mean(1, keepdim=True)
        weight = (violence.median() / (violence + 1e-12)).clamp(1e-3, 1)
        weight /= weight.max()
        design, targets = (self._design(points) * weight).double(), targets * weight
        penalty = torch.cat([torch.full((inputs + 1,), 1e-3), torch.full((features,), 1e-1)])
        gram = design.T @ design + penalty.diag()
        factor = torch.linalg.cholesky(gram)
        self._weights = torch.cholesky_solve(design.T @ targets.double(), factor).float()

    def __call__(self, points: Tensor) -> Tensor:
        return self._design(points) @ self._weights

    def _design(self, points: Tensor) -> Tensor:
        waves = torch.addmm(self._phase, points, self._mixing).cos_()
        return torch.cat([torch.ones(len(points), 1), points, waves], 1)
