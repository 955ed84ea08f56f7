"""The pieces that declarations are written in: keys, indices, names, pairs and cycles."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from symtorch.symmetry.spaces import SymmetryError, children
from symtorch.text import suggest

ROLES = ("obs", "action")


def keyed(value: Any, where: str, allowed: Iterable[str], required: Iterable[str] = ()) -> dict:
    """A mapping with its keys in lower case, checked against those allowed and required."""
    allowed = list(allowed)
    if not isinstance(value, Mapping):
        raise SymmetryError(
            f"{where} must be a mapping with keys from {', '.join(allowed)}, not {value!r:.80}"
        )
    fields = {str(key).lower(): each for key, each in value.items()}
    if len(fields) < len(value):
        raise SymmetryError(f"{where} gives a key twice, in different letter case")
    for key in fields:
        if key not in allowed:
            raise SymmetryError(f"{where}: unknown key {key!r}; {suggest(key, allowed)}")
    for key in required:
        if key not in fields:
            advice = f": write {key}: {{}} if it is unmoved" if key in ROLES else ""
            raise SymmetryError(f"{where} needs the key {key!r}{advice}")
    return fields


def per_leaf(space: Space[Any], nested: Any, where: str, optional: bool = False) -> list[Any]:
    """What `nested` says about each leaf of a space; unless `optional`, it must cover them all."""
    if (parts := children(space)) is None:
        return [nested]
    if isinstance(nested, list | tuple):
        nested = dict(enumerate(nested))
    elif nested is None and optional:
        nested = {}
    elif not isinstance(nested, Mapping):
        raise SymmetryError(f"{where} needs an entry for each of {list(parts)}")
    for key in nested:
        if key not in parts:
            raise SymmetryError(f"{where}: the space has no part {key!r}; {suggest(key, parts)}")
    if not optional and (missing := [key for key in parts if key not in nested]):
        raise SymmetryError(
            f"{where} says nothing about {missing}: write {{}} for a part that stays as it is"
        )
    return [
        each
        for key, part in parts.items()
        for each in per_leaf(part, nested.get(key), f"{where}.{key}", optional)
    ]


def is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def number(value: Any, where: str) -> float:
    """A finite number from a declaration."""
    if not (is_integer(value) or isinstance(value, float | np.floating)) or not abs(value) < 1e300:
        raise SymmetryError(f"{where}: expected a finite number, not {value!r:.80}")
    return float(value)


def as_list(value: Any) -> list[Any]:
    """A sequence as a list, and anything else as a list of one."""
    return list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]


class Axis:
    """Resolves the indices and names of `size` entries that are numbered from `start`.

    `names` lists a name for every entry, or maps names to indices. A name may stand for several
    entries, such as a joint's position in each frame of a history.
    """

    def __init__(self, size: int, names: Any, where: str, start: int = 0) -> None:
        self.size, self.where, self.start = size, where, start
        self.named: dict[str, list[int]] = {}
        if isinstance(names, Mapping):
            self.named = {str(name): self.entries(indices) for name, indices in names.items()}
        elif names is not None:
            if len(names := as_list(names)) != size:
                raise SymmetryError(f"{where} has {size} entries but {len(names)} names")
            for index, name in enumerate(names):
                self.named.setdefault(str(name), []).append(index)

    def entries(self, items: Any) -> list[int]:
        """The positions of a list of indices and names, or of "all"."""
        if isinstance(items, str) and items.lower() == "all":
            return list(range(self.size))
        return self.distinct([index for item in as_list(items) for index in self._resolve(item)])

    def first(self, fields: Mapping[str, Any]) -> int:
        """The position of a declaration's `start`, which is an index or a name; by default 0."""
        return min(self._resolve(fields.get("start", self.start)), default=0)

    def groups(self, items: Any, width: int | None = None) -> list[tuple[int, ...]]:
        """The positions of a list of pairs or cycles, which must not overlap."""
        items = as_list(items)
        if items and not isinstance(items[0], list | tuple | np.ndarray):
            items = [items]
        groups: list[tuple[int, ...]] = []
        for item in items:
            members = [self._resolve(each) for each in as_list(item)]
            if len(members) != (width or max(len(members), 2)):
                raise SymmetryError(f"{self.where}: {item} needs {width or 'at least 2'} entries")
            if len({len(each) for each in members}) > 1:
                raise SymmetryError(f"{self.where}: {item} stand for unequal numbers of entries")
            groups += zip(*members, strict=True)
        self.distinct([index for group in groups for index in group])
        return groups

    def permutation(self, fields: Mapping[str, Any]) -> np.ndarray:
        """The `source` of a map's `swap`, `cycle` and `permute`, applied in that order."""
        source = np.arange(self.size)
        for key, width in (("swap", 2), ("cycle", None)):
            for group in self.groups(fields.get(key, []), width):
                source[np.roll(group, -1)] = source[list(group)]
        if "permute" in fields:
            destination = self.entries(fields["permute"])
            if len(destination) != self.size:
                raise SymmetryError(
                    f"{self.where}: permute lists {len(destination)} entries, not {self.size}"
                )
            source[destination] = source.copy()
        return source

    def _resolve(self, item: Any) -> list[int]:
        if is_integer(item):
            if not 0 <= item - self.start < self.size:
                raise SymmetryError(
                    f"{self.where}: {item} does not fit the space, which runs from "
                    f"{self.start} to {self.start + self.size - 1}"
                )
            return [int(item) - self.start]
        if str(item) not in self.named:
            raise SymmetryError(
                f"{self.where}: {item!r:.80} is neither an index nor a name; "
                + suggest(item, self.named)
            )
        return self.named[str(item)]

    def distinct(self, indices: list[int]) -> list[int]:
        values, counts = np.unique(indices, return_counts=True)
        if len(repeated := values[counts > 1]):
            raise SymmetryError(
                f"{self.where}: entry {repeated[0] + self.start} is listed twice, "
                "so the map is ambiguous or not invertible"
            )
        return indices
