"""The package's own reaching task."""

from typing import Any

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, declared


def reach(env: Any) -> Symmetry:
    mirror = {"obs": {"negate": [0, 2, 4]}, "action": {"swap": [[1, 3]]}}
    diagonal = {"obs": {"swap": [[0, 1], [2, 3], [4, 5]]}, "action": {"swap": [[1, 2], [3, 4]]}}
    shifts = [{"obs": [0, 4]}, {"obs": [1, 5]}]
    return declared(env, {"generators": [mirror, diagonal], "translation": shifts})


ENTRIES: dict[str, Entry] = {"symtorch.envs.reach.Reach": reach}
