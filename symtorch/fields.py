"""Finding the role of each field of a batch, and refusing to guess where it is unclear."""

from collections.abc import Iterator, Mapping
from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box, flatdim

from symtorch.batches import Key, holds_tensors, lookup, named_parts
from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.spaces import SymmetryError, is_categorical, leading_shape, leaves, split
from symtorch.text import suggest

FieldNames = Mapping[str, Key | list[Key]]
Shape = tuple[int, ...]


def _next(*names: str) -> tuple[str, ...]:
    forms = ("next{}", "{}next", "new{}", "{}2", "{}tp1", "{}prime")
    return tuple(form.format(name) for name in names for form in forms)


# Names are compared in lower case and without underscores; ("next", "obs") reads as "nextobs".
_OBS = ("obs", "observation", "observations", "state", "states")
_ACTION = ("action", "actions", "act", "acts")
# A role that the user does not name goes to the first of these names that the batch has.
USUAL_NAMES = {
    "obs": _OBS,
    "action": _ACTION,
    "next_obs": _next(*_OBS),
    "next_action": _next(*_ACTION),
    "reward": ("nextreward", "reward", "rewards", "rew", "rews", "r"),
    "terminated": ("nextterminated", "terminated", "terminations", "terminal", "terminals"),
    "truncated": ("nexttruncated", "truncated", "truncations"),
    "done": ("nextdone", "done", "dones"),
}
# Every field with one of these names and an entry for each action is action-indexed.
_PER_CHOICE = (
    *("actionmask", "actionmasks", "mask", "masks", "legalactions", "availactions"),
    *("logits", "probs", "policy", "q", "qvalues", "actionvalue"),
)
_PER_ENTRY = ("actionmask", "actionmasks", "scale", "std", "logstd")
# Any other field is suspected of a role if it has its shape, or this word in its name.
_WORDS = {"next_obs": "obs", "action": "action", "action_indexed": "actionmask"}
_NUMBER = ((), (1,))
# A name that holds one of these is a measure, such as `action_log_prob` or `state_value`.
_MEASURES = ("rew", "return", "value", "adv", "prob", "logp", "entropy", "error", "weight", "mask")
# These, too, name numbers that are no Discrete value, unless the name also says that they are.
_BOOKKEEPING = (
    *("ret", "val", "target", "discount", "gamma", "priority", "done", "termin", "trunc", "start"),
    *("index", "id", "row", "step", "time", "count", "length", "episode"),
)
ROLES = (*USUAL_NAMES, "action_indexed", "next_action_indexed", "unchanged")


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
        self.obs_space, self.action_space = symmetry.observation_space, symmetry.action_space
        actions = self.action_space
        self.indexed_shape, self.categorical = (int(flatdim(actions)),), is_categorical(actions)
        self.indexed_names = _PER_CHOICE if self.categorical else _PER_ENTRY
        self.shapes = {
            "next_obs": [leaf.shape for leaf in leaves(self.obs_space).values()],
            "action": [leaf.shape for leaf in leaves(actions).values()],
            "action_indexed": [self.indexed_shape] * self.categorical,
        }
        # A Gaussian's centre moves as an action does, even before a squashing that keeps 0 fixed.
        self.loc_is_action = isinstance(actions, Box) and bool((actions.low == -actions.high).all())

    def find(self, data: Any, row_dim: int) -> tuple[dict[str, list[Key]], int]:
        """The keys of `data` for every role, and its number of rows."""
        keys = self.by_name(data)
        batch = _batch_shape(data, keys["obs"][0], self.obs_space)
        if len(batch) <= row_dim:
            raise SymmetryError(
                f"the observations have the batch shape {batch}, "
                f"which lacks dimension {row_dim} for rows"
            )
        for role in ("action", "next_action"):
            one_hot = [key for key in keys[role] if self._is_one_hot(data, key, len(batch))]
            keys[role] = [key for key in keys[role] if key not in one_hot]
            keys[f"{role}_indexed"] += one_hot
        for role in ("obs", "next_obs", "action", "next_action"):
            for key in keys[role]:
                space = self.obs_space if "obs" in role else self.action_space
                if _batch_shape(data, key, space)[row_dim : row_dim + 1] != (batch[row_dim],):
                    raise SymmetryError(f"the field {key!r} does not have {batch[row_dim]} rows")
        for key, value in _walk(data, [key for each in keys.values() for key in each]):
            if named_parts(value) is None and (shape := tuple(getattr(value, "shape", ()))):
                keys[self._by_shape(key, shape, batch, keys)].append(key)
        return keys, batch[row_dim]

    def by_name(self, data: Any) -> dict[str, list[Key]]:
        """The keys that the user has named or that bear a role's usual name."""
        keys = {role: list(self.named.get(role, [])) for role in ROLES}
        claimed = [key for each in keys.values() for key in each]
        for key in claimed:
            if lookup(data, key) is None:
                raise SymmetryError(f"the batch has no field {key!r}; {suggest(key, data.keys())}")
        present = {_spelling(key): key for key, _ in _walk(data, claimed)}
        for role, names in USUAL_NAMES.items():
            if role in ("next_obs", "next_action"):
                names = _next(*map(_spelling, keys[role.removeprefix("next_")])) + names
            if role not in self.named:
                keys[role] = [present[name] for name in names if name in present][:1]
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

    def _by_shape(self, key: Key, shape: Shape, batch: Shape, keys: dict) -> str:
        """The role of a field that no name has claimed."""
        name, own = _spelling(key), shape[len(batch) :]
        if own == self.indexed_shape != (1,):
            if name in self.indexed_names:
                return "action_indexed"
            if name in _next(*self.indexed_names):
                return "next_action_indexed"
        if name == "loc" and self.loc_is_action and own in self.shapes["action"]:
            return "action"
        if roles := self._lookalikes(name, shape, batch, keys):
            raise SymmetryError(
                f"the field {key!r} could be {' or '.join(roles)}, and would be wrong if it were "
                f"left unmapped: pass fields={{{roles[0]!r}: {key!r}}}, or "
                f"fields={{'unchanged': {key!r}}} if the symmetry does not move it"
            )
        return "unchanged"

    def _lookalikes(self, name: str, shape: Shape, batch: Shape, keys: dict) -> list[str]:
        fitting = [
            role
            for role, shapes in self.shapes.items()
            if any(each not in _NUMBER and shape[1:][-len(each) :] == each for each in shapes)
        ]
        if shape[len(batch) :] not in _NUMBER:
            return fitting or [role for role, word in _WORDS.items() if word in name]
        if any(word in name for word in _MEASURES):
            return []
        # One number a step could be anything, so here the name or a missing role must speak.
        named = [role for role, word in _WORDS.items() if word in name]
        named += ["next_obs"] * ("state" in name) + ["action"] * name.endswith(("act", "acts"))
        unclear = not any(word in name for word in _BOOKKEEPING)
        return [
            role
            for role, shapes in self.shapes.items()
            if (role in fitting and (role in named or (unclear and shape != batch)))
            or (
                any(s in _NUMBER for s in shapes)
                and (role in named or (unclear and not keys[role]))
            )
        ]


