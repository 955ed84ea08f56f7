"""Known symmetries of standard environments."""

from typing import Any

import gymnasium
from gymnasium import wrappers

from symtorch.symmetry import maps
from symtorch.symmetry.declaration import load_finite_symmetry
from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.spaces import Spaces, SymmetryError


class NoKnownSymmetry(SymmetryError):
    """The catalogue has no symmetry for an environment as it was built."""


def _mirror(obs: dict[str, Any], action: dict[str, Any]) -> dict[str, Any]:
    return {"generators": [{"obs": obs, "action": action}]}


_ENTRIES = {
    "CartPoleEnv": _mirror({"negate": "all"}, {"swap": [[0, 1]]}),
    "AcrobotEnv": _mirror({"negate": [1, 3, 4, 5]}, {"swap": [[0, 2]]}),
    "PendulumEnv": _mirror({"negate": [1, 2]}, {"negate": [0]}),
    "LunarLander": _mirror({"swap": [[6, 7]], "negate": [0, 2, 4, 5]}, {"swap": [[1, 3]]}),
    "GridGoal": {
        "generators": [
            {"obs": {"flip": -1}, "action": {"swap": [[1, 3]]}},
            {"obs": {"rot90": [-2, -1]}, "action": {"cycle": [[0, 3, 2, 1]]}},
        ]
    },
}
_HARMLESS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)


def known_symmetry(env: Any) -> FiniteSymmetry:
    """The catalogue's symmetry of `env`, carried through its wrappers."""
    if isinstance(env, gymnasium.vector.SyncVectorEnv):
        return known_symmetry(env.envs[0])
    if not isinstance(env, gymnasium.Wrapper):
        if (name := type(env).__name__) not in _ENTRIES or getattr(env, "enable_wind", False):
            raise NoKnownSymmetry(f"the catalogue has no symmetry for {name}")
        return load_finite_symmetry(_ENTRIES[name], Spaces.of(env))
    inner = known_symmetry(env.env)
    if type(env) in _HARMLESS:
        return inner
    if type(env) is wrappers.FlattenObservation:
        return inner.carried_to(env, lambda g: JointMap([maps.concatenate(g.obs)], g.action))
    if type(env) is wrappers.FrameStackObservation:
        frames = env.stack_size
        return inner.carried_to(
            env, lambda g: JointMap([maps.tile(each, frames) for each in g.obs], g.action)
        )
    raise NoKnownSymmetry(f"the wrapper {type(env).__name__} may break the symmetry")
