"""The cart-pole of Matei et al."""

from typing import Any

from symtorch.symmetry.catalogue.entry import Entry, group
from symtorch.symmetry.finite import FiniteSymmetry


def paper_cartpole(env: Any) -> FiniteSymmetry:
    last = len(env.forces) - 1
    opposite_forces = [[action, last - action] for action in range(len(env.forces) // 2)]
    return group(env, ({"negate": "all"}, {"swap": opposite_forces}))


ENTRIES: dict[str, Entry] = {"symtorch.envs.paper_cartpole.PaperCartPole": paper_cartpole}
