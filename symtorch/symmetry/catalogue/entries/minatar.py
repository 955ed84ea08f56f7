"""MinAtar, in which one class serves every game."""

from typing import Any

from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, group
from symtorch.symmetry.finite import FiniteSymmetry

LEFT, RIGHT = 1, 3


def minatar(env: Any) -> FiniteSymmetry:
    if (game := env.game.env_name) != "breakout":
        raise NoKnownSymmetry(f"of the MinAtar games the catalogue covers breakout, not {game}")
    sideways = [env.action_set.index(LEFT), env.action_set.index(RIGHT)]
    return group(env, ({"flip": 1}, {"swap": [sideways]}))


ENTRIES: dict[str, Entry] = {"minatar.gym.BaseEnv": minatar}
