"""The package's own grid world."""

from typing import Any

from symtorch.symmetry.catalogue.entry import Entry, group
from symtorch.symmetry.finite import FiniteSymmetry


def grid_goal(env: Any) -> FiniteSymmetry:
    mirror = {"flip": -1}, {"swap": [[1, 3]]}
    quarter_turn = {"rot90": [-2, -1]}, {"cycle": [[0, 3, 2, 1]]}
    return group(env, mirror, quarter_turn)


ENTRIES: dict[str, Entry] = {"symtorch.envs.grid_goal.GridGoal": grid_goal}
