"""The environment and the symmetry that a config names."""

from importlib import import_module
from typing import Any

import gymnasium
from pydantic import Field

from symtorch.diagnose import DiscoveredSymmetry, discover
from symtorch.diagnose.verification import STEPS
from symtorch.experiment.config import ExperimentConfig
from symtorch.experiment.report import progress_bar, say
from symtorch.symmetry import Symmetry, known_symmetry, load_symmetry


class TaskConfig(ExperimentConfig):
    """The keys of an experiment that runs on a Gymnasium environment."""

    env: str = "CartPole-v1"
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    symmetry: str | dict[str, Any] = "auto"


def make_env(env_id: str, **kwargs: Any) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with its complaints as `ValueError`s that say what to do."""
    try:
        _register_family(env_id)
        return _without_text(gymnasium.make(env_id, **kwargs))
    except (gymnasium.error.DependencyNotInstalled, ModuleNotFoundError) as error:
        raise ValueError(f"{env_id} needs a module that is not installed: {error}") from None
    except gymnasium.error.Error as error:
        raise ValueError(
            f"cannot make {env_id!r}: {error} For an environment of your own, write `module:Id`."
        ) from None
    except TypeError as error:
        if not kwargs:
            raise
        raise ValueError(f"env_kwargs do not fit {env_id}: {error}") from None


def _register_family(env_id: str) -> None:
    """MinAtar and MiniGrid do not register their ids until they are asked to."""
    if env_id in gymnasium.registry:
        return
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        import_module("minigrid")
    elif env_id.startswith("MinAtar/") and "MinAtar/Breakout-v1" not in gymnasium.registry:
        import_module("minatar.gym").register_envs()


def _without_text(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """Drop a MiniGrid mission that never changes, and turn one that does into word numbers."""
    space = env.observation_space
    mission: Any = space.get("mission") if isinstance(space, gymnasium.spaces.Dict) else None
    if not hasattr(mission, "ordered_placeholders"):
        return env
    if mission.ordered_placeholders is None and "BabyAI" not in type(mission).__name__:
        return gymnasium.wrappers.FilterObservation(env, ["direction", "image"])
    return import_module("minigrid.wrappers").DictObservationSpaceWrapper(env)


def find_symmetry(config: TaskConfig, env: gymnasium.Env[Any, Any]) -> Symmetry:
    """The symmetry that `config.symmetry` names; `auto` may raise `NoKnownSymmetry`.

    `discover` steps `env`, with a fixed seed, so a resumed run finds the same group again.
    """
    if config.symmetry == "discover":
        with progress_bar("discovering", STEPS) as show:
            found = discover(env, progress=show)
        say(f"Discovered a group of order {found.order} in {found.steps:,} steps")
        return found
    if config.symmetry == "auto":
        return known_symmetry(env)
    return load_symmetry(config.symmetry, env)


def discovery_steps(symmetry: Symmetry | None) -> int:
    """The environment steps that finding this symmetry took, which a run's summary reports."""
    return symmetry.steps if isinstance(symmetry, DiscoveredSymmetry) else 0
