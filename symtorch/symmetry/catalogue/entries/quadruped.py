"""The package's own walking task, whose mirror is read from the robot's model."""

from typing import Any

import numpy as np

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, declared

POSE_SLACK = 0.01


def quadruped(env: Any) -> Symmetry:
    """Left and right alone: commands need not be alike forwards and backwards."""
    from symtorch.robot import describe, find_mirrors  # MuJoCo is optional.

    mirrors = [each for each in find_mirrors(env.model) if abs(each.normal[1]) > 0.999][:1]
    if not mirrors:
        raise NoKnownSymmetry("this robot has no left-right mirror: `symtorch robot FILE` says why")
    home = np.r_[env.model.qpos0[:7], env.home]
    image, _ = mirrors[0].state(home, np.zeros(env.model.nv))
    if np.abs(image - home)[7:].max() > POSE_SLACK:
        raise NoKnownSymmetry("this robot's home pose is not its own mirror image")
    return declared(env, describe(mirrors))


ENTRIES: dict[str, Entry] = {"symtorch.envs.quadruped.task.Quadruped": quadruped}
