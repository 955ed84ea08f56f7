"""The environment and the symmetry that a config names."""

from typing import Any

import gymnasium
from pydantic import Field

from symtorch.experiment.config import ExperimentConfig
from symtorch.symmetry import Symmetry, known_symmetry, load_symmetry


class TaskConfig(ExperimentConfig):
    """The keys of an experiment that runs on a Gymnasium environment."""

    env: str = "CartPole-v1"
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    symmetry: str | dict[str, Any] = "auto"


def make_env(env_id: str, **kwargs: Any) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with its complaints as `ValueError`s that say what to do."""
    try:
        return gymnasium.make(env_id, **kwargs)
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


def find_symmetry(config: TaskConfig, env: gymnasium.Env[Any, Any]) -> Symmetry:
    """The symmetry that `config.symmetry` names; `auto` may raise `NoKnownSymmetry`."""
    if config.symmetry == "auto":
        return known_symmetry(env)
    return load_symmetry(config.symmetry, env)
