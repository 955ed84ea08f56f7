"""Running normalisation that does not break a symmetry."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symtorch.nn.features import Pool, centre, linear_part
from symtorch.symmetry import ComposedSymmetry, FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.composed import affine
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.composed.resizing import Resizing
from symtorch.symmetry.composed.sizes import OtherSizes
from symtorch.symmetry.composed.turns import PlaneTurn, Turn
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.spaces import (
    Spaces,
    batch_shape,
    is_real,
    join,
    leading_shape,
    leaves,
    split,
)
from symtorch.symmetry.table import Table

DRAWS_OF_AN_INFINITE_GROUP = 16
# A spread below this is what a simulator leaves of an exact zero.
NOISE = 1e-12


class SymmetricNorm(nn.Module):
    """Standardises observations with the running statistics of their orbits.

    A negated or turned entry gets a mean of 0, swapped entries and permuted rows share their
    statistics, and entries that turn together share one variance. Angles that turn stay as they
    are, and an entry that never varied is only centred. So normalising commutes with generators,
    permutations and rotations. It normalises any number of permuted rows, and `update` takes the
    declared number.

    Only floating-point Box leaves are touched, and the statistics change only in `update`. The
    arithmetic is in float64 and the result has the input's dtype, so cast to float32 afterwards.

    Args:
        symmetry: Any symmetry; `FiniteSymmetry(env)`, of order 1, gives plain statistics.
        min_std: The least that an entry is divided by.
    """

    def __init__(self, symmetry: Symmetry, min_std: float = 0.0) -> None:
        super().__init__()
        self.symmetry, self.space = symmetry, symmetry.observation_space
        group = as_composed(symmetry if symmetry.finite_part else FiniteSymmetry(symmetry))
        self.moments: Any = nn.ModuleDict(
            {
                str(index): _Moments(leaf, min_std, _Ties(group, index))
                for index, leaf in enumerate(leaves(self.space).values())
                if is_real(leaf)
            }
        )
        self._other_sizes: OtherSizes[list[Table]] = OtherSizes(symmetry)

    def output_symmetry(self) -> Symmetry:
        """The symmetry of normalised observations, for an equivariant network that takes them.

        It differs from the given one where that reflects an entry about a point other than 0.
        """
        self.symmetry.require_symmetric_rewards("output_symmetry")
        if not self.symmetry.can_tie_weights:
            raise SymmetryError(
                "output_symmetry needs a group of `generators` or permutations: for shifts and "
                "rotations, put a Quotient first, and normalise by its `remaining`"
            )
        return centred(self.symmetry, [int(index) for index in self.moments])

    def forward(self, obs: Any) -> Any:
        """Normalise observations `(*batch, *obs_shape)`."""
        parts, like = split(self.space, obs), self._other_sizes.find(obs, self._like_entries)
        for key, moments in self.moments.items():
            parts[int(key)] = moments(parts[int(key)], like and like[int(key)])
        return join(self.space, parts)

    @torch.no_grad()
    def update(self, obs: Any) -> None:
        """Add observations `(*batch, *obs_shape)`, with their images, to the statistics."""
        for part, leaf in zip(split(self.space, obs), leaves(self.space).values(), strict=True):
            if is_real(leaf):  # Before any is counted, so that a refusal changes nothing.
                leading_shape(part, leaf.shape)
        for image in self._images(obs):
            parts = split(self.space, image)
            for index, moments in self.moments.items():
                moments.add(parts[int(index)])
        for moments in self.moments.values():
            moments.refresh()

    def _images(self, obs: Any) -> Iterator[Any]:
        """Every listed image, of `obs` or, if the group is infinite, of some random images."""
        symmetry, drawn = self.symmetry, iter([obs])
        if symmetry.order is None:
            shape = (DRAWS_OF_AN_INFINITE_GROUP, *batch_shape(self.space, obs))
            elements = symmetry.draw(shape, torch.Generator().manual_seed(0))
            drawn = (symmetry.map_obs(element, obs) for element in elements)
        listed = symmetry.finite_part or symmetry
        for each in drawn:
            yield each
            yield from (listed.map_obs(element, each) for element in range(1, listed.order or 1))

    def _like_entries(self, group: ComposedSymmetry, resizing: Resizing) -> list[Table]:
        """For each entry of each resized leaf, one of the declared leaf with its statistics."""
        old, new = (affine.leaf_starts(Spaces.of(each)) for each in (self.symmetry, group))
        return [
            Table(
                (resizing.like[new[i] : new[i + 1]] - old[i]).reshape(x.shape if is_real(x) else -1)
            )
            for i, x in enumerate(leaves(group.observation_space).values())
        ]


class _Ties:
    """What a group implies for the statistics of one leaf, beyond those of its listed images."""

    def __init__(self, group: ComposedSymmetry, index: int) -> None:
        own = slice(*affine.leaf_starts(Spaces.of(group))[index : index + 2])
        reorderings = (each for rows in group.sets for each in rows.generators())
        self.share_mean = Pool(affine.linked(group.size, reorderings)[own])
        self.share_variance = Pool(group.links[own])
        turned, angles = np.zeros((2, group.size), int)
        for factor in group.factors:
            if isinstance(factor, Turn):
                turned[factor.moved] = 1
            if isinstance(factor, PlaneTurn):
                angles[factor.angles] = 1
        self.turned, self.angles = Table(turned[own]), Table(angles[own])
        self.centre = centre([maps[index] for maps in group.finite_part.obs.maps])


class _Moments(nn.Module):
    count: Tensor
    mean: Tensor
    squares: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, leaf: Any, min_std: float, ties: _Ties) -> None:
        super().__init__()
        self.min_std, self.ties = min_std, ties
        self.rounding = max(4 * float(np.finfo(leaf.dtype).eps), 1e-14)
        zeros = torch.zeros(leaf.shape, dtype=torch.float64)
        self.register_buffer("count", zeros.new_zeros(()))
        self.register_buffer("mean", zeros.clone())
        self.register_buffer("squares", zeros.clone())
        self.register_buffer("scale", zeros + 1)
        self.register_buffer("shift", -torch.from_numpy(ties.centre).view(leaf.shape))

    def forward(self, x: Tensor, like: Table | None = None) -> Tensor:
        scale, shift = self.scale, self.shift
        if like is not None:
            entries = like.on(x.device, torch.int64)
            scale, shift = scale.take(entries), shift.take(entries)
        leading_shape(x, scale.shape)
        y = torch.addcmul(shift, x, scale)
        return y.to(x.dtype if x.is_floating_point() else torch.float32)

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
        ties, own, like = self.ties, self.mean.flatten(), (self.mean.device, torch.bool)
        mean = ties.share_mean(own).masked_fill(ties.turned.on(*like), 0)
        std = ties.share_variance(self.squares.flatten() / self.count + (own - mean) ** 2).sqrt()
        constant = std <= self.rounding * ties.share_variance(mean.abs()) + NOISE
        std = std.masked_fill(constant, self.min_std or 1).clamp(min=self.min_std)
        self.scale.copy_(1 / std.masked_fill(ties.angles.on(*like), 1).view_as(self.scale))
        self.shift.copy_(-mean.view_as(self.shift) * self.scale)


def centred(symmetry: Symmetry, positions: Collection[int]) -> Any:
    """Generators and permutations on observations whose leaves at `positions` have a mean of 0."""

    def carry(generator: JointMap) -> JointMap:
        obs = [linear_part(m) if i in positions else m for i, m in enumerate(generator.obs)]
        return JointMap(obs, generator.action)

    group = as_composed(symmetry)
    finite = group.finite_part.carried_to(group, carry)
    return ComposedSymmetry(finite, group.sets, tolerance=group.tolerance) if group.sets else finite
