"""What the runner needs to know of a kind of learner."""

from abc import ABC, abstractmethod
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from gymnasium import Space
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import nn

from symtorch.experiment.config.entry_points import EntryPoint
from symtorch.experiment.config.task import TaskConfig, symmetry_for
from symtorch.experiment.runs.folder import RunFolder
from symtorch.rl import Agent, Learner, LoopSettings, ReplayAgent
from symtorch.rl.methods import Method, choose_method
from symtorch.rl.replay.buffer import check_memory
from symtorch.settings import AnyCase
from symtorch.symmetry import Spaces


class LearnerConfig(TaskConfig):
    """The keys of every run that trains a learner; docs/reference/config.md describes each."""

    steps: PositiveInt = 50_000
    log_every: PositiveInt = 250
    checkpoint_seconds: NonNegativeFloat = 60.0

    @property
    def own_module(self) -> EntryPoint | None:
        """The user's class that the saved policy's weights belong to, if there is one."""
        return None


class Recipe(ABC):
    """Makes a run's agents. It is pickled for each worker."""

    method: str

    def __init__(self, config: Any, symmetry: Any) -> None:
        self.config, self.symmetry = config, symmetry

    @abstractmethod
    def agent(self, seed: int, symmetric: bool = True) -> Agent:
        """An untrained agent, which ignores the symmetry unless `symmetric`."""

    def workers(self, seeds: int) -> int:
        """How many processes should share so many seeds."""
        return min(seeds, self.config.cores)

    def score(self, agent: Agent) -> float:
        """An evaluation, for an `eval.measure` that is this kind's own."""
        raise NotImplementedError

    def finish(self, agent: Agent, folder: Path) -> None:  # noqa: B027
        """Write further results into a seed's folder."""


class ReplayConfig(LearnerConfig):
    method: Annotated[Literal["auto", Method], AnyCase] = "auto"
    num_envs: Annotated[int, Field(ge=1, le=4096)] = 1
    agent: LoopSettings = Field(default_factory=LoopSettings)


class ReplayRecipe(Recipe):
    """For learners with replay. This is where a config's `symmetry` and `method` are settled."""

    def __init__(self, config: ReplayConfig, folder: RunFolder) -> None:
        with closing(config.make_env()) as env:
            self.spaces = Spaces.of(env)
            self.require_actions(env.action_space)
            super().__init__(config, symmetry_for(config, config.method, env, folder))
        self.method = self.choose_method()
        if self.method == "quotient":
            self.symmetry = self.symmetry.widest
        self.settings: Any = config.agent.for_symmetry(self.symmetry, self.method)
        check_memory(self.spaces, config.agent.buffer_size, self.workers(len(config.seed_list)))

    @staticmethod
    def require_actions(space: Space[Any]) -> None:
        """Refuse actions that this learner cannot take."""

    def choose_method(self) -> str:
        return choose_method(self.config.method, self.symmetry, bool(self.config.own_module))

    def workers(self, seeds: int) -> int:
        return super().workers(seeds) if self.config.torch_device.type == "cpu" else 1

    @abstractmethod
    def learner(self, symmetry: Any, method: str) -> Learner:
        """An untrained learner."""

    def agent(self, seed: int, symmetric: bool = True) -> Agent:
        symmetry, method = (self.symmetry, self.method) if symmetric else (None, "none")
        envs = [self.config.make_env() for _ in range(self.config.num_envs)]
        build, device = partial(self.learner, symmetry, method), self.config.torch_device
        return ReplayAgent(envs, build, self.settings, symmetry, method, seed, device)

    def module(self, named: EntryPoint | None) -> Any:
        """What builds a user's network, if one is named."""
        return named and partial(build_module, named, self.spaces, self.symmetry)


def build_module(named: EntryPoint, spaces: Spaces, symmetry: Any, base: type = nn.Module) -> Any:
    """A user's network or learner, given whichever of these its constructor names."""
    return named.build(base, **spaces._asdict(), symmetry=symmetry)
