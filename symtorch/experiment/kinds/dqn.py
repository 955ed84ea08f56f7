"""DQN on a Gymnasium task: the default experiment for discrete actions."""

from typing import Any

from pydantic import Field

from symtorch.dqn import DQNSettings
from symtorch.dqn.learner import DQNLearner
from symtorch.experiment.config.entry_points import EntryPoint
from symtorch.experiment.reports.comparison import compare as compare
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.migrations import FORMAT_1_AGENT
from symtorch.experiment.runs.recipe import ReplayConfig, ReplayRecipe
from symtorch.experiment.runs.training import train_run
from symtorch.rl import Learner
from symtorch.rl.networks.choices import require_discrete

FORMAT_1_DEFAULTS = {f"agent.{key}": value for key, value in FORMAT_1_AGENT.items()}


class AgentSettings(DQNSettings):
    network: EntryPoint | None = None


class Config(ReplayConfig):
    """docs/reference/config.md describes each key."""

    agent: AgentSettings = Field(default_factory=AgentSettings)

    @property
    def own_module(self) -> EntryPoint | None:
        return self.agent.network


class DQNRecipe(ReplayRecipe):
    require_actions = staticmethod(require_discrete)

    def choose_method(self) -> str:
        method, config = super().choose_method(), self.config
        chosen_then = (config.format, config.method, method) == (1, "auto", "quotient")
        return "random" if chosen_then else method

    def learner(self, symmetry: Any, method: str) -> Learner:
        network, device = self.module(self.config.agent.network), self.config.torch_device
        return DQNLearner(self.spaces, self.settings, symmetry, method, network, device)


def run(config: Config, folder: RunFolder) -> None:
    train_run(DQNRecipe(config, folder), folder)
