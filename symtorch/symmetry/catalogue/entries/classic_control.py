"""Gymnasium's classic control tasks."""

from typing import Any

from symtorch.symmetry.catalogue.entry import Entry, group
from symtorch.symmetry.finite import FiniteSymmetry


def cart_pole(env: Any) -> FiniteSymmetry:
    return group(env, ({"negate": "all"}, {"swap": [[0, 1]]}))


def acrobot(env: Any) -> FiniteSymmetry:
    return group(env, ({"negate": [1, 3, 4, 5]}, {"swap": [[0, 2]]}))


def pendulum(env: Any) -> FiniteSymmetry:
    return group(env, ({"negate": [1, 2]}, {"negate": [0]}))


_HOME = "gymnasium.envs.classic_control"
_VALLEY = "the goal is on one hill, and a wall is on the other"
ENTRIES: dict[str, Entry] = {
    f"{_HOME}.cartpole.CartPoleEnv": cart_pole,
    f"{_HOME}.cartpole.CartPoleVectorEnv": cart_pole,
    f"{_HOME}.acrobot.AcrobotEnv": acrobot,
    f"{_HOME}.pendulum.PendulumEnv": pendulum,
    f"{_HOME}.mountain_car.MountainCarEnv": _VALLEY,
    f"{_HOME}.continuous_mountain_car.Continuous_MountainCarEnv": _VALLEY,
}
