"""The built-in MLP on the CPU, compiled. It gives what the torch code gives, only sooner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from symtorch.rl.accelerator import kernels
from symtorch.rl.adam import Adam
from symtorch.rl.networks import MLP, flatten


class Accelerator:
    """Stands in for an MLP, whose weights it views, so they must change only in place."""

    def __init__(self, mlp: MLP) -> None:
        self.weights, self.dueling = mlp.weights, mlp.dueling
        self.mlp = mlp.weights.detach().numpy(), mlp.sizes, mlp.layer_norm

    @staticmethod
    def of(network: nn.Module) -> "Accelerator | None":
        return Accelerator(network) if isinstance(network, MLP) and network.weights.is_cpu else None

    def outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """The MLP's outputs as `(rows, size)`, which autograd can follow to its weights."""
        if torch.is_grad_enabled() and self.weights.requires_grad:
            return _Outputs.apply(self.weights, self.mlp, _array(inputs))
        return torch.from_numpy(kernels.outputs_of(*self.mlp, _array(inputs))[0])

    def scores(self, head: tuple[np.ndarray, ...], inputs: Sequence[Tensor]) -> Tensor:
        """`Values.scores`. With one output, autograd can follow it to the last of the inputs."""
        if inputs[-1].requires_grad:
            return _Scores.apply(inputs[-1], (*self.mlp, *head), inputs)
        return torch.from_numpy(kernels.scores_of(*self.mlp, self.dueling, *head, _array(inputs)))

    def best(self, head: tuple[np.ndarray, ...], x: np.ndarray) -> int:
        """The output that scores most, for the views of one observation."""
        return int(kernels.scores_of(*self.mlp, self.dueling, *head, x).argmax())

    def descend(
        self, head: tuple[np.ndarray, ...], adam: Adam, inputs: Sequence[Tensor], *batches: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`Values.descend`, for its `columns`, `labels` and `importance`."""
        x = (x := _array(inputs)).reshape(len(batches[0]), -1, x.shape[1])
        optimiser = adam.moments.numpy(), int(adam.steps), adam.lr, adam.max_norm
        arrays = (each.contiguous().numpy() for each in batches)
        losses, scores = kernels.descend(*self.mlp, self.dueling, *head, *optimiser, x, *arrays)
        adam.steps += len(x)
        return torch.from_numpy(losses), torch.from_numpy(scores)


def _array(inputs: Sequence[Tensor]) -> np.ndarray:
    return flatten(inputs).contiguous().numpy()


class _Outputs(Function):
    @staticmethod
    def forward(ctx: Any, _: Tensor, mlp: tuple[Any, ...], x: np.ndarray) -> Tensor:
        outputs, kept = kernels.outputs_of(*mlp, x)
        ctx.arguments = *mlp, x, kept
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, errors: Tensor) -> tuple[Tensor, None, None]:
        gradient = kernels.gradient_of(*ctx.arguments, errors.contiguous().numpy())
        return torch.from_numpy(gradient), None, None


class _Scores(Function):
    @staticmethod
    def forward(ctx: Any, last: Tensor, model: tuple[Any, ...], inputs: Sequence[Tensor]) -> Tensor:
        scores, ctx.slopes = kernels.scores_and_slopes(*model, _array(inputs), last[0].numel())
        ctx.shape = last.shape
        return torch.from_numpy(scores)

    @staticmethod
    def backward(ctx: Any, errors: Tensor) -> tuple[Tensor, None, None]:
        by_row = ctx.slopes.reshape(len(errors), -1) * errors.numpy()
        return torch.from_numpy(by_row.reshape(ctx.shape)), None, None
