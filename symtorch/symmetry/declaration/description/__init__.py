"""A robot's mirrors from a description of its observations: see docs/legged-robots.md."""

from collections.abc import Mapping
from typing import Any

from gymnasium import Space
from gymnasium.spaces import flatdim

from symtorch.symmetry import maps
from symtorch.symmetry.declaration.description.mirror import Mirror
from symtorch.symmetry.declaration.description.names import listed_names
from symtorch.symmetry.declaration.description.terms import Terms
from symtorch.symmetry.declaration.notation import as_list, per_leaf
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import LeafMap, Matrix
from symtorch.symmetry.spaces import Spaces, SymmetryError, is_categorical, is_real, leaves

DESCRIPTION_KEYS = ("joints", "feet", "default_pose", "obs", "action")
MAX_MIRRORS = 8


def parse_description(fields: Mapping[str, Any], spaces: Spaces) -> list[JointMap]:
    """One map for each entry of a symmetry file's `mirror`."""
    for role in ("obs", "action"):
        if role not in fields:
            raise SymmetryError(f"`mirror` needs `{role}`, a list of its terms in order")
    mirrors = as_list(fields["mirror"])
    if not 0 < len(mirrors) <= MAX_MIRRORS:
        raise SymmetryError(f"mirror must be a mapping, or a list of 1 to {MAX_MIRRORS} of them")
    joints, feet = (listed_names(fields.get(key, []), key) for key in ("joints", "feet"))
    generators = []
    for position, declared in enumerate(mirrors):
        where = f"mirror[{position}]" if len(mirrors) > 1 else "mirror"
        mirror = Mirror(declared, joints, feet, where)
        terms = Terms(mirror, fields)
        action = _space_map(spaces.action_space, fields["action"], terms, "action")
        obs = _space_map(spaces.observation_space, fields["obs"], terms, "obs")
        mirror.pairs.require_all_used()
        generators.append(JointMap(obs, action))
    return generators


def _space_map(space: Space[Any], declared: Any, terms: Terms, role: str) -> list[LeafMap]:
    described = zip(leaves(space, role).items(), per_leaf(space, declared, role), strict=True)
    return [_leaf_map(leaf, each, terms, name) for (name, leaf), each in described]


def _leaf_map(leaf: Any, declared: Any, terms: Terms, where: str) -> LeafMap:
    """The terms fill the whole array, or its last axis, as with a history that is not flattened."""
    if declared == {}:
        return maps.identity(flatdim(leaf))
    if is_categorical(leaf):
        raise SymmetryError(f"{where}: terms describe arrays, not {leaf}; write {{}} if it stays")
    parts = terms.parse(declared, where)
    size = sum(part.size for part in parts)
    if size not in (flatdim(leaf), *leaf.shape[-1:]):
        sizes = ", ".join(f"{part.name} {part.size}" for part in parts[:50])
        raise SymmetryError(
            f"{where} has the shape {leaf.shape}, but its terms have {size} entries: {sizes}"
        )
    leaf_map = maps.concatenate([part.map for part in parts])
    if isinstance(leaf_map, Matrix) and not is_real(leaf):
        raise SymmetryError(f"{where}: this mirror leaves a space of {leaf.dtype} values")
    return leaf_map if size == flatdim(leaf) else maps.tile(leaf_map, flatdim(leaf) // size)
