"""Stacks of networks, one for each seed, with all their weights in one `(seeds, count)` tensor."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from symtorch.dqn import kernels
from symtorch.symmetry.spaces import join

Network = nn.Module | Callable[[], nn.Module]

# Whole vector registers per row, so that rounding cannot depend on a seed's place in the stack.
ROW_MULTIPLE = 64


class Stack(ABC):
    """Maps encoded observations, one `(seeds, rows, ...)` per leaf, to `(seeds, rows, actions)`."""

    weights: Tensor

    @abstractmethod
    def values(self, inputs: Sequence[Tensor]) -> Tensor:
        """Q-values for acting and for targets."""

    @abstractmethod
    def gradient(self, inputs: Sequence[Tensor], loss: Callable[[Tensor], Tensor]) -> Tensor:
        """The gradient `(seeds, count)` of a loss of the Q-values."""

    def buffers(self, seed_index: int) -> dict[str, Tensor]:
        """One seed's state besides its row of `weights`."""
        return {}

    def state(self, seed_index: int) -> dict[str, Tensor]:
        """Views of everything that one seed's network holds."""
        return {"weights": self.weights[seed_index], **self.buffers(seed_index)}

    def follow(self, online: "Stack", share: float) -> None:
        """Move towards another stack, as a target network does."""
        self.weights.lerp_(online.weights, share)


def _rows(seeds: int, count: int, device: torch.device) -> Tensor:
    return torch.zeros(seeds, math.ceil(count / ROW_MULTIPLE) * ROW_MULTIPLE, device=device)


def head_matrix(actions: int, dueling: bool) -> Tensor:
    """Takes a last layer's outputs to Q-values; a dueling one is V + A - mean(A)."""
    identity = torch.eye(actions)
    return torch.cat([identity - 1 / actions, torch.ones(1, actions)]) if dueling else identity


def flatten(inputs: Sequence[Tensor]) -> Tensor:
    """Encoded leaves as one `(seeds, rows, features)`."""
    flat = [each.flatten(2) for each in inputs]
    return flat[0] if len(flat) == 1 else torch.cat(flat, 2)


class StackedMLP(Stack):
    """ReLU networks that start as `nn.Linear` layers do, in the layout of `kernels`."""

    def __init__(
        self, widths: Sequence[int], head: Tensor, seeds: Sequence[int], device: torch.device
    ) -> None:
        self.shapes = [(ins + 1, outs) for ins, outs in pairwise([*widths, len(head)])]
        self.sizes = np.array([*widths, len(head)])
        self.head = head.to(device)
        self.weights = _rows(len(seeds), sum(map(math.prod, self.shapes)), device)
        for index, seed in enumerate(seeds):
            generator = torch.Generator().manual_seed(seed)
            for block in self._blocks(self.weights):
                uniform = torch.rand(block.shape[1:], generator=generator) * 2 - 1
                block[index] = uniform / math.sqrt(block.shape[1] - 1)
        self.compiled = device.type == "cpu"

    def values(self, inputs: Sequence[Tensor]) -> Tensor:
        if not self.compiled or torch.compiler.is_compiling():
            return self._forward(self.weights, flatten(inputs))
        x = flatten(inputs).contiguous().numpy()
        return torch.from_numpy(
            kernels.values(self.weights.numpy(), self.sizes, self.head.numpy(), x)
        )

    def gradient(self, inputs: Sequence[Tensor], loss: Callable[[Tensor], Tensor]) -> Tensor:
        weights = self.weights.detach().requires_grad_()
        return torch.autograd.grad(loss(self._forward(weights, flatten(inputs))), weights)[0]

    def _blocks(self, weights: Tensor) -> list[Tensor]:
        counts = [math.prod(shape) for shape in self.shapes]
        blocks = weights[:, : sum(counts)].split(counts, 1)
        return [each.unflatten(1, shape) for each, shape in zip(blocks, self.shapes, strict=True)]

    def _forward(self, weights: Tensor, x: Tensor) -> Tensor:
        for layer, block in enumerate(self._blocks(weights)):
            x = torch.baddbmm(block[:, -1:], x.relu() if layer else x, block[:, :-1])
        return x @ self.head


class ModuleStack(Stack):
    """Any module, built or copied for each seed; its parameters become views of `weights`."""

    def __init__(
        self,
        network: Network,
        space: Space[Any],
        actions: int,
        seeds: Sequence[int],
        device: torch.device,
    ) -> None:
        self.space, self.actions = space, actions
        self.modules = [_build(network, seed).to(device).eval() for seed in seeds]
        parameters = [[p for p in each.parameters() if p.requires_grad] for each in self.modules]
        counts = [each.numel() for each in parameters[0]]
        self.weights = _rows(len(seeds), sum(counts), device)
        self._gradient = torch.zeros_like(self.weights)
        for row, gradient, own in zip(self.weights, self._gradient, parameters, strict=True):
            for parameter, start in zip(own, np.cumsum([0, *counts]), strict=False):
                span = slice(start, start + parameter.numel())
                parameter.data = row[span].view_as(parameter).copy_(parameter.detach())
                parameter.grad = gradient[span].view_as(parameter)
        self._dropout_seeds = torch.tensor(seeds)
        self._buffers = [self._untrained(index) for index in range(len(seeds))]

    def values(self, inputs: Sequence[Tensor]) -> Tensor:
        with torch.no_grad():
            return torch.stack([self._call(index, inputs) for index in range(len(self.modules))])

    def gradient(self, inputs: Sequence[Tensor], loss: Callable[[Tensor], Tensor]) -> Tensor:
        self._gradient.zero_()
        self._dropout_seeds += 1
        outputs = []
        with torch.random.fork_rng(devices=[]):
            for index, seed in enumerate(self._dropout_seeds.tolist()):
                torch.default_generator.manual_seed(seed)
                self.modules[index].train()
                outputs.append(self._call(index, inputs))
                self.modules[index].eval()
        loss(torch.stack(outputs)).backward()
        return self._gradient

    def buffers(self, seed_index: int) -> dict[str, Tensor]:
        return self._buffers[seed_index]

    def follow(self, online: Stack, share: float) -> None:
        super().follow(online, share)
        for index, buffers in enumerate(self._buffers):
            for name, theirs in online.buffers(index).items():
                buffers[name].copy_(theirs)

    def _untrained(self, index: int) -> dict[str, Tensor]:
        module = self.modules[index]
        frozen = {name: p.data for name, p in module.named_parameters() if not p.requires_grad}
        held = {
            f"module.{name}": each for name, each in (dict(module.named_buffers()) | frozen).items()
        }
        return held | {"dropout_seed": self._dropout_seeds[index]}

    def _call(self, index: int, inputs: Sequence[Tensor]) -> Tensor:
        q = self.modules[index](join(self.space, [each[index] for each in inputs]))
        if q.shape[1:] != (self.actions,):
            raise ValueError(
                f"the network must return (rows, {self.actions}) Q-values, not {tuple(q.shape)}"
            )
        return q


def _build(network: Network, seed: int) -> nn.Module:
    if isinstance(network, nn.Module):
        return deepcopy(network)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return deepcopy(network())
