"""Symmetry for a network of any build: exactly, by averaging, or softly, by a loss."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from symtorch.nn.features import (
    Kind,
    Kinds,
    as_kinds,
    feature_maps,
    feature_size,
    require_generators,
)
from symtorch.symmetry import Element, Symmetry, SymmetryError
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
            By default, the mean is over every element but the identity of a group that can be
            listed. Any other group draws one for each row, from torch's own generator.
    """
    symmetry.require_symmetric_rewards("the mirror loss")
    elements = [element] if element is not None else _default_elements(symmetry, obs)
    map_output, original = _output_map(symmetry, as_kinds(outputs)), module(obs)
    losses = [
        nn.functional.mse_loss(module(symmetry.map_obs(g, obs)), map_output(g, original, obs))
        for g in elements
    ]
    return torch.stack(losses).mean()


def _default_elements(symmetry: Symmetry, obs: Any) -> Sequence[Element]:
    if symmetry.can_list:
        identity, *others = symmetry.elements()
        return others or [identity]
    return [symmetry.draw(batch_shape(symmetry.observation_space, obs), torch.default_generator)]


class _OutputMap:
    """What an element does to a network's output for the observations `obs`."""

    def __init__(self, symmetry: Symmetry, outputs: Kinds) -> None:
        self.symmetry, self.kinds = symmetry, as_kinds(outputs)
        self.sizes = [feature_size(symmetry, kind) for kind in self.kinds]
        self.tables = None
        if symmetry.finite_part is symmetry and self.kinds != ("value",):
            self.tables = Representation.on_vectors(feature_maps(symmetry.finite_part, self.kinds))

    def __call__(self, element: Element, output: Tensor, obs: Any = None) -> Tensor:
        if self.tables is not None:
            return self.tables(element, output)
        if len(self.kinds) == 1:
            return self._map(self.kinds[0], element, output, obs)
        parts = zip(self.kinds, output.split(self.sizes, -1), strict=True)
        return torch.cat([self._map(kind, element, part, obs) for kind, part in parts], -1)

    def _map(self, kind: Kind, element: Element, output: Tensor, obs: Any) -> Tensor:
        symmetry = self.symmetry
        if kind == "value":
            return symmetry.map_reward(element, output)
        if kind == "std":
            return symmetry.map_action_indexed(element, output, obs)
        if kind == "logits":  # Q-values scale with the reward.
            return symmetry.map_reward(element, symmetry.map_action_indexed(element, output, obs))
        space = symmetry.observation_space if kind == "obs" else symmetry.action_space
        if not isinstance(space, Box):
            raise SymmetryError(f"the output {kind!r} needs a Box with this group, not {space}")
        value = output if output.shape[1:] == space.shape else output.unflatten(-1, space.shape)
        if kind == "obs":
            return symmetry.map_obs(element, value).reshape_as(output)
        return symmetry.map_action(element, value, obs).reshape_as(output)


_output_map = lru_cache(maxsize=16)(_OutputMap)
