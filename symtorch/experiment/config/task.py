"""The environment and the symmetry that a config names."""

import copy
import io
from contextlib import redirect_stderr
from importlib import import_module
from typing import Annotated, Any, Literal

import gymnasium
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from symtorch.diagnose import discover
from symtorch.diagnose.verification import STEPS
from symtorch.environments import check_interface
from symtorch.experiment.config.entry_points import EntryPoint
from symtorch.experiment.config.loading import ExperimentConfig, is_file
from symtorch.experiment.reports.output import progress_bar, say
from symtorch.experiment.runs.folder import DISCOVERED_FILE, RunFolder, atomic_write
from symtorch.settings import AnyCase, Settings
from symtorch.symmetry import NoKnownSymmetry, Symmetry, known_symmetry, load_symmetry
from symtorch.symmetry.declaration import naming
from symtorch.text import read_yaml

SOLVED_SHARE = 0.9
SYMMETRY_WORDS = ("auto", "discover", "orbits")
Wrappers = Annotated[list[EntryPoint], Field(max_length=64)]


class EvalSettings(Settings):
    every: NonNegativeInt = 1000
    episodes: PositiveInt = 10
    measure: Annotated[Literal["return", "success"], AnyCase] = "return"
    threshold: float | None = None
    max_steps: PositiveInt | None = None
    env: str | None = None
    env_kwargs: dict[str, Any] | None = None
    wrappers: Wrappers | None = None

    def threshold_for(self, env: gymnasium.Env[Any, Any]) -> float | None:
        """The score that counts as solved: the user's, or else the task's."""
        if self.measure == "success":
            if self.threshold is not None and not 0 <= self.threshold <= 1:
                raise ValueError(f"a success rate lies from 0 to 1, and {self.threshold} does not")
            return SOLVED_SHARE if self.threshold is None else self.threshold
        return env.spec.reward_threshold if self.threshold is None and env.spec else self.threshold


class TaskConfig(ExperimentConfig):
    """The keys of an experiment that runs on a Gymnasium environment."""

    env: str = "CartPole-v1"
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    wrappers: Wrappers = Field(default_factory=list)
    symmetry: str | dict[str, Any] = "auto"
    check: bool = True
    tolerance: NonNegativeFloat | None = None
    eval: EvalSettings = Field(default_factory=EvalSettings)

    def make_env(self, evaluation: bool = False, **kwargs: Any) -> gymnasium.Env[Any, Any]:
        """The environment to train on; for `evaluation`, with the keys under `eval` put first."""
        own = self.eval if evaluation else EvalSettings()
        shared = self.env_kwargs if own.env in (None, self.env) else {}
        env = make_env(own.env or self.env, **shared | (own.env_kwargs or {}) | kwargs)
        for wrapper in self.wrappers if own.wrappers is None else own.wrappers:
            env = wrapper.build(gymnasium.Wrapper, env)
        return env

    @field_validator("symmetry", mode="before")
    @classmethod
    def _inline_the_file(cls, symmetry: Any) -> Any:
        """A run then keeps the symmetry that it trained with, wherever it is resumed or played."""
        if isinstance(symmetry, Symmetry):
            raise ValueError(
                "a run stores its symmetry, so give the file or the dict that declares it. "
                "symtorch.DQN and symtorch.SAC take the object"
            )
        if not isinstance(symmetry, str):
            return symmetry
        if symmetry.lower() in SYMMETRY_WORDS:
            return symmetry.lower()
        if not is_file(symmetry):
            raise ValueError(
                f"there is no file {symmetry:.200}, nor is it one of {', '.join(SYMMETRY_WORDS)}. "
                "To train without a symmetry, use method=none"
            )
        if not isinstance(declared := read_yaml(symmetry), dict):
            raise ValueError(f"{symmetry} must hold `key: value` lines, such as `generators:`")
        return declared


def make_env(env_id: str, **kwargs: Any) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with its complaints as `ValueError`s that say what to do."""
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            _import_own(module)
        _register_family(env_id)
        check_interface(env := gymnasium.make(env_id, **kwargs))
        return _without_text(env)
    except (gymnasium.error.DependencyNotInstalled, ModuleNotFoundError) as error:
        raise ValueError(f"{env_id} needs a module that is not installed: {error}") from None
    except gymnasium.error.Error as error:
        advice = (
            f"{module} must call gymnasium.register({name!r}, YourClass) when it is imported."
            if module
            else "For an environment of your own, write `module:Id`, where module.py calls "
            "gymnasium.register(Id, YourClass)."
        )
        raise ValueError(f"cannot make {env_id!r}: {error} {advice}") from None
    except TypeError as error:
        if not kwargs:
            raise
        raise ValueError(f"env_kwargs do not fit {env_id}: {error.__cause__ or error}") from None


def _import_own(module: str) -> None:
    """Tells a module that is not there from one that lacks an import of its own."""
    try:
        import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ValueError(
            f"there is no module {module!r} in the working directory or installed: name it as for "
            "`import`, so that envs/boat.py gives envs.boat:Boat-v0"
        ) from None


def _register_family(env_id: str) -> None:
    """These families do not register their ids until they are asked to."""
    if env_id in gymnasium.registry:
        return
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        import_module("minigrid")
    elif env_id.startswith("ALE/") or "NoFrameskip-v" in env_id:
        import_module("ale_py")
    elif env_id.startswith(("highway-", "merge-", "roundabout-", "intersection-")):
        import_module("highway_env")
    elif env_id.startswith(("Fetch", "PointMaze_", "AntMaze_", "Hand", "Adroit", "FrankaKitchen")):
        with redirect_stderr(io.StringIO()):  # It announces a change to the Adroit tasks.
            import_module("gymnasium_robotics")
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

    What `discover` finds is written to the folder, and a resumed run reads it from there.
    """
    if config.symmetry == "discover":
        if not (path := folder.path / DISCOVERED_FILE).is_file():
            _discover(env, folder)
        return load_symmetry(path, env)
    if config.symmetry == "orbits":
        raise ValueError("symmetry=orbits gives orbits of table entries, for experiment=tabular")
    if config.symmetry == "auto":
        return known_symmetry(env)
    with naming(f"the symmetry for env={config.env}"):
        return load_symmetry(config.symmetry, env)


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
        symmetry.supergroup = copy.copy(symmetry.supergroup)
        symmetry.tolerance = symmetry.widest.tolerance = config.tolerance
    return symmetry


def _discover(env: gymnasium.Env[Any, Any], folder: RunFolder) -> None:
    with progress_bar("discovering", STEPS) as show:
        found = discover(env, progress=show)
    folder.note(discovery_steps=found.steps)
    with atomic_write(folder.path / DISCOVERED_FILE) as file:
        file.write(found.to_yaml().encode())
    say(f"Discovered {found.size_in_words} in {found.steps:,} steps")
    for caveat in found.caveats:
        say(caveat)
