"""The symmetry file: see docs/symmetries.md for the format."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from gymnasium import Space

from symtorch.symmetry.base import Symmetry, check_eta
from symtorch.symmetry.continuous import rotation, scaling, translation
from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.leaf_declaration import number, parse_leaf_map
from symtorch.symmetry.maps import LeafMap, check_stays_inside
from symtorch.symmetry.notation import keyed, per_leaf
from symtorch.symmetry.spaces import Spaces, SymmetryError, is_categorical, leaves
from symtorch.text import read_yaml

MAX_GENERATORS = 64
ROLES = ("obs", "action")
FAMILIES: dict[str, tuple[Callable[..., Symmetry], tuple[str, ...]]] = {
    "rotation": (rotation, ()),
    "translation": (translation, ("limit",)),
    "scaling": (scaling, ("limit", "eta_power")),
}
KINDS = ("generators", *FAMILIES)


def load_symmetry(source: str | PathLike[str] | Mapping[str, Any], env: Any) -> Symmetry:
    """Build a symmetry from a YAML file, or from a dict of the same shape. No code is run.

    Args:
        source: The path or the dict.
        env: An environment, a vector environment, or a `Spaces`.

    Raises:
        ValueError: The declaration is malformed, or a map is not invertible, does not close into a
            group, leaves its space or does not fit it.
    """
    if not isinstance(source, str | PathLike):
        return _parse(source, Spaces.of(env))
    try:
        return _parse(read_yaml(source), Spaces.of(env))
    except SymmetryError as error:
        raise SymmetryError(f"{source}: {error}") from None


def load_finite_symmetry(
    source: str | PathLike[str] | Mapping[str, Any], env: Any
) -> FiniteSymmetry:
    """As `load_symmetry`, for a caller that needs a group declared by generators."""
    symmetry = load_symmetry(source, env)
    if not isinstance(symmetry, FiniteSymmetry):
        raise SymmetryError("this needs a finite group, declared by `generators`")
    return symmetry


def _parse(declared: Any, spaces: Spaces) -> Symmetry:
    fields = keyed(declared, "a symmetry", (*KINDS, "names", "eta", "tolerance", "check_bounds"))
    if len(kinds := [kind for kind in KINDS if kind in fields]) != 1:
        raise SymmetryError(f"a symmetry needs exactly one of {', '.join(KINDS)}")
    (kind,) = kinds
    names = keyed(fields.get("names", {}), "names", ROLES)
    if not isinstance(check_bounds := fields.get("check_bounds", True), bool):
        raise SymmetryError(f"check_bounds must be true or false, not {check_bounds!r}")
    symmetry: Symmetry
    if kind == "generators":
        check_eta(fields.get("eta", 1), finite=True)
        symmetry = FiniteSymmetry(spaces, _generators(fields[kind], spaces, names, check_bounds))
    elif "eta" in fields:
        raise SymmetryError(f"a {kind} takes no eta; a scaling has eta_power")
    else:
        build, numbers = FAMILIES[kind]
        given = keyed(fields[kind], kind, (*ROLES, *numbers), (*ROLES, *numbers))
        given |= {key: number(given[key], f"{kind}.{key}") for key in numbers}
        symmetry = build(spaces, **given, names=names, check_bounds=check_bounds)
    if "tolerance" in fields:
        symmetry.tolerance = number(fields["tolerance"], "tolerance")
        if symmetry.tolerance < 0:
            raise SymmetryError(f"tolerance must not be negative, as {symmetry.tolerance} is")
    return symmetry


def _generators(declared: Any, spaces: Spaces, names: dict, check_bounds: bool) -> list[JointMap]:
    if not isinstance(declared, list | tuple) or len(declared) > MAX_GENERATORS:
        raise SymmetryError(
            f"generators must be a list of at most {MAX_GENERATORS} maps, each begun with a dash"
        )
    generators = []
    for position, generator in enumerate(declared):
        where = f"generators[{position}]"
        fields = keyed(generator, where, ROLES)
        for role in ROLES:
            if role not in fields:
                raise SymmetryError(f"{where} has no `{role}`: write {role}: {{}} if it is unmoved")
        obs, action = (
            _space_map(space, fields[role], names.get(role), f"{where}.{role}", check_bounds)
            for role, space in zip(ROLES, spaces, strict=True)
        )
        generators.append(JointMap(obs, action))
    return generators


def _space_map(
    space: Space[Any], declared: Any, names: Any, where: str, check_bounds: bool
) -> list[LeafMap]:
    leaf_maps = []
    for (name, leaf), leaf_declared, leaf_names in zip(
        leaves(space, where).items(),
        per_leaf(space, declared, where),
        per_leaf(space, names, "names", optional=True),
        strict=True,
    ):
        leaf_maps.append(parse_leaf_map(leaf, leaf_declared, leaf_names, name))
        if check_bounds and not is_categorical(leaf):
            check_stays_inside(leaf_maps[-1], leaf, name)
    return leaf_maps
