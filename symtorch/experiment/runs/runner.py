"""Training one seed into its folder: the one runner of every learner."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from math import inf
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Any

from numba.core.event import install_timer

from symtorch.experiment.policies.files import policy_from, policy_of_run
from symtorch.experiment.reports.output import say
from symtorch.experiment.runs import checking, storage
from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.confirmation import fresh_episodes
from symtorch.experiment.runs.folder import RESULT_FILE, write_json
from symtorch.experiment.runs.history import History, mean_score, when_solved
from symtorch.experiment.runs.migrations import upgrade_checkpoint
from symtorch.experiment.runs.recipe import Recipe
from symtorch.rl import Agent, ReplayAgent
from symtorch.rl.collecting.episode import Episode
from symtorch.rl.collecting.evaluation import (
    Evaluator,
    evaluate,
    fresh_seeds,
    returns_of,
    successes_of,
)
from symtorch.rl.replay_agent import Diverged
from symtorch.symmetry import SymmetryError

# Saving takes at most about this share of the time, however large replay has grown.
SAVING_SHARE = 0.05
POINTS_OF_THE_TRAINING_CURVE = 200
# The measures that come from playing episodes; any other is a recipe's own `score`.
PLAYED: dict[str, Any] = {"return": returns_of, "success": successes_of}


class Runner:
    """Steps an agent, and logs, evaluates, checks and checkpoints it."""

    agent: Agent
    history: History

    def __init__(self, recipe: Recipe, seed: int, path: Path, threshold: float | None) -> None:
        self.recipe, self.config, self.path, self.threshold = recipe, recipe.config, path, threshold
        self.measure = self.config.eval.measure
        self.seed, self.tag = seed, f"eval/{self.measure}"
        self._restore()
        self.evaluator = Evaluator(partial(self.config.make_env, evaluation=True))
        self.board = Board(path, self.agent.steps, self.history.scalars)
        self.board.log_config(self.config, [self.tag, "train/return"])
        self._saved_at, self._saving_took = time.monotonic(), 0.0
        self._warned = False

    def close(self) -> None:
        with ExitStack() as parts:
            for part in (self.agent, self.evaluator, self.board):
                parts.enter_context(closing(part))

    def train(self, stop: Event, show: Callable[[int], None]) -> None:
        """Go on to `config.steps` and write the result; or, if stopped, a checkpoint."""
        try:
            self._check()
            while self.agent.steps < self.config.steps and not stop.is_set():
                self._save_if_due()
                with install_timer("numba:compile", self._leave_out):
                    self._advance()
                show(self.agent.steps)
            if self.agent.steps >= self.config.steps:
                self._check(last=True)
                self._evaluate()
        except Diverged:
            raise  # The last checkpoint is the better one.
        except Exception:
            if self.agent.steps:
                self._save()
                say(f"{self.path.name}: a checkpoint was saved at step {self.agent.steps:,}")
            raise
        self._save()
        if self.agent.steps >= self.config.steps:
            self.recipe.finish(self.agent, self.path)
            write_json(self.path / RESULT_FILE, self._result())

    def _advance(self) -> None:
        """Train up to the next step at which something is logged, and log it."""
        config, agent, before = self.config, self.agent, self.agent.steps
        intervals = [every for every in (config.log_every, config.eval.every) if every]
        start = time.perf_counter()
        episodes = agent.run(min(config.steps - before, *(n - before % n for n in intervals)))
        scalars = {"train/steps_per_second": (agent.steps - before) / (time.perf_counter() - start)}
        if returns := [each.reward for each in episodes]:
            self.history.add_returns(returns)
            scalars |= _means("train", episodes)
        self._log(scalars | agent.scalars())
        if agent.steps < config.steps:
            self._check()
        self.history.train_seconds += time.perf_counter() - start
        if config.eval.every and agent.steps % config.eval.every == 0:
            self._evaluate()

    def _leave_out(self, seconds: float) -> None:
        """The first run after an install compiles, which would make its method look slow."""
        self.history.train_seconds = max(0.0, self.history.train_seconds - seconds)

    def _log(self, scalars: dict[str, float]) -> None:
        self.history.scalars.append((self.agent.steps, scalars))
        self.board.log(self.agent.steps, scalars)

    def _evaluate(self) -> None:
        history, steps = self.history, self.agent.steps
        if not self.config.eval.every or history.has(steps, self.tag):
            return
        scalars = (
            _means("eval", self._play())
            if self.measure in PLAYED
            else {self.tag: self.recipe.score(self.agent)}
        )
        if self.tag not in scalars:
            raise ValueError(
                f"eval.measure=success needs `is_success` or `success` in the info of an episode's "
                f"last step, and {self.config.env} gives neither: use eval.measure=return"
            )
        self._log(scalars)
        score = scalars[self.tag]
        # Of equal scores the later is kept: it has learned from more.
        if score >= history.best_score:
            history.best_score, history.best_policy = score, policy_of_run(self.recipe, self.agent)

    def _play(self) -> list[Episode]:
        settings = self.config.eval
        seeds = fresh_seeds(settings.episodes, self.seed, self.agent.steps)
        episodes = evaluate(self.agent, self.evaluator, seeds, settings.max_steps)
        if self.evaluator.cut and settings.max_steps is None and not self._warned:
            self._warned = True
            say(
                f"{self.path.name}: the task states no time limit, so an evaluation was cut at "
                f"{max(each.length for each in episodes):,} steps. eval.max_steps sets another."
            )
        return episodes

    def _check(self, last: bool = False) -> None:
        agent, config = self.agent, self.config
        if not (isinstance(agent, ReplayAgent) and agent.method != "none" and config.check):
            return
        # One seed answers for a declared symmetry, which keeps false alarms down.
        discovered = config.symmetry == "discover"
        if not (discovered or self.seed == config.seed_list[0]):
            return
        report = checking.check_if_due(self.recipe.symmetry, agent.replay, self.history, last)
        if report is not None:
            self._log(checking.scalars_of(report))
        if report is None or report.verdict != "fails":
            return
        if not discovered:
            raise SymmetryError(
                f"the symmetry fails on this run's transitions, so training stopped at step "
                f"{agent.steps:,} with a checkpoint.\n{report}\n"
                "Correct the symmetry; or, if it is nearly exact, resume with tolerance=NUMBER."
            )
        if not last:
            say(f"{self.path.name}: the discovered symmetry fails, and is dropped: {report.cause}")
            plain: Any = self.recipe.agent(self.seed, symmetric=False)
            plain.take_over(agent)
            agent.close()
            self.agent, self.history.dropped_at = plain, agent.steps

    def _save_if_due(self) -> None:
        pause = self.config.checkpoint_seconds
        if pause:  # 0 asks for a checkpoint at every chance
            pause = max(pause, self._saving_took / SAVING_SHARE)
        if time.monotonic() - self._saved_at >= pause:
            self._save()

    def _save(self) -> None:
        start, agent = time.monotonic(), self.agent
        self.board.flush()
        storage.save(self.path / storage.POLICY_FILE, "policy", self._saved_policy())
        checkpoint: dict[str, Any] = {"env_steps": agent.steps, "updates": agent.updates}
        checkpoint |= {"history": vars(self.history), "agent": agent.state_dict()}
        storage.save(self.path / storage.CHECKPOINT_FILE, "checkpoint", checkpoint)
        self._saved_at, self._saving_took = time.monotonic(), time.monotonic() - start

    def _saved_policy(self) -> dict[str, Any]:
        return self.history.best_policy or policy_of_run(self.recipe, self.agent)

    def _restore(self) -> None:
        if not (path := self.path / storage.CHECKPOINT_FILE).exists():
            self.agent, self.history = self.recipe.agent(self.seed), History()
            return
        saved = storage.load(path, "checkpoint")
        self.agent = self.recipe.agent(self.seed, saved["history"].get("dropped_at") is None)
        saved = upgrade_checkpoint(saved, self.agent)
        self.history = History(**saved["history"])
        if not self.agent.load_state_dict(saved["agent"]):
            say(
                f"{self.path.name}: {self.config.env} did not repeat its episode from the seed "
                "and the actions. A new one begins, so the run will differ from an unbroken one."
            )

    def _result(self) -> dict[str, Any]:
        history, agent, threshold = self.history, self.agent, self.threshold
        judged, played = history.curve(self.tag), self.measure in PLAYED
        evaluations = history.curve("eval/return") if played else judged
        best, final = {}, fmean(history.latest_returns) if history.latest_returns else None
        if evaluations:
            best = _means("eval", self._fresh_episodes())
            final = evaluations[-1][1] if played else _means("eval", self._play())["eval/return"]
        confirmed = not played or (threshold is not None and best.get(self.tag, -inf) >= threshold)
        training = history.curve("train/return")
        return {
            "seed": self.seed,
            "env_steps": agent.steps,
            "updates": agent.updates,
            **when_solved(judged, threshold, confirmed),
            "mean_return": mean_score(evaluations),
            "final_return": final,
            "best_return": best.get("eval/return"),
            "best_success": best.get("eval/success"),
            "train_seconds": round(history.train_seconds, 3),
            "measure": self.measure,
            "symmetry_check": history.check,
            "symmetry_dropped_at": history.dropped_at,
            "evaluations": evaluations,
            "success_rates": history.curve("eval/success"),
            "training_returns": training[:: -(-len(training) // POINTS_OF_THE_TRAINING_CURVE) or 1],
        }

    def _fresh_episodes(self) -> list[Episode]:
        policy = policy_from(self._saved_policy(), named=self.config.own_module)
        limits = self.config.eval.max_steps, self.agent.collector.longest
        with self.agent.threads():
            return fresh_episodes(
                lambda seeds: self.evaluator.play(policy.choose, seeds, *limits, policy.prepare),
                self.threshold if self.measure in PLAYED else None,
                self.seed,
                PLAYED.get(self.measure, returns_of),
            )


def _means(prefix: str, episodes: list[Episode]) -> dict[str, float]:
    scores = {name: scores_of(episodes) for name, scores_of in PLAYED.items()}
    return {f"{prefix}/{name}": fmean(each) for name, each in scores.items() if each is not None}
