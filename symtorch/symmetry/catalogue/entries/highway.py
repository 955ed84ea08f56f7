"""highway-env, whose Kinematics observation has a row for the ego car and one for each other.

Nothing but the observation depends on the order of the other rows. The straight highway also has
a mirror where `right_lane_reward` is 0. It is exact on two lanes; on more, a car that gains by
changing to either side takes the right.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, class_path, declared, group
from symtorch.symmetry.composed.group import ComposedSymmetry, as_composed
from symtorch.symmetry.finite import FiniteSymmetry

_KINEMATICS = "highway_env.envs.common.observation.KinematicObservation"
_META_ACTIONS = "highway_env.envs.common.action.DiscreteMetaAction"
_ACROSS = ("y", "vy", "heading", "sin_h", "sin_d", "lat_off", "ang_off")
LANE_WIDTH = 4.0
MIRROR_TOLERANCE = 0.05


def other_cars(env: Any) -> Symmetry:
    if class_path(kind := type(env.observation_type)) != _KINEMATICS:
        raise NoKnownSymmetry(
            f"highway-env has a known symmetry with the Kinematics observation, not {kind.__name__}"
        )
    if env.observation_type.vehicles_count < 3:
        raise NoKnownSymmetry("with a vehicles_count below 3 there are no other cars to reorder")
    return declared(env, {"permutation": {"obs": {"axis": 0, "fixed": [0]}, "action": {}}})


def straight_road(env: Any) -> Symmetry:
    orders = other_cars(env)
    if not _has_mirror(env):
        return orders
    tolerance = MIRROR_TOLERANCE if env.config["lanes_count"] > 2 else None
    return ComposedSymmetry(_mirror(env), as_composed(orders).factors, tolerance=tolerance)


def _has_mirror(env: Any) -> bool:
    """Rows with no car hold zeros, so the other cars' entries must be mirrored about 0."""
    config, seen = env.config, env.observation_type
    ranges = seen.features_range if seen.normalize else {}
    clipped = seen.clip and "y" in ranges and _width(env) >= 1
    return (
        config["right_lane_reward"] == 0
        and config["other_vehicles_type"].startswith("highway_env.")
        and class_path(type(env.action_type)) == _META_ACTIONS
        and not seen.absolute
        and all(sum(ranges[name]) == 0 for name in _ACROSS if name in ranges)
        and not clipped
    )


def _width(env: Any) -> float:
    """From the first lane's middle to the last's, in the observation's units."""
    seen = env.observation_type
    unit = seen.features_range.get("y", (-1, 1))[1] if seen.normalize else 1
    return (env.config["lanes_count"] - 1) * LANE_WIDTH / unit


def _mirror(env: Any) -> FiniteSymmetry:
    """Only the ego car's y is measured from the first lane, and not from the ego car."""
    features, actions = np.array(env.observation_type.features), env.action_type.actions_indexes
    steering = [actions[name] for name in ("LANE_LEFT", "LANE_RIGHT") if name in actions]
    across = {"negate": np.flatnonzero(np.isin(features, _ACROSS)).tolist()}
    about_zero = group(env, (across, {"swap": [steering]} if steering else {})).generators[0]
    offset = np.zeros(env.observation_space.shape)
    offset[0, features == "y"] = _width(env)
    obs = [replace(about_zero.obs[0], offset=offset.ravel())]
    return FiniteSymmetry(env, [about_zero._replace(obs=obs)])


_CLASSES = {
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
} | {
    f"highway_env.envs.highway_env.{name}": straight_road
    for name in ("HighwayEnv", "HighwayEnvFast")
}
