"""Gymnasium's MuJoCo tasks, versions 4 and 5, with the models that they ship."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, declared, group
from symtorch.symmetry.catalogue.skeleton import SkeletonMirror, declare
from symtorch.symmetry.finite import FiniteSymmetry

NEGATE_ALL = {"negate": "all"}


def reacher(env: Any) -> FiniteSymmetry:
    """The mirror and the quarter turns, which can be listed, within every turn of the shoulder."""
    mirror, vectors = {"negate": [2, 3, 5, 6, 7, 9]}, [[0, 2], [4, 5], [8, 9]]
    listed = group(env, (mirror, NEGATE_ALL), ({"swap": vectors, "negate": [0, 4, 8]}, {}))
    every_turn = {
        "generators": [{"obs": mirror, "action": NEGATE_ALL}],
        "rotation": {"obs": vectors, "action": []},
        "frame": {"direction": [0, 2], "side": [3]},
    }
    listed.supergroup = declared(env, every_turn)
    return listed


def swimmer(env: Any) -> FiniteSymmetry:
    size = env.observation_space.shape[0]
    forward = (3,) if env._exclude_current_positions_from_observation else (0, 5)
    return group(env, ({"negate": [i for i in range(size) if i not in forward]}, NEGATE_ALL))


def walker(env: Any) -> FiniteSymmetry:
    first = 2 if env._exclude_current_positions_from_observation else 3
    legs = [[i, i + 3] for start in (first, first + 9) for i in range(start, start + 3)]
    return group(env, ({"swap": legs}, {"swap": [[0, 3], [1, 4], [2, 5]]}))


def inverted_pendulum(env: Any) -> FiniteSymmetry:
    return group(env, (NEGATE_ALL, NEGATE_ALL), tolerance=0.01)


def inverted_double_pendulum(env: Any) -> FiniteSymmetry:
    all_but_cosines = [i for i in range(env.observation_space.shape[0]) if i not in (3, 4)]
    return group(env, ({"negate": all_but_cosines}, NEGATE_ALL), tolerance=1e-5)


def ant(env: Any) -> FiniteSymmetry:
    mirror, main_body = SkeletonMirror(env), env.model.body(getattr(env, "_main_body", 1)).id
    if mirror.bodies[main_body] != main_body:
        raise NoKnownSymmetry("Ant has no known symmetry when its main_body is part of one leg")
    if env._contact_force_range[0] != -env._contact_force_range[1]:
        raise NoKnownSymmetry("Ant has no known symmetry when contact_force_range is off centre")
    blocks = [mirror.positions(), mirror.velocities()]
    if bodies := (env.observation_space.shape[0] - sum(map(len, blocks))) // 6:
        blocks.append(mirror.spatial_vectors(bodies))
    return group(env, (declare(*blocks), declare(mirror.actuators)))


def humanoid(env: Any) -> FiniteSymmetry:
    mirror = SkeletonMirror(env)
    # Version 4 has no switches, and it also observes the world's body and the root's forces.
    sizes = getattr(env, "observation_structure", None) or {
        "cinert": 140,
        "cvel": 84,
        "qfrc_actuator": 23,
        "cfrc_ext": 84,
    }
    obs = declare(
        mirror.positions(),
        mirror.velocities(),
        mirror.inertias(sizes["cinert"] // 10),
        mirror.spatial_vectors(sizes["cvel"] // 6),
        mirror.velocities(sizes["qfrc_actuator"]),
        mirror.spatial_vectors(sizes["cfrc_ext"] // 6),
    )
    return group(env, (obs, declare(mirror.actuators)), tolerance=0.03)


def _shipped(model: str, entry: Callable[[Any], FiniteSymmetry]) -> Entry:
    """`entry`, for an environment that runs Gymnasium's own copy of `model`."""

    def checked(env: Any) -> FiniteSymmetry:
        assets = Path(str(sys.modules[_HOME].__file__)).with_name("assets")
        if Path(env.fullpath).resolve() != (assets / f"{model}.xml").resolve():
            raise NoKnownSymmetry(
                f"the catalogue knows {type(env).__name__} with {model}.xml, and the xml_file "
                f"{env.fullpath} may not be symmetric"
            )
        return entry(env)

    return checked


_HOME = "gymnasium.envs.mujoco"
_BOTH_VERSIONS: dict[tuple[str, str], Entry] = {
    ("reacher", "Reacher"): _shipped("reacher", reacher),
    ("swimmer", "Swimmer"): _shipped("swimmer", swimmer),
    ("ant", "Ant"): _shipped("ant", ant),
    ("humanoid", "Humanoid"): _shipped("humanoid", humanoid),
    ("inverted_pendulum", "InvertedPendulum"): _shipped("inverted_pendulum", inverted_pendulum),
    ("inverted_double_pendulum", "InvertedDoublePendulum"): _shipped(
        "inverted_double_pendulum", inverted_double_pendulum
    ),
    ("hopper", "Hopper"): "it has one leg, which bends one way, and it is paid to move forward",
    ("half_cheetah", "HalfCheetah"): "its front and back legs differ in shape and strength",
}
ENTRIES: dict[str, Entry] = {
    f"{_HOME}.{module}_v{version}.{name}Env": entry
    for (module, name), entry in _BOTH_VERSIONS.items()
    for version in (4, 5)
} | {
    f"{_HOME}.walker2d_v5.Walker2dEnv": _shipped("walker2d_v5", walker),
    f"{_HOME}.walker2d_v4.Walker2dEnv": "in version 4 one foot has a friction of 0.9 and the other "
    "of 1.9. Walker2d-v5 is symmetric",
}
