"""The package's own dispatching task."""

from typing import Any

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry
from symtorch.symmetry.declaration import load_symmetry


def dispatch(env: Any) -> Symmetry:
    return load_symmetry({"permutation": {"obs": {"axis": 0}, "action": "all"}}, env)


ENTRIES: dict[str, Entry] = {"symtorch.envs.dispatch.Dispatch": dispatch}
