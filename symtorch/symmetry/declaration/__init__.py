"""The symmetry file: see docs/reference/symmetry-files.md for the format."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np
from gymnasium import Space

from symtorch.symmetry.base import Symmetry, check_eta
from symtorch.symmetry.composed.factors import Factor
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.declaration.continuous import (
    parse_rotation,
    parse_scaling,
    parse_translation,
)
from symtorch.symmetry.declaration.description import DESCRIPTION_KEYS, parse_description
from symtorch.symmetry.declaration.fitting import MAX_FACTORS, fit_together
from symtorch.symmetry.declaration.leaf_maps import parse_leaf_map
from symtorch.symmetry.declaration.notation import ROLES, keyed, number, per_leaf
from symtorch.symmetry.declaration.permutations import parse_permutation
from symtorch.symmetry.declaration.selections import selections
from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.maps import LeafMap, check_stays_inside
from symtorch.symmetry.spaces import Spaces, SymmetryError, is_categorical, leaves
from symtorch.text import read_yaml

MAX_GENERATORS = 64
FACTORS: dict[str, Callable[..., Factor]] = {
    "permutation": parse_permutation,
    "rotation": parse_rotation,
    "translation": parse_translation,
    "scaling": parse_scaling,
}
KINDS = ("generators", "mirror", *FACTORS)
FRAME_KEYS = ("origin", "direction", "sort", "side")


def load_symmetry(source: str | PathLike[str] | Mapping[str, Any], env: Any) -> Symmetry:
    """Build a symmetry from a YAML file, or from a dict of the same shape. No code is run.

    Args:
        source: The path or the dict.
        env: An environment, a vector environment, or a `Spaces`.

    Raises:
        ValueError: The declaration is malformed, or a map is not invertible, does not close into a
            group, leaves its space or does not fit it, or its parts do not fit together.
    """
    if not isinstance(source, str | PathLike):
        return _parse(source, Spaces.of(env))
    with naming(source):
        return _parse(read_yaml(source), Spaces.of(env))


@contextmanager
def naming(file: str | PathLike[str] | None) -> Iterator[None]:
    """Begin the message of a fault in a declaration with its file, if it has one."""
    try:
        yield
    except SymmetryError as error:
        if file is None:
            raise
        raise SymmetryError(f"{file}: {error}") from None


def top_level(declared: Any) -> dict[str, Any]:
    """A declaration's keys, in lower case, checked as far as they can be without spaces."""
    options = ("names", "frame", "eta", "tolerance", "check_bounds")
    fields = keyed(declared, "a symmetry", (*KINDS, *options, *DESCRIPTION_KEYS))
    if "mirror" not in fields and (stray := fields.keys() & DESCRIPTION_KEYS):
        raise SymmetryError(
            f"`{min(stray)}` at the top level describes a robot, and needs `mirror`; "
            "a map of your own belongs in the list under `generators`"
        )
    if not fields.keys() & KINDS:
        raise SymmetryError(f"a symmetry needs at least one of {', '.join(KINDS)}")
    return fields


def _parse(declared: Any, spaces: Spaces) -> Symmetry:
    fields = top_level(declared)
    names = keyed(fields.get("names", {}), "names", ROLES)
    if not isinstance(check_bounds := fields.get("check_bounds", True), bool):
        raise SymmetryError(f"check_bounds must be true or false, not {check_bounds!r}")
    if "eta" in fields and "generators" not in fields:
        raise SymmetryError("only `generators` take eta; a scaling has eta_power")
    check_eta(fields.get("eta", 1), finite=True)
    generators = _generators(fields.get("generators", []), spaces, names, check_bounds)
    if "mirror" in fields:
        for mirror in parse_description(fields, spaces):
            generators.append(_within_bounds(mirror, spaces, "") if check_bounds else mirror)
    factors = [
        FACTORS[kind](each, where, spaces, names, check_bounds)
        for kind in FACTORS
        if kind in fields
        for where, each in _independent(kind, fields[kind])
    ]
    symmetry: Symmetry
    if factors:
        generators, factors = fit_together(spaces, generators, factors)
        symmetry = ComposedSymmetry(FiniteSymmetry(spaces, generators), factors)
    else:
        symmetry = FiniteSymmetry(spaces, generators)
    if "frame" in fields:
        symmetry.frame = parse_frame(fields["frame"], spaces, names)
    if "tolerance" in fields:
        symmetry.tolerance = number(fields["tolerance"], "tolerance")
        if symmetry.tolerance < 0:
            raise SymmetryError(f"tolerance must not be negative, as {symmetry.tolerance} is")
    return symmetry


def parse_frame(declared: Any, spaces: Spaces, names: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The entries of the flat observation that each key of a `frame` names."""
    frame = {}
    for key, nested in keyed(declared, "frame", FRAME_KEYS).items():
        selected = selections(spaces, {"obs": nested}, names, f"frame.{key}", optional=True)
        frame[key] = np.concatenate([np.zeros(0, int), *(s.entries() + s.start for s in selected)])
    return frame


def _independent(kind: str, declared: Any) -> list[tuple[str, Any]]:
    """A kind holds one mapping, or a list of them."""
    if not isinstance(declared, list | tuple):
        return [(kind, declared)]
    if len(declared) > MAX_FACTORS:
        raise SymmetryError(f"{kind} lists more than the limit of {MAX_FACTORS} parts")
    return [(f"{kind}[{position}]", each) for position, each in enumerate(declared)]


def _generators(declared: Any, spaces: Spaces, names: dict, check_bounds: bool) -> list[JointMap]:
    if not isinstance(declared, list | tuple) or len(declared) > MAX_GENERATORS:
        raise SymmetryError(
            f"generators must be a list of at most {MAX_GENERATORS} maps, each begun with a dash"
        )
    generators = []
    for position, generator in enumerate(declared):
        where = f"generators[{position}]"
        fields = keyed(generator, where, ROLES, required=ROLES)
        obs, action = (
            _space_map(space, fields[role], names.get(role), f"{where}.{role}")
            for role, space in zip(ROLES, spaces, strict=True)
        )
        joint = JointMap(obs, action)
        generators.append(_within_bounds(joint, spaces, f"{where}.") if check_bounds else joint)
    return generators


def _space_map(space: Space[Any], declared: Any, names: Any, where: str) -> list[LeafMap]:
    parts = zip(
        leaves(space, where).items(),
        per_leaf(space, declared, where),
        per_leaf(space, names, "names", optional=True),
        strict=True,
    )
    return [parse_leaf_map(leaf, each, named, name) for (name, leaf), each, named in parts]


def _within_bounds(generator: JointMap, spaces: Spaces, prefix: str) -> JointMap:
    """The generator, unless it takes some point of the spaces out of them."""
    for role, space, leaf_maps in zip(ROLES, spaces, generator, strict=True):
        for (name, leaf), each in zip(leaves(space, prefix + role).items(), leaf_maps, strict=True):
            if not is_categorical(leaf):
                check_stays_inside(each, leaf, name)
    return generator
