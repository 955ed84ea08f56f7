"""The environment and the symmetry that a config names."""

import copy
import shlex
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from symtorch.diagnose import DiscoveredSymmetry, discover
from symtorch.diagnose.verification import STEPS
from symtorch.experiment.reports.output import progress_bar, say
from symtorch.experiment.runs.config import ExperimentConfig
from symtorch.experiment.runs.folder import RunFolder, atomic_write
from symtorch.settings import Settings
from symtorch.symmetry import NoKnownSymmetry, Symmetry, known_symmetry, load_symmetry
from symtorch.text import read_yaml

SYMMETRY_WORDS = ("auto", "discover", "orbits")
DISCOVERED_FILE = "symmetry.yaml"


class EvalSettings(Settings):
    every: NonNegativeInt = 1000
    episodes: PositiveInt = 10
    threshold: float | None = None

    def threshold_for(self, env: gymnasium.Env[Any, Any]) -> float | None:
        """The return that counts as solved: the user's, or else the task's."""
        return env.spec.reward_threshold if self.threshold is None and env.spec else self.threshold


class TaskConfig(ExperimentConfig):
    """The keys of an experiment that runs on a Gymnasium environment."""

    env: str = "CartPole-v1"
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    symmetry: str | dict[str, Any] = "auto"
    check: bool = True
    tolerance: NonNegativeFloat | None = None

    @field_validator("symmetry", mode="before")
    @classmethod
    def _inline_the_file(cls, symmetry: Any) -> Any:
        """A run then keeps the symmetry that it trained with, wherever it is resumed or played."""
        if not isinstance(symmetry, str):
            return symmetry
        if symmetry.lower() in SYMMETRY_WORDS:
            return symmetry.lower()
        if not Path(symmetry).is_file():
            raise ValueError(
                f"there is no file {symmetry}, nor is it one of {', '.join(SYMMETRY_WORDS)}. "
                "To train without a symmetry, use method=none"
            )
        if not isinstance(declared := read_yaml(symmetry), dict):
            raise ValueError(f"{symmetry} must hold `key: value` lines, such as `generators:`")
        return declared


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


def find_symmetry(config: TaskConfig, env: gymnasium.Env[Any, Any], folder: RunFolder) -> Symmetry:
    """The symmetry that `config.symmetry` names; `auto` may raise `NoKnownSymmetry`.

    `discover` steps `env`, with a fixed seed, so a resumed run finds the same group again. It is
    written to the folder.
    """
    if config.symmetry == "discover":
        with progress_bar("discovering", STEPS) as show:
            found = discover(env, progress=show)
        with atomic_write(folder.path / DISCOVERED_FILE) as file:
            file.write(found.to_yaml().encode())
        say(f"Discovered a group of order {found.order} in {found.steps:,} steps")
        return found
    if config.symmetry == "orbits":
        raise ValueError("symmetry=orbits gives orbits of table entries, for experiment=tabular")
    return known_symmetry(env) if config.symmetry == "auto" else load_symmetry(config.symmetry, env)


def symmetry_for(
    config: TaskConfig, method: str, env: gymnasium.Env[Any, Any], folder: RunFolder, hint: str = ""
) -> Symmetry | None:
    """As `find_symmetry`; where there is none, only a method that the user named is an error."""
    try:
        symmetry = copy.copy(find_symmetry(config, env, folder))
    except NoKnownSymmetry as error:
        if method not in ("auto", "none"):
            raise NoKnownSymmetry(
                f"method={method} needs a symmetry: give symmetry=FILE, or use method=none. "
                f"{error}{hint}"
            ) from None
        if method == "auto":
            say(f"Training without a symmetry. {error}{hint}")
        return None
    if config.tolerance is not None:
        symmetry.tolerance = config.tolerance
    return symmetry


def announce(config: TaskConfig, folder: RunFolder, details: str) -> None:
    say(f"{config.env}: {details}")
    say(f"Watch with: tensorboard --logdir {shlex.quote(str(folder.path))}")


def discovery_steps(symmetry: Symmetry | None) -> int:
    """The environment steps that finding this symmetry took, which a run's summary reports."""
    return symmetry.steps if isinstance(symmetry, DiscoveredSymmetry) else 0
