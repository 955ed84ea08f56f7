"""A linear layer whose dense weights are tied so that it commutes with a finite group."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symtorch.nn.features import Features, Width, centre, feature_maps, require_generators
from symtorch.symmetry import Symmetry
from symtorch.symmetry.maps import LeafMap, Matrix, SignedPermutation
from symtorch.symmetry.table import Table


class EquivariantLinear(nn.Module):
    """An affine map `(*batch, in_features) -> (*batch, out_features)` with `f(gx) = g f(x)`.

    It can express every such map, and each dense weight starts out distributed as in `nn.Linear`.

    Args:
        symmetry: A finite group, declared by generators.
        inputs, outputs: A number of hidden units, which is rounded up to a multiple of the group's
            order; or one or more of "obs", "action", "value", "logits" and "std", as flat vectors.

    Attributes:
        weight, bias: The free parameters, about `1 / order` of those of `dense`.
    """

    def __init__(self, symmetry: Symmetry, inputs: Features, outputs: Features) -> None:
        super().__init__()
        group = require_generators(symmetry, "an equivariant layer")
        before, after = feature_maps(group, inputs), feature_maps(group, outputs)
        self.in_features, self.out_features = len(before[0].offset), len(after[0].offset)
        # A layer into hidden units shows one filter every image of its input. A layer out of them
        # adds up the images of one read-out. A layer with neither is one after the other.
        from_hidden, to_hidden = isinstance(inputs, Width), isinstance(outputs, Width)
        self._reads_out = from_hidden and not to_hidden
        self._merge = None
        if self._reads_out:
            self._images = _images(after)
            shape = self.out_features, self.in_features // group.order
        else:
            self._images = _images([_transposed(before[g]) for g in group.inverse.tolist()])
            shape = self.in_features, self.out_features // group.order
        if not (from_hidden or to_hidden):
            self._merge = Table(np.hstack([each.matrix for each in after]) / math.sqrt(group.order))
            shape = self.in_features, self.out_features
        self._invariants, free = _invariants(after)
        self._centres = [Table(c) if c.any() else None for c in (centre(before), centre(after))]
        self.weight, self.bias = nn.Parameter(torch.empty(shape)), nn.Parameter(torch.empty(free))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.in_features)
        nn.init.uniform_(self.weight, -bound, bound)
        nn.init.uniform_(self.bias, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, *self.dense())

    def dense(self) -> tuple[Tensor, Tensor]:
        """The weight `(out_features, in_features)` and bias of the equal `nn.Linear`."""
        free = self.weight
        weight, bias = self._images(free).view(len(free), -1), self._invariants(self.bias)
        if not self._reads_out:
            weight = weight.T
        if self._merge is not None:
            weight = self._merge.on(free.device, free.dtype) @ weight
        before, after = self._centres
        if before is not None:
            bias = bias - weight @ before.on(free.device, free.dtype)
        if after is not None:
            bias = bias + after.on(free.device, free.dtype)
        return weight, bias

    @torch.no_grad()
    def export(self) -> nn.Linear:
        """A plain layer with a copy of today's weights."""
        plain = nn.Linear(self.in_features, self.out_features, device="meta")
        plain.weight, plain.bias = (nn.Parameter(x.contiguous().clone()) for x in self.dense())
        return plain

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


class _Copies:
    """Signed copies of a parameter's rows."""

    def __init__(self, source: np.ndarray, sign: np.ndarray) -> None:
        self.source, self.sign = Table(source), None if (sign == 1).all() else Table(sign)

    def __call__(self, free: Tensor) -> Tensor:
        copies = free.index_select(0, self.source.on(free.device, torch.int64))
        return copies if self.sign is None else copies * self.sign.on(free.device, free.dtype)


class _Mixtures(Table):
    """Linear combinations of a parameter's rows."""

    def __call__(self, free: Tensor) -> Tensor:
        return self.on(free.device, free.dtype) @ free


def _images(maps: Sequence[Any]) -> _Copies | _Mixtures:
    """Takes columns `(size, n)` to their images under each map, `(size * order, n)`."""
    if all(isinstance(each, SignedPermutation) for each in maps):
        source, sign = _tables(maps)
        return _Copies(source.ravel(), sign.reshape(-1, 1))
    return _Mixtures(np.concatenate(np.stack([each.matrix for each in maps], 1)))


def _invariants(maps: Sequence[Any]) -> tuple[_Copies | _Mixtures, int]:
    """A map onto the vectors that the maps' linear parts leave alone, and its number of inputs."""
    if not all(isinstance(each, SignedPermutation) for each in maps):
        return _Mixtures(np.mean([each.matrix for each in maps], 0)), len(maps[0].offset)
    source, sign = _tables(maps)
    first = source.min(1, keepdims=True)
    orbits, orbit = np.unique(first.ravel(), return_inverse=True)
    # Where the signs of the routes to an orbit's first entry cancel, the entry must be 0.
    return _Copies(orbit, np.sign((sign * (source == first)).sum(1))), len(orbits)


def _tables(maps: Sequence[SignedPermutation]) -> tuple[np.ndarray, np.ndarray]:
    return np.stack([m.source for m in maps], 1), np.stack([m.sign for m in maps], 1)


def _transposed(leaf_map: LeafMap) -> LeafMap:
    if isinstance(leaf_map, Matrix):
        return Matrix(leaf_map.matrix.T, leaf_map.offset)
    back = leaf_map.source.argsort()
    return SignedPermutation(back, leaf_map.sign[back], leaf_map.offset)
