"""Hindsight replay (Andrychowicz et al., 2017): a step also serves the goals that it led to."""

import warnings
from typing import Any

import numpy as np

from symtorch.jit import jit
from symtorch.rl.replay.buffer import NO_ROW, Batch, Replay, horizon, steps_ahead
from symtorch.rl.replay.goals import ACHIEVED, DESIRED, GoalTask, has_goals
from symtorch.rl.settings import RELABELLED_SHARE
from symtorch.symmetry.spaces import leaves

# So many relabelled rows are never drawn again, which keeps examples of staying at a goal.
KEPT_AS_DRAWN = 0.25


class Hindsight:
    """Samples from replay, and gives some rows a goal that their episode went on to achieve.

    Those rows are single steps, since the actions after them served another goal.
    """

    def __init__(self, replay: Replay, task: GoalTask) -> None:
        self.replay, self.task, asked = replay, task, replay.settings.hindsight
        self._share, self._on_trial = asked or RELABELLED_SHARE, asked is None

    @property
    def share(self) -> float:
        """Of the rows that are relabelled. Unless the user chose it, it falls to 0 if
        `compute_reward` does not give most of the rewards that there are when it is first asked."""
        if self._on_trial:
            self._on_trial, rows = False, self.replay.newest(len(self.replay))
            redone = self.task.reward(self.goals(ACHIEVED, rows), self.goals(DESIRED, rows))
            if np.isclose(redone, self.replay.columns["reward"][rows], 1e-3, 1e-5).mean() < 0.5:
                self._share = 0.0
                _say_off("the task's rewards are not those of its compute_reward")
        return self._share

    def sample(self, updates: int, rng: np.random.Generator) -> Batch:
        """As `Replay.sample`."""
        replay, (rows, importance) = self.replay, self.replay.draw(updates, rng)
        if not (chosen := rng.random(rows.shape) < self.share).any():
            return replay.transitions(rows, importance)
        own, goal = self._rows_and_goals(rows[chosen], rng)
        rows[chosen] = own
        batch = replay.transitions(rows, importance, single=chosen)
        reward, terminated = batch["reward"].numpy(), batch["terminated"].numpy()
        reward[chosen], terminated[chosen] = self.task.relabel(
            self.goals(ACHIEVED, own),
            self.goals(DESIRED, own),
            goal,
            reward[chosen],
            terminated[chosen],
        )
        for side in ("obs", "next_obs"):
            batch[side][DESIRED].numpy()[chosen] = goal
        return batch

    def goals(self, key: str, rows: np.ndarray, side: int = 1) -> np.ndarray:
        """One of the goals in the observations that some steps led to, or on side 0 began in."""
        return self.replay.stores[[*leaves(self.replay.space)].index(f"obs.{key}")].take(rows, side)

    def value_at_goal(self) -> float:
        """The worth of arriving, which relabelled rows show before there has been an arrival."""
        goal = self.goals(ACHIEVED, self.replay.newest(1))
        steps = 1 if self.task.ends_at_goal else horizon(self.replay.settings.gamma)
        return self.task.reward(goal, goal).item() * steps

    def state_dict(self) -> list[Any]:
        return [self._share, self._on_trial, self.task.ends_at_goal]

    def load_state_dict(self, state: list[Any]) -> None:
        self._share, self._on_trial, self.task.ends_at_goal = state

    def _rows_and_goals(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[Any, Any]:
        """A goal that was met before the step says little, so most such rows are drawn again."""
        replay, goals = self.replay, self._later_goals(rows, rng)
        again = np.flatnonzero(rng.random(len(rows)) > KEPT_AS_DRAWN)
        for _ in range(0 if replay.priorities else replay.settings.hindsight_redraws):
            if len(again):
                again = again[self.task.is_met(self.goals(ACHIEVED, rows[again], 0), goals[again])]
                rows[again] = rng.integers(len(replay), size=len(again))
                goals[again] = self._later_goals(rows[again], rng)
        return rows, goals

    def _later_goals(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        following, ahead = self.replay.columns["following"], steps_ahead(self.replay.settings.gamma)
        return self.goals(ACHIEVED, _later(rows, following, rng.random(len(rows)), ahead))


def hindsight_for(env: Any, replay: Replay) -> Hindsight | None:
    """By default, for each task with goals whose rewards can be worked out again."""
    share = replay.settings.hindsight
    if share == 0 or not (share or has_goals(replay.space)):
        return None
    try:
        return Hindsight(replay, GoalTask(env))
    except Exception as error:  # The task's own functions may raise anything.
        if share:
            raise ValueError(f"hindsight replay cannot relabel this task: {error}") from error
        _say_off(f"{type(error).__name__}: {error}")
        return None


def _say_off(cause: str) -> None:
    warnings.warn(f"no hindsight replay: {cause}. To accept that, set hindsight=0", stacklevel=1)


@jit
def _later(rows: np.ndarray, following: np.ndarray, draws: np.ndarray, most: int) -> np.ndarray:
    """For each row, one of the `most` rows from it to its episode's end, by a uniform draw."""
    later, ahead = np.empty_like(rows), np.empty(most, np.int64)
    for i in range(len(rows)):
        row, count = rows[i], 0
        while row != NO_ROW and count < most:
            ahead[count], row = row, following[row]
            count += 1
        later[i] = ahead[int(draws[i] * count)]
    return later
