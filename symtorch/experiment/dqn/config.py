"""The keys of a DQN run."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from symtorch.dqn.settings import DQNSettings, Method
from symtorch.experiment.task import TaskConfig
from symtorch.settings import AnyCase, Settings


class EvalSettings(Settings):
    every: NonNegativeInt = 1000
    episodes: PositiveInt = 10
    threshold: float | None = None


class DQNConfig(TaskConfig):
    """docs/dqn.md describes each key."""

    method: Annotated[Literal["auto", Method], AnyCase] = "auto"
    steps: PositiveInt = 50_000
    num_envs: Annotated[int, Field(ge=1, le=4096)] = 1
    check: bool = True
    tolerance: NonNegativeFloat | None = None
    log_every: PositiveInt = 250
    checkpoint_seconds: NonNegativeFloat = 60.0
    eval: EvalSettings = Field(default_factory=EvalSettings)
    agent: DQNSettings = Field(default_factory=DQNSettings)
