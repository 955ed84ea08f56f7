"""Gathering, from an environment, the best evidence that it offers."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symtorch.diagnose.data.play import MAX_EPISODE, Budget, Player
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import MIN_ROWS, Step, row_limit
from symtorch.diagnose.judging.evidence import Effort, Evidence
from symtorch.diagnose.judging.trials import Trial, trials
from symtorch.diagnose.methods.goals import Goals
from symtorch.diagnose.methods.matches import Matches
from symtorch.diagnose.methods.simulator import Simulator
from symtorch.diagnose.methods.table import Table, transition_table
from symtorch.diagnose.report import Report
from symtorch.diagnose.state.access import state_access
from symtorch.diagnose.state.exploration import explore
from symtorch.diagnose.state.stage import Recording, Stage
from symtorch.symmetry import Spaces, Symmetry, SymmetryError

MIN_STEPS = 1_000
EFFORT = Effort(rows=2**30, anchors=25_000, features=384, events=512)
FALSE_FAILS = 0.001
# Shares of the budget.
PILOT, SHORT_EPISODES = 0.02, 0.3
FIRST_EPISODES = 12
SHORT_EPISODE = 2
# How often each event must have been seen, after each round of exploring, for it to be the last.
ENOUGH_EVENTS = (30, 10, 0)


class Plan(NamedTuple):
    """How to spend a budget on a simulator whose state can be set.

    Attributes:
        first_play: The share for plain play.
        exploring: The share for each round of seeking events.
        replays: The share of the rest for replaying real steps. Their images get what remains.
    """

    first_play: float
    exploring: float
    replays: float


ONE_CHECK = Plan(0.2, 0.2, 0.45)


class Probe:
    """An environment and the transitions played in it, against which symmetries are checked.

    What it plays does not depend on the symmetry, and no check affects a later one.

    Args:
        exact: Whether to use more of the environment than `reset` and `step`.

    Attributes:
        simulator: None unless setting its state has proved true to what was played.
    """

    def __init__(
        self,
        env: Any,
        seed: int,
        budget: Budget,
        exact: bool = True,
        plan: Plan = ONE_CHECK,
    ) -> None:
        if hasattr(env, "num_envs"):
            raise SymmetryError("pass one environment, not a vector of them")
        if budget.steps < MIN_STEPS:
            raise SymmetryError(f"a check needs at least {MIN_STEPS:,} steps, not {budget.steps}")
        if seed < 0:
            raise SymmetryError(f"the seed must not be negative, as {seed} is")
        budget.steps = min(budget.steps, row_limit(Spaces.of(env)))
        self.player, self.budget, self._seed = Player(env, seed, budget), budget, seed
        self.simulator: Simulator | None = None
        self._plan = plan
        # Whatever is drawn once an episode must be seen to vary.
        self._length = min(MAX_EPISODE, int(budget.steps * plan.first_play / FIRST_EPISODES))
        if not exact:
            self._play_first()
        self.evidence = (self._from_inside() if exact else None) or self._from_outside()
        if exact:
            self.evidence.goals = Goals.of(env, self.played)
        self._spare = budget.steps_left

    def check(self, symmetry: Symmetry, tolerance: float | None = None) -> Report:
        return self.check_trials(symmetry, trials(symmetry), self._spare, tolerance)

    def check_trials(
        self, symmetry: Symmetry, planned: list[Trial], steps: int, tolerance: float | None = None
    ) -> Report:
        """Test only these elements, in at most so many further steps."""
        if self.simulator is not None:
            self.simulator.allowance = steps // max(1, len(planned))
        report = self.evidence.weigh(symmetry, FALSE_FAILS, tolerance, planned)
        if report.needs_data and self.simulator is not None and not self.simulator.exact:
            second = self.recorded.weigh(symmetry, FALSE_FAILS, tolerance, planned)
            report = report if second.verdict == "inconclusive" else second
        return replace(report, steps=self.budget.taken)

    def play(self, until: float) -> Sample:
        """Play on until this share of the budget is spent, and return all that was played."""
        self._keep(self._steps + self.player.play(until))
        return self.played

    @cached_property
    def recorded(self) -> Evidence:
        """The evidence in all that a simulator has played, which is more than it can replay."""
        assert self.simulator is not None
        return Evidence.in_transitions(self.simulator.stage.sample, EFFORT)

    def _play_first(self, recording: Recording | None = None) -> None:
        note = recording.note_state if recording else None
        self._keep(self.player.play(self._plan.first_play, self._length, note, at_least=MIN_ROWS))

    def _keep(self, steps: list[Step]) -> None:
        self._steps, self.played = steps, self.player.sample(steps)
        self.played.require_finite()

    def _from_inside(self) -> Evidence | None:
        """The table, or the simulator's state, if either proves true to what was played."""
        if (offered := transition_table(self.player.env)) is not None:
            self._play_first()
            table = Table(offered, self.played)
            return (
                Evidence(table, complete=True)
                if not self.played.masked and table.prepare()
                else None
            )
        with state_access(self.player) as access:
            recording = Recording(self.player, access)
            self._play_first(recording)
            recording.steps += self._steps
            stage = Stage(recording, self.played)
            try:
                if stage.proves_true():
                    self.simulator = self._explore(stage)
                    return Evidence(self.simulator, typical=self.simulator.typical)
            finally:
                stage.leave()
                self.player.reseed(self._seed + 2)
        return None

    def _explore(self, stage: Stage) -> Simulator:
        self.player.reseed(self._seed + 3)
        for rounds, enough in enumerate(ENOUGH_EVENTS, 1):
            explore(stage, self._plan.first_play + rounds * self._plan.exploring)
            effect = stage.sample.effect
            counts = [np.count_nonzero(each.size(effect)) for each in stage.sample.events]
            if min(counts, default=0) >= enough:
                break
        return Simulator(stage, int(self.budget.steps_left * self._plan.replays), self._seed + 4)

    def _from_outside(self) -> Evidence:
        early = self._short_episodes()
        evidence = Evidence.in_transitions(self.play(1), EFFORT)
        evidence.refuters += [(early, 1)] if early else []
        return evidence

    def _short_episodes(self) -> Matches | None:
        """Where states recur only at the start, as on a board, see the start many times."""
        played, player = self.played, self.player
        starts = played.obs[np.flatnonzero(np.diff(played.episode, prepend=-1))]
        countable = not (played.obs % 1).any() or len(np.unique(starts, axis=0)) < len(starts) / 2
        if not countable or Matches(played).repeats > 0.5:
            return None
        steps = player.play(self.budget.spent + PILOT, SHORT_EPISODE, at_least=2)
        if not Matches(player.sample(steps)).suitable:
            return None
        steps += player.play(self.budget.spent + SHORT_EPISODES, SHORT_EPISODE)
        return Matches(player.sample(steps))
