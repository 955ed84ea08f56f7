"""highway-env, whose Kinematics observation has a row for the ego car and one for each other.

Nothing but the observation depends on the order of the other rows. A mirror of the road does not
hold: the reward favours the right lane, and so does a car that could change to either side.
"""

from typing import Any

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, class_path, declared

_KINEMATICS = "highway_env.envs.common.observation.KinematicObservation"


def other_cars(env: Any) -> Symmetry:
    if class_path(kind := type(env.observation_type)) != _KINEMATICS:
        raise NoKnownSymmetry(
            f"highway-env has a known symmetry with the Kinematics observation, not {kind.__name__}"
        )
    if env.observation_type.vehicles_count < 3:
        raise NoKnownSymmetry("with a vehicles_count below 3 there are no other cars to reorder")
    return declared(env, {"permutation": {"obs": {"axis": 0, "fixed": [0]}, "action": {}}})


_CLASSES = {
    "highway": ("HighwayEnv", "HighwayEnvFast"),
    "merge": ("MergeEnv", "ConnectedLaneMergeEnv"),
    "roundabout": ("RoundaboutEnv", "ConnectedLaneRoundaboutEnv"),
    "intersection": (
        "IntersectionEnv",
        "ContinuousIntersectionEnv",
        "ConnectedLaneIntersectionEnv",
    ),
}
ENTRIES: dict[str, Entry] = {
    f"highway_env.envs.{module}_env.{name}": other_cars
    for module, names in _CLASSES.items()
    for name in names
}
