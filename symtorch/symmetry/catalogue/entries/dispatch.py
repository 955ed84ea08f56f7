"""The package's own dispatching task."""

from typing import Any

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, declared


def dispatch(env: Any) -> Symmetry:
    return declared(env, {"permutation": {"obs": {"axis": 0}, "action": "all"}})


ENTRIES: dict[str, Entry] = {"symtorch.envs.dispatch.Dispatch": dispatch}
