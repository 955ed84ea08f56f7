"""Making any network equivariant, by averaging it over a small group."""

from typing import Any

import torch
from torch import Tensor, nn

from symtorch.rl.choices import Choices
from symtorch.rl.tensors import map_tensors
from symtorch.symmetry import FiniteSymmetry


class Views(nn.Module):
    """Q(s, a) = mean over g of f(gs, ga). Each gs is a *view* of s; a group of order 1 has one.

    Attributes:
        images: `(views, outputs)`: the output that stands for each action in each view.
    """

    elements: Tensor
    images: Tensor

    def __init__(self, group: FiniteSymmetry, choices: Choices) -> None:
        super().__init__()
        self.group, self.count = group, group.order
        self.register_buffer("elements", torch.arange(self.count)[None], persistent=False)
        self.register_buffer("images", choices.images(group, self.count), persistent=False)

    def forward(self, obs: Any) -> Any:
        """From `(rows, ...)` to `(rows * views, ...)`."""
        if self.count == 1:
            return obs
        views = self.group.map_obs(self.elements, map_tensors(obs, lambda x: x[:, None]))
        return map_tensors(views, lambda x: x.flatten(0, 1))

    def mean(self, outputs: Tensor) -> Tensor:
        """From f's outputs `(rows * views, outputs, bins)` to Q's `(rows, outputs, bins)`."""
        if self.count == 1:
            return outputs
        aligned = outputs.unflatten(0, (-1, self.count))[:, self.elements.T, self.images]
        # In float64 the order of the terms does not matter, so symmetric actions tie exactly.
        total = aligned.sum(1, dtype=torch.float64 if aligned.is_cpu else None)
        return total.float() / self.count
