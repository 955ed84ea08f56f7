"""Training one stack of seeds into a run folder."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from statistics import fmean

from symtorch.diagnose import Monitor
from symtorch.dqn import DQN, Progress
from symtorch.dqn.policy import policy_record
from symtorch.experiment.dqn.config import DQNConfig
from symtorch.experiment.reports.output import say
from symtorch.experiment.runs import storage
from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.history import History
from symtorch.experiment.runs.signals import stop_requests
from symtorch.experiment.runs.task import make_env
from symtorch.symmetry import Symmetry, SymmetryError

FEWEST_ROWS_CHECKED, MOST_ROWS_CHECKED = 64, 32_768
BYTES_CHECKED = 2**28


def train_stack(
    config: DQNConfig,
    symmetry: Symmetry | None,
    method: str,
    folder: RunFolder,
    seeds: Sequence[int],
    show: Callable[[float], None],
) -> None:
    """Take seeds that stand at one step to `config.steps`, and checkpoint them there.

    Raises:
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once checkpoints are saved.
    """
    agent = DQN(
        partial(make_env, config.env, **config.env_kwargs),
        symmetry,
        method=method,
        seeds=seeds,
        num_envs=config.num_envs,
        device=config.torch_device,
        **config.agent.model_dump(),
    )
    with closing(agent), ExitStack() as boards, stop_requests() as stop:
        training = _Training(config, agent, folder, boards)
        saved_at = time.monotonic()
        while agent.steps < config.steps and not stop.is_set():
            if time.monotonic() - saved_at > config.checkpoint_seconds:
                training.save()
                saved_at = time.monotonic()
            training.advance()
            show(min(agent.steps, config.steps) * len(seeds))
        training.save()
    if stop.is_set():
        raise KeyboardInterrupt


class _Training:
    """An agent with its seeds' histories, boards and checkpoints."""

    def __init__(self, config: DQNConfig, agent: DQN, folder: RunFolder, boards: ExitStack) -> None:
        self.config, self.agent = config, agent
        self.paths = [folder.seed(member.seed) for member in agent.members]
        self.histories = [self._restore(index) for index in range(len(self.paths))]
        self.boards = [boards.enter_context(Board(path)) for path in self.paths]
        for board, history in zip(self.boards, self.histories, strict=True):
            board.log_config(config, ["eval/return", "train/return"])
            for step, scalars in history.scalars:
                board.log(step, scalars)
        # One seed answers for the run, which keeps down both the cost and the false alarms.
        checked = config.check and agent.method != "none"
        first = agent.members[0].seed == config.seed_list[0]
        self.monitor = Monitor(agent.symmetry) if agent.symmetry and checked and first else None
        if agent.steps >= self.histories[0].next_check:
            self._check()

    def advance(self) -> None:
        """Train up to the next step at which something is logged, and log it."""
        config, agent, before = self.config, self.agent, self.agent.steps
        intervals = [every for every in (config.log_every, config.eval.every) if every]
        start = time.perf_counter()
        reports = agent.learn(min(config.steps - before, *(n - before % n for n in intervals)))
        self._log(reports, (agent.steps - before) / (time.perf_counter() - start))
        last = agent.steps >= config.steps
        if last or agent.steps >= self.histories[0].next_check:
            self._check()
        seconds = time.perf_counter() - start
        for history in self.histories:
            history.train_seconds += seconds
            history.seconds_per_seed += seconds / len(self.histories)
        if (every := config.eval.every) and (last or agent.steps // every > before // every):
            self._evaluate()

    def save(self) -> None:
        for index, (path, history) in enumerate(zip(self.paths, self.histories, strict=True)):
            best = history.best_policy or policy_record(self.agent.q, index)
            storage.save(path / storage.POLICY_FILE, "policy", best)
            checkpoint = {
                "env_steps": self.agent.steps,
                "updates": self.agent.updates,
                "history": vars(history),
                "agent": self.agent.state_dict(index),
            }
            storage.save(path / storage.CHECKPOINT_FILE, "checkpoint", checkpoint)

    def _restore(self, index: int) -> History:
        path = self.paths[index] / storage.CHECKPOINT_FILE
        if not path.exists():
            return History()
        checkpoint = storage.load(path, "checkpoint")
        if not self.agent.load_state_dict(checkpoint["agent"], index):
            say(
                f"{path.parent.name}: {self.config.env} did not repeat its episode from the seed "
                "and the actions. A new one begins, so the run will differ from an unbroken one."
            )
        return History(**checkpoint["history"])

    def _record(self, index: int, scalars: dict[str, float]) -> None:
        self.histories[index].scalars.append((self.agent.steps, scalars))
        self.boards[index].log(self.agent.steps, scalars)

    def _log(self, reports: list[Progress], speed: float) -> None:
        agent = self.agent
        gaps = agent.symmetry_gap() if agent.symmetry else [None] * len(reports)
        for index, (report, gap) in enumerate(zip(reports, gaps, strict=True)):
            self.histories[index].add_returns(report.returns)
            scalars = {
                "train/return": fmean(report.returns) if report.returns else None,
                "train/loss": report.loss,
                "train/q_value": report.q_value,
                "train/epsilon": agent.epsilon,
                "train/steps_per_second": speed,
                "symmetry/q_gap": gap,
            }
            self._record(index, {tag: each for tag, each in scalars.items() if each is not None})

    def _evaluate(self) -> None:
        for index, mean in enumerate(
            self.agent.evaluate(self.config.eval.episodes).mean(1).tolist()
        ):
            self._record(index, {"eval/return": mean})
            history = self.histories[index]
            # Of equal scores the later is kept: it has learned from more.
            if mean >= history.best_return:
                history.best_return, history.best_policy = mean, policy_record(self.agent.q, index)

    def _check(self) -> None:
        replay = self.agent.members[0].replay
        if self.monitor is None or len(replay) < FEWEST_ROWS_CHECKED:
            return
        rows = min(MOST_ROWS_CHECKED, BYTES_CHECKED // sum(each[0].nbytes for each in replay.obs))
        report = self.monitor.check(replay.recent(rows))
        verdict = {"fails": -1.0, "inconclusive": 0.0, "holds": 1.0}[report.verdict]
        self._record(0, {"symmetry/violation": report.violation, "symmetry/verdict": verdict})
        if report.verdict == "fails":
            # Left due, so that resuming tests it again before it trains.
            self.histories[0].next_check = self.agent.steps
            self.save()
            raise SymmetryError(
                f"the symmetry fails on this run's transitions, so training stopped at step "
                f"{self.agent.steps:,} with a checkpoint.\n{report}\n"
                "Correct the symmetry; or, if it is nearly exact, resume with tolerance=NUMBER."
            )
        while self.histories[0].next_check <= self.agent.steps:
            self.histories[0].next_check *= 2
