"""The spaces of a quotient, and the way back into the task's own bounds."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from symtorch.symmetry.composed.affine import leaf_starts
from symtorch.symmetry.composed.factors import Shift
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.composed.turns import PlaneTurn, Tuples, Turn
from symtorch.symmetry.maps import reach
from symtorch.symmetry.packing import Packing
from symtorch.symmetry.spaces import Spaces, bounds, is_real, leaves, with_leaves
from symtorch.symmetry.table import Table


def widened(group: ComposedSymmetry) -> Spaces:
    """The group's spaces, with bounds that hold every image of every value."""
    spaces, finite = Spaces.of(group), group.finite_part
    every = [leaf for space in spaces for leaf in leaves(space).values()]
    columns = [*zip(*finite.obs.maps, strict=True), *zip(*finite.action.maps, strict=True)]
    ends = np.hstack([_hull(maps, leaf) for maps, leaf in zip(columns, every, strict=True)])
    for factor in group.factors:
        if isinstance(factor, Shift):
            ends[:, factor.entries] = [[-np.inf], [np.inf]]
        if isinstance(factor, PlaneTurn):
            ends[:, factor.angles[np.isnan(factor.wraps)]] = [[-np.inf], [np.inf]]
            ends[:, factor.eulers.ravel()] = [[-np.inf], [np.inf]]
        for tuples in (factor.vectors, factor.quaternions) if isinstance(factor, Turn) else ():
            radius = np.hypot.reduce(np.abs(ends[:, tuples]).max(0), 1, keepdims=True) * (1 + 1e-6)
            ends[:, tuples] = -radius, radius
    pieces = np.split(ends, leaf_starts(spaces)[1:-1], 1)
    built = iter([_with_bounds(leaf, piece) for leaf, piece in zip(every, pieces, strict=True)])
    return Spaces(*(with_leaves(space, built) for space in spaces))


class ActionLimits:
    """Brings actions inside the task's bounds. A turned vector keeps its direction."""

    def __init__(self, group: ComposedSymmetry) -> None:
        space = group.action_space
        self._packing = Packing(space)
        low, high = np.hstack([bounds(leaf) for leaf in leaves(space).values()])
        self._ends = Table(low), Table(high)
        entries = np.arange(group.obs_size, group.size)
        turns = [each.restricted(entries) for each in group.factors if isinstance(each, Turn)]
        about_0 = [t.vectors[((low < 0) & (high > 0))[t.vectors].all(1)] for t in turns]
        self._vectors = [
            (Tuples(at), Table(1 / low[at.T]), Table(1 / high[at.T])) for at in about_0
        ]

    def __call__(self, action: Any) -> Any:
        x: Tensor = self._packing.pack(action)
        like = x.device, x.dtype
        for tuples, per_low, per_high in self._vectors:
            vectors = tuples.read(x)
            excess = torch.maximum(vectors * per_low.on(*like), vectors * per_high.on(*like))
            x = tuples.write(x, vectors / excess.amax(-2, keepdim=True).clamp(min=1))
        return self._packing.unpack(x.clamp(*(end.on(*like) for end in self._ends)), action)


def _hull(maps: Any, leaf: Any) -> np.ndarray:
    low, high = bounds(leaf)
    if not is_real(leaf):
        return np.stack([low, high])
    ends = np.array([reach(each, low, high) for each in maps])
    return np.stack([ends[:, 0].min(0), ends[:, 1].max(0)])


def _with_bounds(leaf: Any, ends: np.ndarray) -> Any:
    if not is_real(leaf) or np.allclose(ends, bounds(leaf), rtol=5e-7, atol=0):
        return leaf
    unbounded = np.abs(ends) > np.finfo(leaf.dtype).max
    low, high = np.where(unbounded, np.copysign(np.inf, ends), ends).astype(leaf.dtype)
    return Box(low.reshape(leaf.shape), high.reshape(leaf.shape), dtype=leaf.dtype)
