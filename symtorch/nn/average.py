"""Symmetry for a network of any build: exactly, by averaging, or softly, by a loss."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from symtorch.nn.features import Kinds, as_kinds, feature_maps, require_generators
from symtorch.symmetry import Element, FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.representation import Representation
from symtorch.symmetry.spaces import batch_shape, join, split


class GroupAverage(nn.Module):
    """Makes any module equivariant: `f(x)` becomes the mean over `g` of `g⁻¹ f(gx)`.

    The module sees all the images in one batch, so it costs `order` times as much. Dropout, which
    treats them unlike, breaks the symmetry while training.

    Args:
        module: Takes observations `(rows, *obs_shape)`, in the symmetry's own units, to a tensor
            `(rows, size)`.
        symmetry: A finite group, declared by generators.
        outputs: As for `EquivariantMLP`; but "value" may have any shape, such as that of features.
    """

    def __init__(self, module: nn.Module, symmetry: Symmetry, outputs: Kinds) -> None:
        super().__init__()
        self.module, self.symmetry = module, require_generators(symmetry, "GroupAverage")
        self._map_output = _OutputMap(symmetry, outputs)

    def forward(self, obs: Any) -> Tensor:
        """Apply the averaged module to observations `(*batch, *obs_shape)`."""
        symmetry, space = self.symmetry, self.symmetry.observation_space
        batch = batch_shape(space, obs)
        rows = join(space, [x.reshape(-1, *x.shape[len(batch) :]) for x in split(space, obs)])
        outputs = self.module(symmetry.obs.orbit(rows)).unflatten(0, (symmetry.order, -1))
        mean = self._map_output(symmetry.inverse, outputs).mean(0)
        return mean.reshape((*batch, *mean.shape[1:]))


def mirror_loss(
    module: Callable[[Any], Tensor],
    symmetry: Symmetry,
    obs: Any,
    outputs: Kinds,
    element: Element | None = None,
) -> Tensor:
    """The mean square of `f(gx) - g f(x)`, which is 0 for an equivariant `f`.

    Gradients flow through both terms. Logits are compared as they are, so pass a module that
    gives log-probabilities where only their differences matter.

    Args:
        module: Takes observations `(rows, *obs_shape)` to a tensor `(rows, size)`.
        symmetry: Any symmetry of rewards and dynamics alike.
        obs: `(rows, *obs_shape)`.
        outputs: As for `GroupAverage`.
        element: One for all rows or one for each, as from `symmetry.draw((rows,), generator)`.
            By default, the mean is over every element of a finite group but the identity.
    """
    symmetry.require_symmetric_rewards("the mirror loss")
    elements: list[Element] = [] if element is None else [element]
    if element is None:
        order = symmetry.require_finite("the mirror loss without `element`")
        elements += range(1, order) or [0]
    map_output, original = _output_map(symmetry, as_kinds(outputs)), module(obs)
    losses = [
        nn.functional.mse_loss(module(symmetry.map_obs(g, obs)), map_output(g, original, obs))
        for g in elements
    ]
    return torch.stack(losses).mean()


class _OutputMap:
    """What an element does to a network's output for the observations `obs`."""

    def __init__(self, symmetry: Symmetry, outputs: Kinds) -> None:
        self.symmetry, self.kinds, self.table = symmetry, as_kinds(outputs), None
        if isinstance(symmetry, FiniteSymmetry) and self.kinds != ("value",):
            self.table = Representation.on_vectors(feature_maps(symmetry, self.kinds))
        elif len(self.kinds) > 1 or self.kinds == ("std",):
            raise SymmetryError(f"the outputs {self.kinds} need a group declared by `generators`")

    def __call__(self, element: Element, output: Tensor, obs: Any = None) -> Tensor:
        symmetry = self.symmetry
        if self.table is not None:
            return self.table(element, output)
        if self.kinds == ("logits",):  # Q-values scale with the reward.
            return symmetry.map_reward(element, symmetry.map_action_indexed(element, output, obs))
        if self.kinds == ("action",):
            return symmetry.map_action(element, output, obs)
        return (symmetry.map_obs if self.kinds == ("obs",) else symmetry.map_reward)(
            element, output
        )


_output_map = lru_cache(maxsize=16)(_OutputMap)
