"""Known symmetries of standard environments. To add one, add a file to `entries/`."""

import pkgutil
import re
from contextlib import closing
from functools import cache
from importlib import import_module
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue import entries
from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, class_path
from symtorch.symmetry.catalogue.wrappers import carry_through
from symtorch.symmetry.spaces import Spaces

__all__ = ["NoKnownSymmetry", "known_symmetry"]

_PRESENTATION = {"render", "close", "metadata"}
# Python adds these to a class's own attributes, and more with each release.
_BOOKKEEPING = re.compile(r"_abc_impl|__(?!(init|new|[gs]etattr|getattribute)__)\w+__")


def known_symmetry(env: Any) -> Symmetry:
    """The catalogue's symmetry of an environment or vector environment, through its wrappers.

    Raises:
        NoKnownSymmetry: There is none, or an argument, a subclass or a wrapper may have broken it.
            The message says which.
    """
    spaces = Spaces.of(env)
    symmetry = _look_up(env)
    if Spaces.of(symmetry) != spaces:
        raise NoKnownSymmetry(
            f"the known symmetry acts on {symmetry.observation_space} and {symmetry.action_space}, "
            f"but this environment has {spaces.observation_space} and {spaces.action_space}. "
            "gymnasium.wrappers.FilterObservation drops a part that is text"
        )
    return symmetry


def _look_up(env: Any) -> Symmetry:
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        return carry_through(env, _look_up(env.env))
    if isinstance(env, SyncVectorEnv):
        return _shared([_look_up(member) for member in env.envs])
    if isinstance(env, AsyncVectorEnv):
        return _shared([_look_up_copy(build) for build in env.env_fns])
    entry = _entry_for(type(env))
    if isinstance(entry, str):
        raise NoKnownSymmetry(f"{type(env).__name__} has no known symmetry: {entry}")
    return entry(env)


def _look_up_copy(build: Any) -> Symmetry:
    """The members of an asynchronous vector live in other processes, so build a like one here."""
    with closing(build()) as member:
        return _look_up(member)


def _shared(members: list[Symmetry]) -> Symmetry:
    if len(set(map(_marks, members))) > 1:
        raise NoKnownSymmetry("the members of this vector environment have different symmetries")
    return max(members, key=lambda each: each.tolerance or 0)


def _marks(symmetry: Any) -> tuple[Any, ...]:
    return symmetry.order, *symmetry.parts(), *symmetry.finite_part.marks()


def _entry_for(env_class: type) -> Entry:
    """Classes are told by module and name, so a look-alike is not mistaken and none is imported."""
    changes: list[str] = []
    for ancestor in env_class.__mro__:
        if (entry := _entries().get(class_path(ancestor))) is None:
            defined = vars(ancestor).keys() - _PRESENTATION
            changes += sorted(name for name in defined if not _BOOKKEEPING.fullmatch(name))
        elif changes:
            return (
                f"as a subclass of {ancestor.__name__} that defines {', '.join(changes[:3])}, it "
                "may behave otherwise. `symtorch discover` searches for one"
            )
        else:
            return entry
    return f"{class_path(env_class)} is not in the catalogue. `symtorch discover` searches for one"


@cache
def _entries() -> dict[str, Entry]:
    names = (found.name for found in pkgutil.iter_modules(entries.__path__))
    modules = (import_module(f"{entries.__name__}.{name}") for name in names)
    return {path: entry for module in modules for path, entry in module.ENTRIES.items()}
