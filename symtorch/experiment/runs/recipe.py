"""What the runner needs to know of a kind of learner."""

from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from gymnasium import Env
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import nn

from symtorch.experiment.runs.entry_points import EntryPoint
from symtorch.experiment.runs.task import TaskConfig
from symtorch.rl import Agent, Learner, LoopSettings, ReplayAgent
from symtorch.rl.methods import Method, choose_method
from symtorch.rl.replay import check_memory
from symtorch.settings import AnyCase
from symtorch.symmetry import Spaces


class LearnerConfig(TaskConfig):
    """The keys of every run that trains a learner; docs/dqn.md describes each."""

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
    """For learners with replay."""

    def __init__(self, config: ReplayConfig, symmetry: Any, env: Env[Any, Any]) -> None:
        super().__init__(config, symmetry)
        self.spaces, self.method = (
            Spaces.of(env),
            choose_method(config.method, symmetry, bool(config.own_module)),
        )
        if (config.format, config.method, self.method) == (1, "auto", "quotient"):
            self.method = "random"  # as it was chosen then
        self.settings: Any = config.agent.for_symmetry(symmetry, self.method)
        check_memory(self.spaces, config.agent.buffer_size, self.workers(len(config.seed_list)))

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
