"""Spaces and finite groups as tensors and primitives, which load without running code."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces

from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.maps import LeafMap, Matrix, SignedPermutation
from symtorch.symmetry.spaces import Spaces, children

_LEAF_ARGUMENTS: dict[Any, tuple[str, ...]] = {
    spaces.Box: ("low", "high"),
    spaces.Discrete: ("n", "start"),
    spaces.MultiDiscrete: ("nvec", "start"),
    spaces.MultiBinary: ("n",),
}


def space_record(space: Space[Any]) -> dict[str, Any]:
    if (parts := children(space)) is not None:
        kind = "Dict" if isinstance(space, spaces.Dict) else "Tuple"
        return {"kind": kind, "parts": {key: space_record(part) for key, part in parts.items()}}
    leaf = next(each for each in _LEAF_ARGUMENTS if isinstance(space, each))
    arguments = {
        name: torch.tensor(np.array(getattr(space, name))) for name in _LEAF_ARGUMENTS[leaf]
    }
    return {"kind": leaf.__name__, "arguments": arguments}


def space_from_record(record: dict[str, Any]) -> Space[Any]:
    if "parts" in record:
        parts = [(key, space_from_record(part)) for key, part in record["parts"].items()]
        return (
            spaces.Dict(parts) if record["kind"] == "Dict" else spaces.Tuple(dict(parts).values())
        )
    leaf = {each.__name__: each for each in _LEAF_ARGUMENTS}[record["kind"]]
    arrays = {name: each.numpy() for name, each in record["arguments"].items()}
    if leaf is spaces.Box:
        return spaces.Box(arrays["low"], arrays["high"], dtype=arrays["low"].dtype)
    return leaf(**{name: each.tolist() for name, each in arrays.items()})


def group_record(symmetry: FiniteSymmetry) -> list[Any]:
    """The generators: for each, the leaf maps of observations and of actions."""

    def record(leaf_map: LeafMap) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in asdict(leaf_map).items()}

    return [[list(map(record, part)) for part in each] for each in symmetry.generators]


def group_from_record(generators: list[Any], on: Spaces) -> FiniteSymmetry:
    def leaf_map(record: dict[str, torch.Tensor]) -> LeafMap:
        kind = Matrix if "matrix" in record else SignedPermutation
        return kind(**{name: tensor.numpy() for name, tensor in record.items()})

    return FiniteSymmetry(
        on, [JointMap(*([*map(leaf_map, part)] for part in g)) for g in generators]
    )
