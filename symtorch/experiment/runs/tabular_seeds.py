"""The keys of a tabular run, and the training of its seeds."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import Env
from pydantic import Field, PositiveInt

from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.folder import RunFolder, atomic_write, write_json
from symtorch.experiment.runs.task import EvalSettings, TaskConfig, make_env
from symtorch.graph import FiniteMDP
from symtorch.settings import AnyCase
from symtorch.symmetry import Symmetry
from symtorch.tabular import TabularLearner, TabularSettings
from symtorch.tabular.settings import Method

RESULT_FILE, TABLE_FILE = "result.json", "q.npy"
LOG_EVERY = 1000  # where no evaluation sets the pace
EVAL_SEED_OFFSET = 2**32
RELABELLERS = ("transition_reward", "transition_terminated")


class TabularEval(EvalSettings):
    measure: Annotated[Literal["return", "optimal_share"], AnyCase] = "return"

    def threshold_for(self, env: Env[Any, Any]) -> float | None:
        whole_share = self.measure == "optimal_share" and self.threshold is None
        return 1.0 if whole_share else super().threshold_for(env)


class TabularConfig(TaskConfig):
    """docs/tabular.md describes each key."""

    env: str = "symtorch/PaperCartPole-v0"
    method: Annotated[Literal["auto", Method], AnyCase] = "auto"
    steps: PositiveInt = 100_000
    grid: int | list[int | list[float]] | None = None
    dynamics_only: bool = False
    eval: TabularEval = Field(default_factory=TabularEval)
    agent: TabularSettings = Field(default_factory=TabularSettings)


def build_learner(config: TabularConfig, env: Env[Any, Any], symmetry: Any) -> TabularLearner:
    if config.dynamics_only and symmetry is not None:
        if not (isinstance(symmetry, Symmetry) and all(map(env.has_wrapper_attr, RELABELLERS))):
            raise ValueError(
                "dynamics_only=true needs a declared symmetry, and an environment with the methods "
                f"{' and '.join(RELABELLERS)} of batched (obs, action, next_obs)"
            )
        symmetry = symmetry.dynamics_only(*map(env.get_wrapper_attr, RELABELLERS))
    method = None if config.method == "auto" else config.method
    return TabularLearner(env, config.agent, symmetry, method=method, grid=config.grid)


def train_seeds(
    config: TabularConfig,
    symmetry: Any,
    folder: RunFolder,
    seeds: list[int],
    show: Callable[[float], None],
) -> None:
    """Write each seed's TensorBoard log, table and result."""
    env, eval_env = (make_env(config.env, **config.env_kwargs) for _ in range(2))
    with closing(env), closing(eval_env):
        template, judge = build_learner(config, env, symmetry), _Judge(config, eval_env)
        for done, seed in enumerate(seeds):
            learner, path = template.restarted(seed), folder.seed(seed)
            result = _train(config, learner, judge, path, show, done * config.steps)
            with atomic_write(path / TABLE_FILE) as file:
                np.save(file, learner.q)
            write_json(path / RESULT_FILE, result)


class _Judge:
    """Scores the greedy policy by its return, or by the share of states in which it is optimal."""

    def __init__(self, config: TabularConfig, env: Env[Any, Any]) -> None:
        self.settings, self.env = config.eval, env
        self.threshold = config.eval.threshold_for(env)
        if config.eval.measure == "optimal_share":
            mdp = FiniteMDP.from_env(env)
            starts = [env.reset(seed=seed)[0] - mdp.observations[0] for seed in range(256)]
            self._states = mdp.reachable(starts)
            q = mdp.optimal_q(config.agent.gamma)[self._states]
            self._worse = np.isfinite(q) & ~np.isclose(q, q.max(1, keepdims=True), 1e-9, 0)

    def __call__(self, learner: TabularLearner) -> float:
        return (
            self.mean_return(learner) if self.settings.measure == "return" else self._share(learner)
        )

    def mean_return(self, learner: TabularLearner) -> float:
        return learner.evaluate(self.env, self.settings.episodes, learner.seed + EVAL_SEED_OFFSET)

    def _share(self, learner: TabularLearner) -> float:
        """A tie between a best action and a worse one counts as a miss."""
        misses = learner.best_actions()[self._states] & self._worse
        return 1 - float(misses.any(1).mean())


def _train(
    config: TabularConfig,
    learner: TabularLearner,
    judge: _Judge,
    path: Path,
    show: Callable[[float], None],
    steps_before: int,
) -> dict[str, Any]:
    every, measure = config.eval.every, config.eval.measure
    evaluations, returns, seconds = [], list[float](), 0.0
    with Board(path) as board:
        board.log_config(config, [f"eval/{measure}"])
        while learner.steps < config.steps:
            began = time.perf_counter()
            episodes = learner.train(min(every or LOG_EVERY, config.steps - learner.steps))
            seconds += time.perf_counter() - began
            scalars = {"train/epsilon": learner.epsilon}
            if episodes:
                returns = [each.reward for each in episodes]
                scalars["train/return"] = fmean(returns)
            if every:
                scalars[f"eval/{measure}"] = score = judge(learner)
                evaluations.append((learner.steps, score))
            board.log(learner.steps, scalars)
            show(steps_before + learner.steps)
    in_training = fmean(returns) if returns else None
    goal = np.inf if judge.threshold is None else judge.threshold
    return {
        "seed": learner.seed,
        "env_steps": learner.steps,
        "updates": learner.steps,
        "steps_to_solve": next((step for step, score in evaluations if score >= goal), None),
        "final_return": judge.mean_return(learner) if every else in_training,
        "train_seconds": round(seconds, 3),
        "measure": measure,
        "evaluations": evaluations,
    }
