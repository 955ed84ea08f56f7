"""Finding the role of each field of a batch, and refusing a field that has none."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, flatdim
from torch import Tensor

from symtorch.batches import Key, holds_arrays, lookup, named_parts
from symtorch.field_names import (
    PER_CHOICE,
    PER_ENTRY,
    USUAL_NAMES,
    kind_of_number,
    next_forms,
    spelling,
)
from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.spaces import SymmetryError, is_categorical, leaves, split, without_ending
from symtorch.text import suggest

FieldNames = Mapping[str, Key | list[Key]]
Keys = dict[str, list[Key]]
Shape = tuple[int, ...]

ROLES = (*USUAL_NAMES, "action_indexed", "next_action_indexed", "unchanged")
_NUMBER = ((), (1,))


class _Array(NamedTuple):
    """What is known of a field without a role. One with no dimensions is a constant, or text."""

    shape: Shape
    real: bool = False


class Fields:
    """Tells which keys of a batch play each role, for one symmetry.

    Args:
        symmetry: Its spaces say what observations and actions look like.
        named: The user's key, or list of keys, for some roles.
    """

    def __init__(self, symmetry: Symmetry, named: FieldNames | None) -> None:
        self.named = {
            role: [_plain(key) for key in (keys if isinstance(keys, list) else [keys])]
            for role, keys in (named or {}).items()
        }
        for role in self.named:
            if role not in ROLES:
                raise SymmetryError(
                    f"`fields` maps roles to keys, and {role!r} is no role; {suggest(role, ROLES)}"
                )
        obs, actions = symmetry.observation_space, symmetry.action_space
        self.spaces = {"obs": obs, "next_obs": obs, "action": actions, "next_action": actions}
        self.indexed_shape, self.categorical = (int(flatdim(actions)),), is_categorical(actions)
        self.indexed_names = PER_CHOICE if self.categorical else PER_ENTRY
        self.shapes = {
            "obs": [leaf.shape for leaf in leaves(obs).values()],
            "action": [leaf.shape for leaf in leaves(actions).values()],
            "action_indexed": [self.indexed_shape] * self.categorical,
        }
        # A Gaussian's centre moves as an action does, even before a squashing that keeps 0 fixed.
        self.loc_is_action = isinstance(actions, Box) and bool((actions.low == -actions.high).all())
        self.keeps_returns = keeps_rewards(symmetry)

    def find(self, data: Any, row_dim: int | None) -> tuple[Keys, Shape]:
        """The keys of `data` for every role, and the batch shape of its observations.

        The fields must agree in their size along `row_dim`, if that is given.
        """
        keys = self.by_name(data)
        batch = _batch_shape(data, keys["obs"][0], self.spaces["obs"])
        if row_dim is not None and len(batch) <= row_dim:
            raise SymmetryError(
                f"the observations have the batch shape {batch}, "
                f"which lacks dimension {row_dim} for rows"
            )
        for role in ("action", "next_action"):
            one_hot = [key for key in keys[role] if self._is_one_hot(data, key, len(batch))]
            keys[role] = [key for key in keys[role] if key not in one_hot]
            keys[f"{role}_indexed"] += one_hot
        for role, space in self.spaces.items():
            for key in keys[role]:
                shape = _batch_shape(data, key, space)
                if row_dim is not None and shape[row_dim : row_dim + 1] != (batch[row_dim],):
                    raise SymmetryError(f"the field {key!r} does not have {batch[row_dim]} rows")
        for key, value in _walk(data, [key for each in keys.values() for key in each]):
            if (array := _as_array(value)).shape:
                keys[self._role_of(key, array, len(batch), keys)].append(key)
        return keys, batch

    def by_name(self, data: Any) -> Keys:
        """The keys that the user has named or that bear a role's usual name."""
        keys = {role: list(self.named.get(role, [])) for role in ROLES}
        claimed = [key for each in keys.values() for key in each]
        for key in claimed:
            if lookup(data, key) is None:
                raise SymmetryError(f"the batch has no field {key!r}; {suggest(key, data.keys())}")
        # The third part of a Tuple observation is no field called "obs2".
        fields = (key for key, _ in _walk(data, claimed))
        present = {
            spelling(k): k for k in fields if not (isinstance(k, tuple) and type(k[-1]) is int)
        }
        for role in [role for role in USUAL_NAMES if role not in self.named]:
            keys[role] = [present[name] for name in USUAL_NAMES[role] if name in present][:1]
            if role in ("next_obs", "next_action"):
                earlier = next_forms(map(spelling, keys[role.removeprefix("next_")]))
                keys[role] = [present[name] for name in earlier if name in present] or keys[role]
        if not keys["obs"]:
            raise SymmetryError(
                f"no observations among the fields {list(data.keys())}: "
                "pass fields={'obs': KEY, ...}"
            )
        return keys

    def _is_one_hot(self, data: Any, key: Key, dims: int) -> bool:
        shape = tuple(getattr(lookup(data, key), "shape", ()))[dims:]
        return (
            self.categorical and shape == self.indexed_shape and shape not in self.shapes["action"]
        )

    def _role_of(self, key: Key, array: _Array, dims: int, keys: Keys) -> str:
        """The role of a field whose name gives it one only together with its shape."""
        name, own = spelling(key), array.shape[dims:]
        if own == self.indexed_shape and name in self.indexed_names:
            return "action_indexed"
        if own == self.indexed_shape and name in next_forms(self.indexed_names):
            return "next_action_indexed"
        if name == "loc" and self.loc_is_action and own in self.shapes["action"]:
            return "action"
        kind = kind_of_number(key, array.real) if own in _NUMBER else None
        if kind == "unchanged" or (kind == "returns" and self.keeps_returns):
            return "unchanged"
        if kind == "returns":
            raise SymmetryError(
                f"the field {key!r} depends on rewards, which this symmetry changes: compute it "
                f"from the mapped batch, or pass fields={{'reward': {[*keys['reward'], key]}}} if "
                f"it scales as they do, or fields={{'unchanged': {key!r}}}"
            )
        advice = self._advice(key, own, keys)
        raise SymmetryError(
            f"the field {key!r} has no role, and would be wrong if the symmetry moved it: pass "
            f"fields={{'unchanged': {key!r}}} if it does not, or else {advice}"
        )

    def _advice(self, key: Key, own: Shape, keys: Keys) -> str:
        fitting = [
            f"fields={{{role!r}: {[*keys[role], key]}}}"
            for role, shapes in self.shapes.items()
            if any(own in _NUMBER if s in _NUMBER else own[-len(s) :] == s for s in shapes)
        ]
        return " or ".join(
            [*fitting, "make it a part of a Dict observation, with a map of its own"]
        )


