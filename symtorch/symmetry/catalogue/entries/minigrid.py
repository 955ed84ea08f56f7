"""The MiniGrid tasks whose layouts are as likely as their mirror images.

The agent sees from its own place, so any mirror of the world flips the view from left to right, and
a turn of the world changes only `direction`: east, south, west, north.
"""

from typing import Any

from gymnasium.spaces import Dict

from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, group
from symtorch.symmetry.finite import FiniteSymmetry
from symtorch.symmetry.spaces import Spaces

DIAGONAL = {"image": {"flip": 0}, "direction": {"swap": [[0, 1], [2, 3]]}}, {"swap": [[0, 1]]}
QUARTER_TURN: tuple[Any, Any] = {"image": {}, "direction": {"cycle": [[0, 1, 2, 3]]}}, {}


def goal_in_corner(env: Any) -> FiniteSymmetry:
    return group(_spaces(env), DIAGONAL)


def four_rooms(env: Any) -> FiniteSymmetry:
    if env._goal_default_pos is not None:
        raise NoKnownSymmetry("FourRooms has no known symmetry with a fixed goal_pos")
    return group(_spaces(env), DIAGONAL, QUARTER_TURN)


def _spaces(env: Any) -> Spaces:
    parts = [(key, part) for key, part in env.observation_space.items() if key != "mission"]
    return Spaces(Dict(parts), env.action_space)


_HOME = "minigrid.envs"
_ONE_WAY = "the wall always runs from north to south, and the goal is always in the south-east"
ENTRIES: dict[str, Entry] = {
    f"{_HOME}.empty.EmptyEnv": goal_in_corner,
    f"{_HOME}.crossing.CrossingEnv": goal_in_corner,
    f"{_HOME}.dynamicobstacles.DynamicObstaclesEnv": goal_in_corner,
    f"{_HOME}.fourrooms.FourRoomsEnv": four_rooms,
    f"{_HOME}.doorkey.DoorKeyEnv": _ONE_WAY,
    f"{_HOME}.lavagap.LavaGapEnv": _ONE_WAY,
    f"{_HOME}.distshift.DistShiftEnv": "its fixed strips of lava have no mirror images",
}
