"""The variables that a search permutes, and the declaration of a permutation of them."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, flatdim

from symtorch.diagnose.data.transitions import Transitions
from symtorch.symmetry import Spaces
from symtorch.symmetry.declaration.leaf_maps import parse_leaf_map
from symtorch.symmetry.spaces import (
    bounds,
    categories,
    is_categorical,
    join,
    leaves,
    slot_offsets,
    split,
)

MAX_VECTOR_SIZE = 400
MAX_IMAGE_SIZE = 128
SUMMARIES = 24

# The declarations of the leaves that a search does not permute, by name.
Pinned = Mapping[str, dict[str, Any]]


class Values(NamedTuple):
    """Arrays `(rows, variables)`, about the middle of their bounds. Actions do not change."""

    before: np.ndarray
    after: np.ndarray


def too_large(spaces: Spaces) -> list[str]:
    """The leaves whose entries a search cannot afford to move one by one."""
    return [
        name
        for name, leaf in (leaves(spaces[0]) | leaves(spaces[1], "action")).items()
        if flatdim(leaf) > (MAX_IMAGE_SIZE if len(leaf.shape) > 1 else MAX_VECTOR_SIZE)
    ]


def pinnings(spaces: Spaces) -> Iterator[Pinned]:
    """Each flip and turn of the images, and then a search that moves every entry it can afford."""
    observed = leaves(spaces.observation_space)
    large: dict[str, Any] = {name: {} for name in too_large(spaces)}
    planes = {name: _planes(leaf) for name, leaf in observed.items() if _planes(leaf)}
    for name, options in planes.items():
        for plane in options:
            size = observed[name].shape[plane[0]], observed[name].shape[plane[1]]
            for move in _moves(plane, square=size[0] == size[1]):
                yield large | {name: move}
                # Several images of one size usually show one scene.
                alike = [each for each in planes if observed[each].shape == observed[name].shape]
                if len(alike) > 1 and name == alike[0]:
                    yield large | dict.fromkeys(alike, move)
    yield large


def _planes(leaf: Any) -> list[tuple[int, int]]:
    """The pairs of axes that may be an image's rows and columns."""
    if is_categorical(leaf) or len(leaf.shape) < 2:
        return []
    longest = sorted(leaf.shape)[-2:]
    pairs = combinations(range(len(leaf.shape)), 2)
    return [(a, b) for a, b in pairs if b == a + 1 and sorted(leaf.shape[a : b + 1]) == longest]


def _moves(plane: tuple[int, int], square: bool) -> list[dict[str, Any]]:
    rows, columns = plane
    moves: list[dict[str, Any]] = [{"flip": columns}, {"flip": rows}]
    if square:
        moves += [{"rot90": [*plane]}, {"transpose": [*plane]}]
        moves.append({"flip": [*plane], "transpose": [*plane]})
    return [*moves, {"flip": [*plane]}]


class _Leaf:
    """One leaf's variables: its entries, its one-hot slots, or a few summaries if it is pinned."""

    def __init__(self, leaf: Any, name: str, pinned: dict[str, Any] | None) -> None:
        self.leaf, self.name, self.pinned = leaf, name, pinned
        self.size = flatdim(leaf) if pinned is None else SUMMARIES
        low, high = bounds(leaf)
        bounded = (np.abs(low) < 1e30) & (np.abs(high) < 1e30) & (not is_categorical(leaf))
        self.middle = (np.where(bounded, low, 0) + np.where(bounded, high, 0)) / 2
        self._ends = low, high

    def values(self, part: Any, moved: bool) -> np.ndarray:
        numbers = part.reshape(len(part), -1).numpy()
        if is_categorical(self.leaf):
            numbers = numbers.astype(int) + slot_offsets(self.leaf)
        weights = np.eye(self.size) if self.pinned is None else self._summaries(moved)
        if is_categorical(self.leaf):
            return weights.astype(np.float32)[numbers].sum(1)
        centred = (numbers - self.middle).astype(np.float32)
        return centred if self.pinned is None else centred @ weights.astype(np.float32)

    def _summaries(self, moved: bool) -> np.ndarray:
        weights = np.random.default_rng(0).normal(size=(flatdim(self.leaf), SUMMARIES))
        move: Any = parse_leaf_map(self.leaf, self.pinned if moved else {}, None, self.name)
        return weights[np.argsort(move.source)]

    def allowed(self) -> np.ndarray:
        """`(2, size, size)`: may entry `k` take entry `j`, as it is and with its sign changed?"""
        if self.pinned is not None or is_categorical(self.leaf):
            counts = 1 if self.pinned is not None else categories(self.leaf)[1]
            owner = np.arange(self.size if self.pinned is not None else np.size(counts))
            same = np.equal.outer(*[owner.repeat(counts)] * 2)
            return np.stack([same, np.zeros_like(same)])
        low, high = self._ends
        alike = np.isclose(low[:, None], low) & np.isclose(high[:, None], high)
        opposite = np.isclose(low[:, None], -high) & np.isclose(high[:, None], -low)
        return np.stack([alike, opposite | (alike & np.isfinite(low) & np.isfinite(high))])

    def declare(self, source: np.ndarray, sign: np.ndarray) -> dict[str, Any]:
        if self.pinned is not None:
            return deepcopy(self.pinned)
        if isinstance(self.leaf, Discrete):
            return _cycles(source, int(self.leaf.start))
        if is_categorical(self.leaf):
            starts, counts = categories(self.leaf)
            slots = np.split(source, counts.cumsum()[:-1])
            values = {i: _cycles(s - s.min(), int(starts[i])) for i, s in enumerate(slots)}
            fields: dict[str, Any] = {"values": {i: each for i, each in values.items() if each}}
        else:
            about_zero = np.isclose(self.middle, -self.middle[source])
            fields = _cycles(source) | {
                "negate": np.flatnonzero((sign < 0) & about_zero).tolist(),
                "reflect": np.flatnonzero((sign < 0) & ~about_zero).tolist(),
            }
        fields = {key: each for key, each in fields.items() if each}
        return {"axis": "flat"} | fields if fields and len(self.leaf.shape) > 1 else fields


