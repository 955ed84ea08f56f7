"""Spaces and declared groups as tensors and primitives, which load without running code."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.composed.factors import Rows, Scaling, Shift
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.composed.turns import PlaneTurn, SpaceTurn
from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.maps import LeafMap, Matrix, SignedPermutation
from symtorch.symmetry.spaces import Spaces, SymmetryError, children

_LEAF_ARGUMENTS: dict[Any, tuple[str, ...]] = {
    spaces.Box: ("low", "high"),
    spaces.Discrete: ("n", "start"),
    spaces.MultiDiscrete: ("nvec", "start"),
    spaces.MultiBinary: ("n",),
}
_FACTORS = {kind.__name__: kind for kind in (Rows, Shift, Scaling, PlaneTurn, SpaceTurn)}


def symmetry_record(symmetry: Symmetry) -> dict[str, Any]:
    """A declared group with its spaces. The functions of `dynamics_only` are not part of it."""
    if (finite := symmetry.finite_part) is None:
        raise SymmetryError(
            "a symmetry made of your own functions cannot be stored without code: declare it for "
            "load_symmetry, and pass that"
        )
    factors = symmetry.factors if isinstance(symmetry, ComposedSymmetry) else []
    return {
        "spaces": [space_record(space) for space in Spaces.of(symmetry)],
        "generators": group_record(finite),
        "factors": [(type(each).__name__, _tensors(asdict(each))) for each in factors],
        "frame": _tensors(symmetry.frame),
        "tolerance": symmetry.tolerance,
        "supergroup": symmetry.supergroup and symmetry_record(symmetry.supergroup),
    }


def symmetry_from_record(record: dict[str, Any]) -> Symmetry:
    finite = group_from_record(
        record["generators"], Spaces(*map(space_from_record, record["spaces"]))
    )
    factors = [_FACTORS[kind](**_arrays(fields)) for kind, fields in record["factors"]]
    symmetry = ComposedSymmetry(finite, factors) if factors else finite
    symmetry.frame, symmetry.tolerance = _arrays(record["frame"]), record["tolerance"]
    if larger := record.get("supergroup"):
        symmetry.supergroup = symmetry_from_record(larger)
    return symmetry


def _tensors(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: torch.tensor(x) if isinstance(x, np.ndarray) else np.array(x).item()
        for name, x in fields.items()
    }


def _arrays(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x.numpy() if isinstance(x, torch.Tensor) else x for name, x in fields.items()}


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
        if record["kind"] == "Dict":
            return spaces.Dict(parts)
        return spaces.Tuple(part for _, part in parts)
    leaf = {each.__name__: each for each in _LEAF_ARGUMENTS}[record["kind"]]
    arrays = {name: each.numpy() for name, each in record["arguments"].items()}
    dtype = arrays[_LEAF_ARGUMENTS[leaf][0]].dtype
    if leaf is spaces.Box:
        return spaces.Box(arrays["low"], arrays["high"], dtype=dtype)
    # Not every release of Gymnasium takes a dtype for a Discrete.
    options = {} if dtype == np.int64 or leaf is spaces.MultiBinary else {"dtype": dtype}
    return leaf(**{name: each.tolist() for name, each in arrays.items()}, **options)


def group_record(symmetry: FiniteSymmetry) -> list[Any]:
    """The generators: for each, the leaf maps of observations and of actions."""
    return [[[_tensors(asdict(x)) for x in part] for part in each] for each in symmetry.generators]


def group_from_record(generators: list[Any], on: Spaces) -> FiniteSymmetry:
    def leaf_map(record: dict[str, torch.Tensor]) -> LeafMap:
        kind = Matrix if "matrix" in record else SignedPermutation
        return kind(**_arrays(record))

    return FiniteSymmetry(
        on, [JointMap(*([*map(leaf_map, part)] for part in g)) for g in generators]
    )