def keeps_rewards(symmetry: Symmetry) -> bool:
    """Whether a mapped step earns what the original did: no relabelling, and an η of 1."""
    elements, ones = symmetry.draw((32,), torch.Generator().manual_seed(0)), torch.ones(32)
    return symmetry.relabel is None and torch.equal(symmetry.map_reward(elements, ones), ones)


def _as_array(value: Any) -> _Array:
    if isinstance(value, Tensor):
        return _Array(tuple(value.shape), value.is_floating_point())
    if isinstance(value, np.ndarray) and value.dtype != object:
        return _Array(() if value.dtype.kind in "SUT" else value.shape, value.dtype.kind == "f")
    if isinstance(value, np.ndarray) or type(value).__name__ in ("NonTensorData", "NonTensorStack"):
        value = value.tolist()
    if not isinstance(value, list | tuple) or not value or holds_arrays(value):
        return _Array(())
    if hasattr(value, "_asdict") or _is_text(value):
        return _Array(())
    first = _as_array(value[0])
    return _Array((len(value), *first.shape), first.real or isinstance(value[0], float))


def _is_text(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_text, value[:1]))
    return isinstance(value, str | bytes)


def _batch_shape(data: Any, key: Key, space: Space[Any]) -> Shape:
    try:
        parts = zip(split(space, lookup(data, key)), leaves(space).values(), strict=True)
        first, *others = [_leading_shape(part, leaf.shape) for part, leaf in parts]
    except SymmetryError as error:
        raise SymmetryError(f"the field {key!r} does not fit {space}: {error}") from None
    if any(other != first for other in others):
        raise SymmetryError(f"the parts of {key!r} have unlike batch shapes: {[first, *others]}")
    return first


def _leading_shape(array: Any, own: Shape) -> Shape:
    if not isinstance(array, Tensor | np.ndarray):
        raise SymmetryError(f"expected a tensor or a NumPy array, got {type(array).__name__}")
    return without_ending(tuple(array.shape), own)


def _walk(data: Any, skip: list[Key], path: tuple[Any, ...] = ()) -> Iterator[tuple[Key, Any]]:
    """Each field, and each part of a nested one, that is not at or under a key in `skip`."""
    for name, value in data.items():
        key = _plain((*path, name))
        if key in skip or value is None:
            continue
        yield key, value
        if (parts := named_parts(value)) is not None:
            yield from _walk(parts, skip, (*path, name))
        elif holds_arrays(value):
            yield from _walk(dict(enumerate(value)), skip, (*path, name))


def _plain(key: Key) -> Key:
    return key[0] if isinstance(key, tuple) and len(key) == 1 else key
