"""The names of a robot's parts, and the patterns that pick and pair them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from symtorch.symmetry.declaration.notation import as_list, is_integer, number
from symtorch.symmetry.spaces import SymmetryError
from symtorch.text import suggest

MAX_NAMES = 1024
MAX_NAME_LENGTH = 256


def listed_names(declared: Any, where: str) -> list[str]:
    """A list of distinct names or patterns."""
    items = as_list(declared)
    if len(items) > MAX_NAMES:
        raise SymmetryError(f"{where} lists more than the limit of {MAX_NAMES:,} names")
    for item in items:
        if not (isinstance(item, str) or is_integer(item)) or len(str(item)) > MAX_NAME_LENGTH:
            raise SymmetryError(
                f"{where}: expected a name of at most {MAX_NAME_LENGTH} characters, "
                f"not {item!r:.80}"
            )
    names = [str(item) for item in items]
    for name, count in Counter(names).items():
        if count > 1:
            raise SymmetryError(f"{where} lists {name!r} twice")
    return names


def pick(patterns: Any, joints: Sequence[str], where: str) -> list[str]:
    """The joints that some names or patterns match, pattern by pattern."""
    picked: dict[str, None] = {}
    for pattern in listed_names(patterns, where):
        if pattern in joints:
            matched = [pattern]
        else:
            glob = "*" if pattern.lower() == "all" else _as_glob(pattern)
            matched = [name for name in joints if fnmatchcase(name, glob)]
        if not matched:
            advice = suggest(pattern, joints) if joints else "list the simulator's under `joints`"
            raise SymmetryError(f"{where}: {pattern!r} matches no joint; {advice}")
        picked |= dict.fromkeys(matched)
    return list(picked)


def per_joint(declared: Any, joints: Sequence[str], rest: float, where: str) -> np.ndarray:
    """A number for each joint, from one for all, a list, or a mapping; others get `rest`."""
    if not isinstance(declared, Mapping):
        numbers = [number(each, where) for each in as_list(declared)]
        if len(numbers) not in (1, len(joints)):
            raise SymmetryError(f"{where} has {len(numbers)} numbers for {len(joints)} joints")
        return np.broadcast_to(numbers, len(joints))
    values: dict[str, float] = {}
    for pattern, value in zip(listed_names([*declared], where), declared.values(), strict=True):
        for name in pick(pattern, joints, where):
            if values.setdefault(name, number(value, where)) != value:
                raise SymmetryError(f"{where} gives {name!r} two values")
    return np.array([values.get(name, rest) for name in joints])


class Pairs:
    """A mirror's `swap`: pairs of names, or of patterns whose stars stand for the same text."""

    def __init__(self, declared: Any, where: str) -> None:
        items = as_list(declared)
        if items and isinstance(items[0], str):
            items = [items]
        if len(items) > MAX_NAMES:
            raise SymmetryError(f"{where} lists more than the limit of {MAX_NAMES:,} pairs")
        self.where, self.pairs = where, [listed_names(item, where) for item in items]
        for pair in self.pairs:
            if len(pair) != 2:
                raise SymmetryError(f"{where}: {pair!r:.80} is not two names or two patterns")
        self._unused = dict(enumerate(self.pairs))
        self._partners: dict[str, str] = {}

    def source(self, names: Sequence[str], where: str) -> np.ndarray:
        """The position of each name's partner, which must be among the names too."""
        position = {name: index for index, name in enumerate(names)}
        for name in names:
            if name not in self._partners:
                self._partners[name] = self._partner(name)
            if (partner := self._partners[name]) not in position:
                raise SymmetryError(f"{where} has {name!r} without its mirror image, {partner!r}")
        source = np.array([position[self._partners[name]] for name in names], int)
        if len(lost := np.flatnonzero(source[source] != np.arange(len(names)))):
            raise SymmetryError(f"{self.where} does not take {names[lost[0]]!r} there and back")
        return source

    def require_all_used(self) -> None:
        """Refuse a pair that moved nothing: it is misspelt, so its parts stayed where they were."""
        if pair := next(iter(self._unused.values()), None):
            advice = suggest(pair[0], self._partners)
            if pair[0].count("*") != pair[1].count("*"):
                advice = "two patterns need as many stars"
            raise SymmetryError(f"{self.where}: {pair} matches no joint, foot or part; {advice}")

    def _partner(self, name: str) -> str:
        partners = set()
        for index, pair in enumerate(self.pairs):
            for this, other in (pair, pair[::-1]):
                if (renamed := _renamed(name, this, other)) is not None:
                    partners.add(renamed)
                    self._unused.pop(index, None)
        if len(partners) > 1:
            raise SymmetryError(f"{self.where} pairs {name!r} with each of {sorted(partners)}")
        return partners.pop() if partners else name


def _as_glob(pattern: str) -> str:
    """Isaac Lab and mjlab write `.*` for any text, and their patterns should paste in."""
    return pattern.replace(".*", "*")


def _renamed(name: str, pattern: str, other: str) -> str | None:
    """`other` with its stars filled in from `name`, or None if `pattern` does not match that."""
    if name == pattern:
        return other
    if not 0 < pattern.count("*") == other.count("*"):
        return None
    first, *middle, last = _as_glob(pattern).split("*")
    if not (name.startswith(first) and name[len(first) :].endswith(last)):
        return None
    rest, stars = name[len(first) : len(name) - len(last)], []
    for piece in middle:
        if (at := rest.find(piece)) < 0:
            return None
        stars.append(rest[:at])
        rest = rest[at + len(piece) :]
    filled = zip(_as_glob(other).split("*"), [*stars, rest, ""], strict=True)
    return "".join(piece + star for piece, star in filled)
