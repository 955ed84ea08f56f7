"""A simulator that can be put into any state, and the proof that it can."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symtorch.diagnose.data.play import EnvironmentCrash, Player, guarded
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import Step
from symtorch.diagnose.state.access import StateAccess
from symtorch.diagnose.state.readers import Reader
from symtorch.masks import legal_actions

CONTROL_ROWS, MIN_LEGIBLE = 128, 32
ROUNDING = 1e-6
# In units of a violation. A step may leave derived quantities a substep behind.
FAITHFUL = 0.02
REPEATABLE = 1e-4
# What a hidden heading may change through friction. More means that the task depends on it.
HEADING = 0.2


class Recording:
    """Steps, with the state of the simulator and of its generators before each."""

    def __init__(self, player: Player, access: StateAccess) -> None:
        self.player, self.access = player, access
        self.steps: list[Step] = []
        self.states: list[np.ndarray] = []
        self.luck: list[list[Any]] = []

    def note_state(self) -> None:
        self.states.append(self.access.read())
        self.luck.append([each.state for each in self.player.generators])


class Stage:
    """Enters the states that show given observations, and takes one step from each.

    Attributes:
        sample, states: All that has been recorded.
        played: How many of those rows are from whole episodes.
        noisy: Whether the same state and action may lead to different outcomes.
    """

    def __init__(self, recording: Recording, played: Sample) -> None:
        self.recording, self.player, self._access = recording, recording.player, recording.access
        self.sample, self.states, self.played = played, np.array(recording.states), len(played)
        self.reader = Reader(played.obs, self.states, played.episode, self._access.floating_bases)
        luck, inside = recording.luck, np.flatnonzero(np.diff(played.episode) == 0)
        self.noisy = not len(inside) or any(luck[row] != luck[row + 1] for row in inside)
        self._fixed = np.flatnonzero((np.ptp(played.obs, 0) == 0) & (not self.reader.verbatim))
        self._action_bounds = played.action_columns.bounds()

    def update(self) -> None:
        """Take in the steps that were recorded since."""
        self.sample = self.player.sample(self.recording.steps)
        self.states = np.array(self.recording.states)

    def proves_true(self) -> bool:
        """Whether entering the states of played steps, with their luck, repeats those steps."""
        played, rng = self.sample, np.random.default_rng(0)
        legible = self.reader.legible(played.obs, self.states, any_heading=True)
        # Without the mask of an entered state, an illegal action might be sent.
        if legible.sum() < MIN_LEGIBLE or not self.reader.shown.any() or not self._tells_masks():
            return False
        rows = telling_rows(played, min(CONTROL_ROWS, len(played) // 4), legible)
        first = faced = self._effects(rows, self.states[rows])
        if not np.array_equal(forward := self._donors(rows), self.states[rows], equal_nan=True):
            faced = self._effects(rows, forward)
        # In another order, and with the hidden entries of other rows, nothing may change.
        again = self._effects(rows[::-1], self._donors(rng.choice(len(played), len(rows))))[::-1]
        unit, real = played.unit, played.effect[rows]
        wobble, error = np.abs(beyond_rounding(faced, again)) / unit, np.abs(first - real) / unit
        if wobble.mean(0).max() < REPEATABLE and error.mean(0).max() < FAITHFUL:
            return bool((np.abs(faced - first) / unit).mean(0).max() < HEADING)
        if not (self._access.promised and self.reader.verbatim):
            return False
        # The noise comes from elsewhere. A hook that missed some state would show as a jump.
        self.noisy = True
        jumps = (np.abs(each[:, : played.width] - played.obs[rows]) for each in (first, real))
        excess = np.subtract(*jumps) / unit[: played.width]
        return bool((excess.mean(0) <= FAITHFUL + 4 * excess.std(0) / len(rows) ** 0.5).all())

    def enter(self, row: int) -> None:
        """Return to the state before a recorded step."""
        self._enter(self.recording.steps[row].obs, self.recording.states[row])

    def can_act(self, sample: Sample) -> np.ndarray:
        """Which rows have an action that lies in the space."""
        actions, (low, high) = sample.cause[:, sample.width :], self._action_bounds
        return ((actions >= low - 1e-5) & (actions <= high + 1e-5)).all(1)

    def replay(self, sample: Sample, rows: np.ndarray, donors: np.ndarray) -> Iterator[Step | None]:
        """A step for the cause of each of `rows`, in states whose hidden part is the donor's.

        It is None for a cause that cannot be brought about, and has no `next_obs` where the mask
        forbids the action.
        """
        obs, actions = np.split(sample.cause[rows], [sample.width], 1)
        actions, possible = actions.clip(*self._action_bounds), self.can_act(sample)[rows]
        # What never varied cannot be traced to the state, and so cannot be set.
        possible &= np.isclose(obs[:, self._fixed], self.sample.obs[0, self._fixed], atol=1e-6).all(
            1
        )
        states = self.reader(obs, self._donors(donors))
        for shown, action, state, can in zip(obs, actions, states, possible, strict=True):
            cause = sample.obs_columns.decode(shown), sample.action_columns.decode(action)
            yield self._step_from(state, *cause) if can else None

    def leave(self) -> None:
        self._access.release()
        self.player.over = True

    def _step_from(self, state: np.ndarray, obs: Any, action: Any, luck: Any = ()) -> Step | None:
        player = self.player
        try:
            self._enter(obs, state)
            if not player.allows(action):
                return Step(obs, action, 0.0, None, False, player.mask)
            for generator, past in zip(player.generators, luck, strict=False):
                generator.state = past
            return player.step(action)
        except EnvironmentCrash:
            # A wrong map may ask for a state that the task cannot be in.
            player.over = True
            return None

    def _enter(self, obs: Any, state: np.ndarray) -> Any:
        if self.player.over:
            self._access.release()
            self.player.reset()
        info = guarded(self._access.write, state, self.reader.shown)
        self.player.show(obs, info)
        return info

    def _tells_masks(self) -> bool:
        if not self._access.promised:
            return not self.player.masked
        info = self._enter(self.recording.steps[0].obs, self.states[0])
        return not self.player.masked or legal_actions(None, info) is not None

    def _donors(self, rows: np.ndarray) -> np.ndarray:
        return self.reader.facing_forward(self.states[rows])

    def _effects(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Played steps again, with the luck that they had; NaN if one cannot be taken."""
        played, luck = self.recording.steps, self.recording.luck
        states = self.reader(self.sample.obs[rows], hidden)
        steps = [
            self._step_from(state, played[row].obs, played[row].action, luck[row])
            for row, state in zip(rows, states, strict=True)
        ]
        if taken := [step for step in steps if step and step.next_obs is not None]:
            effects = self.player.sample(taken, self.sample).effect
            if len(taken) == len(rows):
                return effects
        return np.full_like(self.sample.effect[rows], np.nan)


def beyond_rounding(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    difference = first - second
    return np.where(np.abs(difference) <= ROUNDING * np.abs(first), 0, difference)


def telling_rows(
    sample: Sample, count: int, among: np.ndarray | bool = True, repeat: bool = False
) -> np.ndarray:
    """Random rows, of which events and entries that seldom change get more than their share."""
    active = sample.active[:, : sample.width]
    weight = 1 / len(sample) + rarity((sample.change != 0)[:, : sample.width] & active) / 2
    for event in sample.events:
        if (has := event.size(sample.effect) > 0).any():
            weight[has] += (1 / has.sum() + rarity(active[has])) / max(2, len(sample.events)) / 2
    weight *= among
    count = count if repeat else min(count, int(np.count_nonzero(weight)))
    return np.random.default_rng(0).choice(len(sample), count, repeat, weight / weight.sum())


def rarity(has: np.ndarray) -> np.ndarray:
    """Chances for rows `(rows, features)`, each by how few others have its rarest feature."""
    weight = (has / np.maximum(has.sum(0), 1).astype(np.float32)).max(1).astype(float)
    return weight / (weight.sum() + 1e-30)
