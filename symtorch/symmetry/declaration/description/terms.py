"""A list of terms, as a mirror's map of the vector that they fill."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from symtorch.symmetry import maps
from symtorch.symmetry.declaration.description import geometry
from symtorch.symmetry.declaration.description.geometry import check_entries, counts
from symtorch.symmetry.declaration.description.mirror import Mirror
from symtorch.symmetry.declaration.description.names import listed_names, per_joint, pick
from symtorch.symmetry.declaration.notation import keyed
from symtorch.symmetry.maps import LeafMap, SignedPermutation
from symtorch.symmetry.spaces import SymmetryError
from symtorch.text import suggest

GEOMETRY: dict[str, Callable[..., LeafMap]] = {
    "scalar": geometry.scalar,
    "vector": geometry.vector,
    "axial": geometry.axial,
    "quaternion": geometry.quaternion,
    "rotation_matrix": geometry.rotation_matrix,
    "command": geometry.command,
    "phase": geometry.phase,
    "height_scan": geometry.height_scan,
    "image": geometry.image,
}
JOINT_OPTIONS = {
    "joints": ("preserve_order", "scale"),
    "joint_angles": ("preserve_order", "scale"),
    "joint_offsets": ("preserve_order", "scale", "offset"),
    "joint_targets": ("preserve_order", "scale", "offset"),
    "joint_scalars": ("preserve_order",),
}
# Every kind of term, with the keys that may stand beside it.
OPTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*GEOMETRY, "feet", "action"), ()),
    **dict.fromkeys(("each", "history", "frames"), ("of",)),
    **JOINT_OPTIONS,
    "height_scan": ("resolution", "ordering"),
}
NO_ARGUMENT = ("command", "phase", "action")
MAX_INCLUSION_DEPTH = 4


class Part(NamedTuple):
    """One term's map, with a name for messages."""

    name: str
    map: LeafMap

    @property
    def size(self) -> int:
        return len(self.map.offset)


