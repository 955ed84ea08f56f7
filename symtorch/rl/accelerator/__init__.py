"""The built-in MLP on the CPU, compiled. It gives what the torch code gives, only sooner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symtorch.rl.accelerator import kernels
from symtorch.rl.networks.adam import Adam
from symtorch.rl.networks.mlp import MLP, flatten


class Accelerator:
    """Stands in for an MLP, whose weights it views, so they must change only in place."""

    def __init__(self, mlp: MLP) -> None:
        self.dueling = mlp.dueling
        self.mlp = mlp.weights.detach().numpy(), mlp.sizes, mlp.layer_norm

    @staticmethod
    def of(network: nn.Module) -> Accelerator | None:
        return Accelerator(network) if isinstance(network, MLP) and network.weights.is_cpu else None

    def outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """The MLP's outputs as `(rows, size)`."""
        return torch.from_numpy(kernels.outputs_of(*self.mlp, _array(inputs)))

    def scores(self, head: tuple[np.ndarray, ...], inputs: Sequence[Tensor]) -> Tensor:
        """`Values.scores`."""
        return torch.from_numpy(kernels.scores_of(*self.mlp, self.dueling, *head, _array(inputs)))

    def best(self, head: tuple[np.ndarray, ...], x: np.ndarray) -> int:
        """The output that scores most, for the views of one observation."""
        return int(kernels.scores_of(*self.mlp, self.dueling, *head, x).argmax())

    def draw(self, head: tuple[Any, ...], x: np.ndarray, noise: Tensor) -> Tensor:
        """An actor's action in the cube, for the views of one observation."""
        return torch.from_numpy(kernels.actions_of(*self.mlp, head, x, noise.numpy()))

    def descend(
        self, head: tuple[np.ndarray, ...], adam: Adam, inputs: Sequence[Tensor], *batches: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`Values.descend`, for its `columns`, `labels` and `importance`."""
        x = (x := _array(inputs)).reshape(len(batches[0]), -1, x.shape[1])
        optimiser = _take_steps(adam, len(x))
        arrays = (each.contiguous().numpy() for each in batches)
        losses, scores = kernels.descend(*self.mlp, self.dueling, *head, *optimiser, x, *arrays)
        return torch.from_numpy(losses), torch.from_numpy(scores)

    def ascend(
        self,
        head: tuple[Any, ...],
        adam: Adam,
        inputs: Sequence[Tensor],
        noise: Tensor,
        critics: Sequence[Any],
        take_least: bool,
        temperature: Tensor,
    ) -> Tensor:
        """An actor's steps up accelerated critics; gives its μ and log σ `(updates, rows, ...)`."""
        x = (x := _array(inputs)).reshape(len(noise), -1, x.shape[1])
        weights = np.stack([each.accelerator.mlp[0] for each in critics])
        _, sizes, layer_norm = critics[0].accelerator.mlp
        judges = weights, sizes, layer_norm, critics[0].centres.numpy(), take_least
        arguments = judges, head, temperature.item(), x, noise.numpy()
        return torch.from_numpy(kernels.ascend(*self.mlp, *_take_steps(adam, len(x)), *arguments))


def _take_steps(adam: Adam, count: int) -> tuple[Any, ...]:
    """What a kernel needs to take so many of an optimiser's steps, which now count as taken."""
    done = int(adam.steps)
    adam.steps += count
    return adam.moments.numpy(), done, adam.lr, adam.max_norm


def _array(inputs: Sequence[Tensor]) -> np.ndarray:
    return flatten(inputs).contiguous().numpy()
