"""Box2D's lander, whose mirror holds in distribution and up to the solver's order of joints."""

from typing import Any

from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, group
from symtorch.symmetry.finite import FiniteSymmetry

TOLERANCE = 0.03


def lunar_lander(env: Any) -> FiniteSymmetry:
    if env.enable_wind:
        raise NoKnownSymmetry(
            "LunarLander has no known symmetry with enable_wind=True: the wind blows one way for "
            "many steps, and the observation does not show it"
        )
    obs = {"swap": [[6, 7]], "negate": [0, 2, 4, 5]}
    action = {"negate": [1]} if env.continuous else {"swap": [[1, 3]]}
    return group(env, (obs, action), tolerance=TOLERANCE)


ENTRIES: dict[str, Entry] = {"gymnasium.envs.box2d.lunar_lander.LunarLander": lunar_lander}
