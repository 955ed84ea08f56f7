"""Running normalisation that does not break a symmetry."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from symtorch.nn.features import centre, linear_part, pooling_matrix, require_generators
from symtorch.symmetry import FiniteSymmetry, Symmetry
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import LeafMap, Matrix
from symtorch.symmetry.spaces import batch_shape, join, leaves, split

DRAWS_OF_AN_INFINITE_GROUP = 16


class SymmetricNorm(nn.Module):
    """Standardises observations with the running statistics of their orbits.

    A negated entry gets a mean of 0, swapped entries share their statistics, and entries that a
    matrix mixes share one variance. So normalising commutes with a finite group's linear maps.
    Only floating-point Box leaves are touched, and the statistics change only in `update`.

    Args:
        symmetry: Any symmetry; `FiniteSymmetry(env)`, of order 1, gives plain statistics.
        min_std: The least that an entry is divided by.
    """

    def __init__(self, symmetry: Symmetry, min_std: float = 1e-2) -> None:
        super().__init__()
        self.symmetry, self.space = symmetry, symmetry.observation_space
        elements = symmetry.obs.maps if isinstance(symmetry, FiniteSymmetry) else []
        self.moments = nn.ModuleDict(
            {
                str(index): _Moments(leaf.shape, min_std, [maps[index] for maps in elements])
                for index, leaf in enumerate(leaves(self.space).values())
                if isinstance(leaf, Box) and np.issubdtype(leaf.dtype, np.floating)
            }
        )

    def output_symmetry(self) -> FiniteSymmetry:
        """The symmetry of normalised observations, for an equivariant network that takes them.

        It differs from the given one where that reflects an entry about a point other than 0.
        """
        symmetry = require_generators(self.symmetry, "output_symmetry")
        return centred(symmetry, [int(index) for index in self.moments])

    def forward(self, obs: Any) -> Any:
        """Normalise observations `(*batch, *obs_shape)`."""
        parts = split(self.space, obs)
        for index, moments in self.moments.items():
            parts[int(index)] = moments(parts[int(index)])
        return join(self.space, parts)

    @torch.no_grad()
    def update(self, obs: Any) -> None:
        """Add observations `(*batch, *obs_shape)`, with their images, to the statistics."""
        for element in self._elements(obs):
            parts = split(self.space, self.symmetry.map_obs(element, obs))
            for index, moments in self.moments.items():
                moments.add(parts[int(index)])  # type: ignore[operator]
        for moments in self.moments.values():
            moments.refresh()  # type: ignore[operator]

    def _elements(self, obs: Any) -> Any:
        if self.symmetry.order is not None:
            return range(self.symmetry.order)
        shape = (DRAWS_OF_AN_INFINITE_GROUP, *batch_shape(self.space, obs))
        return self.symmetry.draw(shape, torch.Generator().manual_seed(0))


class _Moments(nn.Module):
    count: Tensor
    mean: Tensor
    squares: Tensor
    scale: Tensor
    shift: Tensor
    pool: Tensor | None

    def __init__(self, shape: tuple[int, ...], min_std: float, maps: list[LeafMap]) -> None:
        super().__init__()
        self.min_std = min_std
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("squares", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(shape))
        self.register_buffer("shift", torch.zeros(shape))
        self.register_buffer("pool", mixed_entries(maps), persistent=False)
        if maps:
            self.shift -= torch.from_numpy(centre(maps)).view(shape)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x, self.scale)

    def add(self, x: Tensor) -> None:
        """Merge a batch's moments with ours, as Chan et al. do."""
        rows = x.reshape(-1, *self.mean.shape).to(self.mean)
        if not len(rows):
            return
        mean = rows.mean(0)
        variance = (rows - mean).square_().mean(0)  # several times as quick as `var_mean`
        gap, total = mean - self.mean, self.count + len(rows)
        self.squares += len(rows) * (variance + gap**2 * self.count / total)
        self.mean += gap * len(rows) / total
        self.count.copy_(total)

    def refresh(self) -> None:
        if not self.count:
            return
        variance = self.squares / self.count
        if self.pool is not None:
            variance = (self.pool @ variance.flatten()).view_as(variance)
        self.scale.copy_(1 / variance.sqrt().clamp(min=self.min_std))
        self.shift.copy_(-self.mean * self.scale)


def mixed_entries(maps: Sequence[LeafMap]) -> Tensor | None:
    """A matrix that gives one variance to entries that the maps mix; None if they mix none."""
    return pooling_matrix(maps) if any(isinstance(each, Matrix) for each in maps) else None


def centred(symmetry: FiniteSymmetry, positions: Collection[int]) -> FiniteSymmetry:
    """The symmetry of observations whose leaves at `positions` have had their mean taken off."""

    def carry(generator: JointMap) -> JointMap:
        obs = [linear_part(m) if i in positions else m for i, m in enumerate(generator.obs)]
        return JointMap(obs, generator.action)

    return symmetry.carried_to(symmetry, carry)
