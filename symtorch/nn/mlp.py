"""A multilayer perceptron that is equivariant by construction."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from symtorch.nn.features import Features, Kinds, as_kinds
from symtorch.nn.linear import EquivariantLinear
from symtorch.symmetry import Symmetry, SymmetryError
from symtorch.symmetry.packing import Packing


class EquivariantMLP(nn.Module):
    """An MLP from observations `(*batch, *obs_shape)` to flat outputs `(*batch, size)`.

    Any finite group that a file can declare works, on any space, and the symmetry is exact to
    float32 rounding. Inputs are flattened, with discrete values one-hot, and are not scaled. A
    layer has about `1 / order` of a plain layer's free parameters, so widen it for a large group.

    Args:
        symmetry: A finite group, declared by generators.
        outputs: "value" (one invariant number), "logits" (or Q-values), "action" (a mean), "std"
            (a number for each entry of the action, which moves without its sign) or "obs". Several
            are concatenated, as in `("action", "std")`.
        hidden: The widths, each rounded up to a multiple of the group's order.
        activation: Makes a module that acts on each unit alone.
        inputs: What `forward` takes; `("obs", "action")` makes a critic `Q(obs, action)`.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        outputs: Kinds,
        hidden: Sequence[int] = (64, 64),
        activation: Callable[[], nn.Module] = nn.ReLU,
        *,
        inputs: Kinds = "obs",
    ) -> None:
        super().__init__()
        spaces = {"obs": symmetry.observation_space, "action": symmetry.action_space}
        if not set(inputs := as_kinds(inputs)) <= set(spaces):
            raise SymmetryError(f"the inputs of an MLP are 'obs' and 'action', not {inputs}")
        self.inputs = [Packing(spaces[kind]) for kind in inputs]
        sizes: list[Features] = [inputs, *map(int, hidden), as_kinds(outputs)]
        first, *others = (EquivariantLinear(symmetry, *pair) for pair in pairwise(sizes))
        self.layers = nn.Sequential(first, *(m for each in others for m in (activation(), each)))

    def forward(self, *values: Any) -> Tensor:
        """Apply the network to one value for each of its `inputs`."""
        if len(values) != len(self.inputs):
            raise SymmetryError(f"this MLP takes {len(self.inputs)} input(s), not {len(values)}")
        dtype = next(self.parameters()).dtype
        parts = [each.pack(value, dtype) for each, value in zip(self.inputs, values, strict=True)]
        return self.layers(parts[0] if len(parts) == 1 else torch.cat(parts, -1))

    def export(self) -> nn.Sequential:
        """A plain MLP with a copy of today's weights, for deployment; it takes flat inputs."""
        return nn.Sequential(
            *(m.export() if isinstance(m, EquivariantLinear) else deepcopy(m) for m in self.layers)
        )
