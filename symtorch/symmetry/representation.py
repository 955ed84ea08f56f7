"""How the elements of a finite group act on tensors from one space."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor

from symtorch.symmetry.base import Element
from symtorch.symmetry.leaf_actions import LeafAction
from symtorch.symmetry.maps import LeafMap, SignedPermutation, concatenate
from symtorch.symmetry.spaces import SymmetryError, children, join, leaves, split


class Representation:
    """A group's action on a space; `maps[g][i]` is what element `g` does to leaf `i`."""

    def __init__(self, space: Space[Any], maps: Sequence[Sequence[LeafMap]]) -> None:
        self.space = space
        self.maps = maps
        columns = zip(zip(*maps, strict=True), leaves(space).values(), strict=True)
        self._leaves = [LeafAction.of(column, leaf) for column, leaf in columns]
        self._nested = children(space) is not None

    @staticmethod
    def on_vectors(maps: Sequence[LeafMap]) -> Representation:
        """The action on plain vectors, by one map for each element."""
        return Representation(Box(-np.inf, np.inf, maps[0].offset.shape), [[each] for each in maps])

    def __call__(self, element: Element, value: Any) -> Any:
        """Map a value `(*batch, *shape)`."""
        return self.together(torch.as_tensor(element), [value])[0]

    def together(self, element: Tensor, values: Sequence[Any]) -> Sequence[Any]:
        """Map values that are alike in shape, dtype and device, looking each element up once."""
        if not self._nested:
            return self._leaves[0](element, values)
        columns = zip(*[split(self.space, value) for value in values], strict=True)
        mapped = [leaf(element, xs) for leaf, xs in zip(self._leaves, columns, strict=True)]
        return [join(self.space, parts) for parts in zip(*mapped, strict=True)]

    def orbit(self, value: Any, dim: int = 0) -> Any:
        """Every image of a value, in blocks along the batch dimension `dim`, the original first.

        The caller has checked that the value has that dimension and the space's shape.
        """
        if not self._nested:
            return self._leaves[0].orbit(value, dim)
        parts = zip(self._leaves, split(self.space, value), strict=True)
        return join(self.space, [leaf.orbit(x, dim) for leaf, x in parts])

    @cached_property
    def flat_maps(self) -> list[LeafMap]:
        """Each element's map of the whole space, flattened as by `gymnasium.spaces.flatten`."""
        return [concatenate(parts) for parts in self.maps]

    def matrices(self) -> Tensor:
        """The linear part of `flat_maps`: `(order, size, size)`, in float64."""
        return torch.from_numpy(np.stack([each.matrix for each in self.flat_maps]))

    def unsigned(self) -> Callable[[Tensor, Tensor], Tensor]:
        """A function that moves entries `(*batch, size)` of the flat encoding, without signs."""
        permutations = [each for each in self.flat_maps if isinstance(each, SignedPermutation)]
        if len(permutations) < len(self.maps):
            return _refuse_unsigned
        return self.on_vectors([SignedPermutation.taking(each.source) for each in permutations])


def _refuse_unsigned(element: Tensor, values: Tensor) -> Tensor:
    raise SymmetryError("a matrix mixes these actions, so action-indexed fields cannot follow them")
