"""Discrete and MultiDiscrete actions as the outputs of a network."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.compiler import is_compiling

from symtorch.symmetry import FiniteSymmetry
from symtorch.symmetry.spaces import categories, is_categorical

MOST_COMBINATIONS = 64


def require_discrete(space: Space[Any]) -> None:
    if not is_categorical(space):
        raise ValueError(
            f"DQN needs Discrete actions, or MultiDiscrete ones, and this task has {space}. For "
            "continuous actions, use SAC: experiment=sac, or symtorch.SAC"
        )


class Choices(nn.Module):
    """An action picks one output, a *column*, in each *branch*.

    With `combine`, and up to `MOST_COMBINATIONS`, each combination of a MultiDiscrete action has
    its own column in a single branch. Otherwise each component is a branch (Tavakoli et al., 2018).
    """

    starts: Tensor
    counts: Tensor
    offsets: Tensor
    strides: Tensor
    branches: Tensor

    def __init__(self, space: Space[Any], combine: bool = True) -> None:
        super().__init__()
        require_discrete(space)
        starts, counts = categories(space)
        self.space, self.shape, self.single = space, space.shape or (), len(counts) == 1
        self.joint = self.single or (combine and math.prod(counts.tolist()) <= MOST_COMBINATIONS)
        self.outputs = int(counts.prod() if self.joint else counts.sum())
        offsets = counts.cumsum() - counts
        strides = counts.prod() // counts.cumprod() if self.joint else np.ones_like(counts)
        # A short branch repeats its last column, which changes no maximum.
        branches = offsets[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        tables = {"starts": starts, "counts": counts, "offsets": offsets, "strides": strides}
        for name, table in (tables | {"branches": branches}).items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)
        self.plain = self.single and not self.shape and not starts[0]

    def columns(self, action: Tensor) -> Tensor:
        """From `(*batch, *shape)` to `(*batch, branches)`."""
        if (
            self.plain
            and action.is_cpu
            and 0 <= int(action.min()) <= int(action.max()) < self.outputs
        ):
            return action[..., None]
        index = action.reshape(*action.shape[: action.ndim - len(self.shape)], -1) - self.starts
        # On a device, looking would make the host wait.
        if index.is_cpu and not is_compiling() and ((index < 0) | (index >= self.counts)).any():
            raise ValueError(f"an action lies outside {self.space}")
        return (index * self.strides).sum(-1, keepdim=True) if self.joint else index + self.offsets

    def actions(self, columns: Tensor) -> Tensor:
        """The inverse of `columns`."""
        index = columns // self.strides % self.counts if self.joint else columns - self.offsets
        return (index + self.starts).reshape((*columns.shape[:-1], *self.shape))

    def best(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """The first of the legal columns that score most; a mask is laid out as by `flatten`."""
        if mask is not None:
            scores = scores.masked_fill(~self._legal(mask.bool()), -math.inf)
        if self.joint:
            return scores.argmax(-1, keepdim=True)
        return scores[..., self.branches].argmax(-1) + self.offsets

    def greedy(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """The actions of `best`."""
        if self.plain and mask is None:
            return scores.argmax(-1)
        if scores.shape[-1] == self.outputs:
            return self.actions(self.best(scores, mask))
        # A set network has been shown another number of rows, each of which has the same actions.
        scores = scores if mask is None else scores.masked_fill(~mask, -math.inf)
        if not self.single:
            scores = scores.unflatten(-1, (-1, self.branches.shape[1]))
        return scores.argmax(-1) + self.starts[0]

    def images(self, symmetry: FiniteSymmetry) -> Tensor:
        """`(order, outputs)`: the column to which each element takes each column."""
        order = symmetry.order
        elements, every = torch.arange(order), torch.arange(self.outputs).expand(order, -1)
        if self.joint:
            return self.columns(symmetry.map_action(elements, self.actions(every[..., None])))[
                ..., 0
            ]
        return symmetry.map_action_indexed(elements, every).argsort()

    def _legal(self, mask: Tensor) -> Tensor:
        if self.single or not self.joint:
            return mask
        every = torch.arange(self.outputs, device=mask.device)[:, None]
        return mask[..., every // self.strides % self.counts + self.offsets].all(-1)
