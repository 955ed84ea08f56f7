"""The keys of a DQN run."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from symtorch.dqn.settings import DQNSettings, Method
from symtorch.experiment.runs.task import EvalSettings, TaskConfig
from symtorch.settings import AnyCase


class DQNConfig(TaskConfig):
    """docs/dqn.md describes each key."""

    method: Annotated[Literal["auto", Method], AnyCase] = "auto"
    steps: PositiveInt = 50_000
    num_envs: Annotated[int, Field(ge=1, le=4096)] = 1
    log_every: PositiveInt = 250
    checkpoint_seconds: NonNegativeFloat = 60.0
    eval: EvalSettings = Field(default_factory=EvalSettings)
    agent: DQNSettings = Field(default_factory=DQNSettings)
