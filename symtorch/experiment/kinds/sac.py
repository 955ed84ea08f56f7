"""SAC on a Gymnasium task: the default experiment for continuous actions."""

from typing import Any

from pydantic import Field

from symtorch.experiment.config.entry_points import EntryPoint
from symtorch.experiment.reports.comparison import compare as compare
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.recipe import ReplayConfig, ReplayRecipe
from symtorch.experiment.runs.training import train_run
from symtorch.rl import Learner
from symtorch.sac import SACSettings
from symtorch.sac.actions import require_continuous
from symtorch.sac.agent import sac_method
from symtorch.sac.learner import SACLearner


class AgentSettings(SACSettings):
    network: EntryPoint | None = None
    critic: EntryPoint | None = None


class Config(ReplayConfig):
    """docs/reference/config.md describes each key."""

    agent: AgentSettings = Field(default_factory=AgentSettings)

    @property
    def own_module(self) -> EntryPoint | None:
        return self.agent.network


class SACRecipe(ReplayRecipe):
    require_actions = staticmethod(require_continuous)

    def choose_method(self) -> str:
        return sac_method(self.config.method, self.symmetry, bool(self.config.own_module))

    def learner(self, symmetry: Any, method: str) -> Learner:
        own = self.module(self.config.agent.network), self.module(self.config.agent.critic)
        return SACLearner(
            self.spaces, self.settings, symmetry, method, *own, self.config.torch_device
        )


def run(config: Config, folder: RunFolder) -> None:
    train_run(SACRecipe(config, folder), folder)