def _cycles(source: np.ndarray, start: int = 0) -> dict[str, Any]:
    destination, seen = np.argsort(source).tolist(), set()
    fields: dict[str, Any] = {}
    for first in range(len(source)):
        cycle, entry = [], first
        while entry not in seen:
            seen.add(entry)
            cycle.append(entry + start)
            entry = destination[entry]
        if len(cycle) > 1:
            fields.setdefault("swap" if len(cycle) == 2 else "cycle", []).append(cycle)
    return fields


class Variables:
    """The observation's variables, then the action's.

    Attributes:
        allowed: `(2, variables, variables)`: whether `k` may take `j`, and whether `-j`.
    """

    def __init__(self, spaces: Spaces, pinned: Pinned, sets: list[np.ndarray]) -> None:
        self._spaces = spaces
        self._obs, self._action = (
            [_Leaf(leaf, name, pinned.get(name)) for name, leaf in leaves(space, role).items()]
            for role, space in zip(("obs", "action"), spaces, strict=True)
        )
        parts = self._obs + self._action
        self._starts = np.cumsum([0, *(part.size for part in parts)])
        self.allowed = np.zeros((2, self._starts[-1], self._starts[-1]), bool)
        for part, start in zip(parts, self._starts, strict=False):
            self.allowed[:, start : start + part.size, start : start + part.size] = part.allowed()
        for table in sets:
            row = np.full(sum(map(flatdim, spaces)), np.nan)
            row[table] = np.arange(len(table))[:, None]
            pieces = np.split(row, np.cumsum([flatdim(part.leaf) for part in parts]))
            row = np.concatenate(
                [
                    piece if part.pinned is None else np.full(part.size, np.nan)
                    for part, piece in zip(parts, pieces, strict=False)
                ]
            )
            self.allowed &= ~(np.abs(row[:, None] - row) > 0)

    def values(self, transitions: Transitions, moved: bool) -> Values:
        """The variables' values; if `moved`, after the pinned leaves have been mapped."""

        def columns(parts: list[_Leaf], space: Any, role: str) -> list[np.ndarray]:
            pairs = zip(parts, split(space, transitions[role]), strict=True)
            return [part.values(value, moved) for part, value in pairs]

        action = columns(self._action, self._spaces.action_space, "action")
        observed = (columns(self._obs, self._spaces[0], role) for role in ("obs", "next_obs"))
        return Values(*(np.hstack(each + action) for each in observed))

    def declare(self, source: np.ndarray, sign: np.ndarray) -> dict[str, Any]:
        """The map `y = sign * x[source]` as a generator of a symmetry file."""
        declared = iter(
            part.declare(source[start : start + part.size] - start, sign[start : start + part.size])
            for part, start in zip(self._obs + self._action, self._starts, strict=False)
        )
        return {"obs": join(self._spaces[0], declared), "action": join(self._spaces[1], declared)}