def _batch_shape(data: Any, key: Key, space: Space[Any]) -> Shape:
    try:
        parts = zip(split(space, lookup(data, key)), leaves(space).values(), strict=True)
        first, *others = [tuple(leading_shape(part, leaf.shape)) for part, leaf in parts]
    except SymmetryError as error:
        raise SymmetryError(f"the field {key!r} does not fit {space}: {error}") from None
    if any(other != first for other in others):
        raise SymmetryError(f"the parts of {key!r} have unlike batch shapes: {[first, *others]}")
    return first


def _walk(data: Any, skip: list[Key], path: tuple[Any, ...] = ()) -> Iterator[tuple[Key, Any]]:
    """Each field, and each part of a nested one, that is not at or under a key in `skip`."""
    for name, value in data.items():
        key = _plain((*path, name))
        if key in skip or value is None:
            continue
        yield key, value
        if (parts := named_parts(value)) is not None:
            yield from _walk(parts, skip, (*path, name))
        elif holds_tensors(value):
            yield from ((key, part) for part in value)


def _plain(key: Key) -> Key:
    return key[0] if isinstance(key, tuple) and len(key) == 1 else key


def _spelling(key: Key) -> str:
    name = "".join(map(str, key)) if isinstance(key, tuple) else str(key)
    name += "next" * name.endswith("_")
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")
