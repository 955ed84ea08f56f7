"""The kinds of vector that a network takes and gives, and how a finite group moves each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import torch
from gymnasium.spaces import Box, flatdim
from torch import Tensor

from symtorch.symmetry import FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.maps import LeafMap, SignedPermutation, concatenate, identity, tile
from symtorch.symmetry.spaces import leaves
from symtorch.symmetry.table import Table
from symtorch.text import suggest

Kind = Literal["obs", "action", "value", "logits", "std"]
# Several kinds are concatenated, and a width is that many hidden units.
Kinds = Kind | Sequence[Kind]
Width = int | np.integer
Features = Kinds | Width


def require_generators(symmetry: Symmetry, user: str) -> FiniteSymmetry:
    """Refuse a symmetry whose maps cannot be built into weights."""
    symmetry.require_symmetric_rewards(user)
    if (generators := symmetry.finite_part) is not symmetry:
        raise SymmetryError(
            f"{user} needs a finite group, declared by `generators` alone; SetNetwork takes a "
            "permutation, and Quotient a rotation or translation"
        )
    return generators


def as_kinds(features: Kinds) -> tuple[Kind, ...]:
    kinds: Any = (features,) if isinstance(features, str) else tuple(features)
    for kind in kinds or [None]:
        if kind not in get_args(Kind):
            raise SymmetryError(f"{kind!r} is no kind of feature; {suggest(kind, get_args(Kind))}")
    return kinds


def feature_size(symmetry: Symmetry, kind: Kind) -> int:
    if kind == "value":
        return 1
    return int(flatdim(symmetry.observation_space if kind == "obs" else symmetry.action_space))


def feature_maps(symmetry: FiniteSymmetry, features: Features) -> list[LeafMap]:
    """Each element's map of a vector of `features`."""
    if isinstance(features, Width):
        return _hidden_maps(symmetry, int(features))
    parts = [_kind_maps(symmetry, kind) for kind in as_kinds(features)]
    return [concatenate(each) for each in zip(*parts, strict=True)]


def _hidden_maps(symmetry: FiniteSymmetry, width: int) -> list[LeafMap]:
    """A block of units for each element, which the group permutes: any activation commutes."""
    if width < 1:
        raise SymmetryError(f"a layer needs at least one unit, not {width}")
    sources = symmetry.product[symmetry.inverse].numpy()
    block = -(-width // symmetry.order)
    return [tile(SignedPermutation.taking(source), 1, block) for source in sources]


def _kind_maps(symmetry: FiniteSymmetry, kind: Kind) -> list[LeafMap]:
    if kind == "value":
        return [identity(1)] * symmetry.order
    maps = (symmetry.obs if kind == "obs" else symmetry.action).flat_maps
    if kind == "logits":
        if any(isinstance(leaf, Box) for leaf in leaves(symmetry.action_space).values()):
            raise SymmetryError("continuous actions have no logits: ask for 'action' or 'value'")
        return [linear_part(each) for each in maps]
    if kind == "std":
        if not all(isinstance(each, SignedPermutation) for each in maps):
            raise SymmetryError(
                "a matrix mixes these actions, so they have no 'std' each: share one standard "
                "deviation among them"
            )
        return [SignedPermutation.taking(each.source) for each in maps]  # type: ignore[union-attr]
    return maps


def linear_part(leaf_map: LeafMap) -> LeafMap:
    return replace(leaf_map, offset=np.zeros_like(leaf_map.offset))


def centre(maps: Sequence[LeafMap]) -> np.ndarray:
    """A point that every map leaves in place; about it, they are linear."""
    return np.mean([each.offset for each in maps], axis=0)


class Pool:
    """Replaces each entry of vectors `(*batch, size)` by the mean of those with the same label."""

    def __init__(self, labels: np.ndarray) -> None:
        _, compact, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self._labels, self._counts = Table(compact), Table(counts)

    def __call__(self, x: Tensor) -> Tensor:
        labels, counts = self._labels.on(x.device, torch.int64), self._counts.on(x.device, x.dtype)
        totals = x.new_zeros(*x.shape[:-1], len(counts)).index_add(-1, labels, x)
        return (totals / counts).index_select(-1, labels)


def action_links(symmetry: Symmetry) -> np.ndarray:
    """A label for each entry of a flat action, shared by those that must share a noise level."""
    group = as_composed(symmetry)
    return group.links[group.obs_size :]
