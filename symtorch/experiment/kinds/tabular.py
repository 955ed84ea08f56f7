"""Q-learning or SARSA with symmetric updates, on any task with discrete or gridded observations."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import Env
from pydantic import Field, PositiveInt

from symtorch.experiment.config.task import EvalSettings, symmetry_for
from symtorch.experiment.reports.comparison import compare as compare
from symtorch.experiment.reports.output import say
from symtorch.experiment.runs.folder import RunFolder, atomic_write
from symtorch.experiment.runs.recipe import LearnerConfig, Recipe
from symtorch.experiment.runs.training import train_run
from symtorch.graph import FiniteMDP, mdp_orbits
from symtorch.settings import AnyCase
from symtorch.symmetry import Symmetry
from symtorch.tabular import TabularLearner, TabularSettings
from symtorch.tabular.settings import Method

TABLE_FILE = "q.npy"
# Fewer steps than this are done before a worker process has started.
STEPS_PER_WORKER = 1_000_000
RELABELLERS = ("transition_reward", "transition_terminated")


class TabularEval(EvalSettings):
    measure: Annotated[Literal["return", "success", "optimal_share"], AnyCase] = "return"  # type: ignore[assignment]

    def threshold_for(self, env: Env[Any, Any]) -> float | None:
        whole_share = self.measure == "optimal_share" and self.threshold is None
        return 1.0 if whole_share else super().threshold_for(env)


class Config(LearnerConfig):
    """docs/reference/config.md describes each key."""

    env: str = "symtorch/PaperCartPole-v0"
    method: Annotated[Literal["auto", Method], AnyCase] = "auto"
    steps: PositiveInt = 100_000
    log_every: PositiveInt = 1000
    grid: int | list[int | list[float]] | None = None
    dynamics_only: bool = False
    eval: TabularEval = Field(default_factory=TabularEval)
    agent: TabularSettings = Field(default_factory=TabularSettings)


class TabularRecipe(Recipe):
    def __init__(self, config: Config, symmetry: Any, env: Env[Any, Any]) -> None:
        super().__init__(config, _relabelled(symmetry, env) if config.dynamics_only else symmetry)
        self.given, method = symmetry, None if config.method == "auto" else config.method
        learner = TabularLearner(env, config.agent, self.symmetry, method=method, grid=config.grid)
        self.template, self.method = learner, learner.method
        if config.eval.measure == "optimal_share":
            mdp = FiniteMDP.from_env(env)
            starts = [env.reset(seed=seed)[0] - mdp.observations[0] for seed in range(256)]
            self._states = mdp.reachable(starts)
            q = mdp.optimal_q(config.agent.gamma)[self._states]
            self._worse = np.isfinite(q) & ~np.isclose(q, q.max(1, keepdims=True), 1e-9, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        """An environment need not be picklable, so a worker makes its own."""
        return _rebuilt, (self.config, self.given)

    def agent(self, seed: int, symmetric: bool = True) -> TabularLearner:
        return self.template.restarted(seed, self.config.make_env())

    def workers(self, seeds: int) -> int:
        return min(super().workers(seeds), max(1, seeds * self.config.steps // STEPS_PER_WORKER))

    def score(self, agent: Any) -> float:
        """The share of states whose greedy actions are all optimal, ties included."""
        misses = agent.best_actions()[self._states] & self._worse
        return 1 - float(misses.any(1).mean())

    def finish(self, agent: Any, folder: Path) -> None:
        with atomic_write(folder / TABLE_FILE) as file:
            np.save(file, agent.q)


def run(config: Config, folder: RunFolder) -> None:
    with closing(config.make_env()) as env:
        recipe = TabularRecipe(config, _symmetry(config, env, folder), env)
        states, actions = recipe.template.shape
        train_run(recipe, folder, f", {states:,} states and {actions} actions", verify_first=True)


def _rebuilt(config: Config, symmetry: Any) -> TabularRecipe:
    return TabularRecipe(config, symmetry, config.make_env())


def _symmetry(config: Config, env: Env[Any, Any], folder: RunFolder) -> Any:
    if config.method == "none":
        return None
    if config.symmetry == "orbits":
        found = mdp_orbits(FiniteMDP.from_env(env))
        pairs, orbits = int((found.pair >= 0).sum()), int(found.pair.max()) + 1
        say(f"{pairs:,} pairs, {orbits:,} orbits, a group of order 10^{found.log10_order:.1f}")
        return found.pair.numpy()
    hint = ". symmetry=orbits reads one from the table P" * hasattr(env.unwrapped, "P")
    return symmetry_for(config, config.method, env, folder, hint)


def _relabelled(symmetry: Any, env: Env[Any, Any]) -> Symmetry | None:
    if symmetry is None:
        return None
    if not (isinstance(symmetry, Symmetry) and all(map(env.has_wrapper_attr, RELABELLERS))):
        raise ValueError(
            "dynamics_only=true needs a declared symmetry, and an environment with the methods "
            f"{' and '.join(RELABELLERS)} of batched (obs, action, next_obs)"
        )
    return symmetry.dynamics_only(*map(env.get_wrapper_attr, RELABELLERS))
