"""A user's own `Learner`, with replay, symmetric minibatches, TensorBoard and resuming."""

from typing import Annotated, Any, Literal

from symtorch.experiment.config.entry_points import EntryPoint
from symtorch.experiment.reports.comparison import compare as compare
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.recipe import ReplayConfig, ReplayRecipe, build_module
from symtorch.experiment.runs.training import train_run
from symtorch.rl import Learner
from symtorch.settings import AnyCase


class Config(ReplayConfig):
    """docs/learners.md describes each key."""

    learner: EntryPoint
    method: Annotated[Literal["auto", "none", "random", "orbit"], AnyCase] = "auto"

    @property
    def own_module(self) -> EntryPoint:
        return self.learner


class LearnerRecipe(ReplayRecipe):
    def choose_method(self) -> str:
        method = super().choose_method()
        return "random" if self.config.method == "auto" and method != "none" else method

    def learner(self, symmetry: Any, method: str) -> Learner:
        built = build_module(self.config.learner, self.spaces, self.symmetry, Learner)
        return built.to(self.config.torch_device)


def run(config: Config, folder: RunFolder) -> None:
    train_run(LearnerRecipe(config, folder), folder)