class Terms:
    """Reads the terms of a description's `obs` and `action`, for one of its mirrors."""

    def __init__(self, mirror: Mirror, description: Mapping[str, Any]) -> None:
        self.mirror, self.default_pose = mirror, None
        if "default_pose" in description:
            pose = description["default_pose"]
            self.default_pose = per_joint(pose, mirror.joints, 0, "default_pose")
        groups = description["obs"] if isinstance(description["obs"], Mapping) else {}
        self._lists = {**groups, "action": description["action"]}
        self._parsed: dict[str, list[Part] | None] = {}

    def parse(self, declared: Any, where: str) -> list[Part]:
        """The parts of a term, or of a list of terms and lists."""
        if not isinstance(declared, list | tuple):
            return self._term(declared, where)
        if not declared:
            raise SymmetryError(f"{where} has no terms: write {{}} for a part that stays as it is")
        parts, size = [], 0
        for position, each in enumerate(declared):
            more = self.parse(each, f"{where}[{position}]")
            size += sum(part.size for part in more)
            check_entries(size, where)
            parts += more
        return parts

    def _term(self, declared: Any, where: str) -> list[Part]:
        if isinstance(declared, str) and declared in self._lists and declared not in OPTIONS:
            return self._included(declared, where)
        kind, argument, options = self._split(declared, where)
        where = f"{where}.{kind}"
        if kind in GEOMETRY:
            return [Part(kind, GEOMETRY[kind](self.mirror, where, *argument, **options))]
        if kind in JOINT_OPTIONS:
            return [Part(kind, self._per_joint(kind, where, *argument, **options))]
        if kind == "action":
            return [_joined(kind, self._included(kind, where))]
        if kind == "feet":
            if not self.mirror.feet:
                raise SymmetryError(f"{where} needs the key `feet`, which lists them in order")
            return [self._each(kind, self.mirror.feet, (*argument, "scalar")[0], where)]
        if not argument or "of" not in options:
            raise SymmetryError(f"{where}: write {{{kind}: ..., of: [terms]}}")
        if kind == "each":
            return [self._each(kind, listed_names(argument[0], where), options["of"], where)]
        (count,), parts = counts(argument[0], 1, where), self.parse(options["of"], where)
        check_entries(count * sum(part.size for part in parts), where)
        if kind == "frames":
            parts = [_joined(kind, parts)]
        return [Part(part.name, maps.tile(part.map, count)) for part in parts]

    def _split(self, declared: Any, where: str) -> tuple[str, list[Any], dict[str, Any]]:
        """A term's kind, its argument if it has one, and its options."""
        fields = declared if isinstance(declared, Mapping) else {f"{declared!s:.80}": None}
        kinds = [str(key).lower() for key in fields if str(key).lower() in OPTIONS]
        if len(kinds) > 1:
            raise SymmetryError(f"{where} holds both {kinds[0]} and {kinds[1]}: list them apart")
        if not kinds:
            name = next(iter(fields), "")
            advice = suggest(name, dict.fromkeys([*OPTIONS, *self._lists]))
            raise SymmetryError(f"{where}: {name!r} is no kind of term; {advice}")
        (kind,) = kinds
        options = keyed(fields, where, (kind, *OPTIONS[kind]))
        if (argument := options.pop(kind)) is not None and kind in NO_ARGUMENT:
            raise SymmetryError(f"{where}: write {kind} alone")
        return kind, [] if argument is None else [argument], options

    def _included(self, name: str, where: str) -> list[Part]:
        """The parts of the action, or of another group."""
        if name not in self._parsed:
            if [*self._parsed.values()].count(None) == MAX_INCLUSION_DEPTH:
                raise SymmetryError(f"{where}: groups nest past the limit of {MAX_INCLUSION_DEPTH}")
            self._parsed[name] = None
            self._parsed[name] = self.parse(self._lists[name], name)
        if (parts := self._parsed[name]) is None:
            raise SymmetryError(f"{where}: {name} includes itself")
        return parts

    def _each(self, kind: str, names: list[str], terms: Any, where: str) -> Part:
        """The same terms for each of some parts, which follow them to their partners."""
        block = _joined(kind, self.parse(terms, where))
        check_entries(len(names) * block.size, where)
        moved = SignedPermutation.taking(self.mirror.pairs.source(names, where))
        tiles = maps.tile(block.map, len(names)), maps.tile(moved, 1, block.size)
        return Part(kind, maps.compose(*tiles))

    def _per_joint(self, kind: str, where: str, which: Any = "all", **options: Any) -> LeafMap:
        mirror, joints = self.mirror, self.mirror.joints
        if not (names := pick(which, joints, where)):
            raise SymmetryError(f"{where} picks no joint")
        if not isinstance(preserve_order := options.get("preserve_order", False), bool):
            raise SymmetryError(f"{where}.preserve_order must be true or false")
        if not preserve_order:
            names.sort(key=joints.index)
        if kind == "joint_scalars":
            return SignedPermutation.taking(mirror.pairs.source(names, where))
        scale = per_joint(options.get("scale", 1), joints, 1, f"{where}.scale")
        if not scale.all():
            raise SymmetryError(f"{where}.scale must not be 0")
        centres = {"joints": None, "joint_angles": np.zeros(len(joints))}
        centre = centres.get(kind, self.default_pose)
        if "offset" in options:
            centre = per_joint(options["offset"], joints, 0, f"{where}.offset")
        if kind != "joint_targets":
            return mirror.joint_map(names, scale, centre, where)
        # An observation is multiplied by its scale on the way out, and an action on the way in.
        targets = mirror.joint_map(names, 1 / scale, centre, where)
        if targets.offset.any() and "scale" not in options:
            raise SymmetryError(
                f"{where}: the default pose is not its own mirror image, so the map depends on the "
                "action's scale: write {joint_targets: all, scale: ...}"
            )
        return targets


def _joined(name: str, parts: list[Part]) -> Part:
    return Part(name, maps.concatenate([part.map for part in parts]))
