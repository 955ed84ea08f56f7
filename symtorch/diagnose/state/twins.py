"""Playing an episode of a MuJoCo task again, with the simulator in another state at each step.

Only the physics and the task's settings are written. What the task and its wrappers remember, such
as the last action or a stack of frames, they work out for themselves.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from symtorch.diagnose.data.play import Player, guarded
from symtorch.diagnose.data.transitions import Step
from symtorch.diagnose.state.access import Attributes

Change = Callable[[Any], Any]


class Episode(NamedTuple):
    """Steps from the reset with one seed, and the state `(steps + 1, entries)` round each."""

    seed: int
    steps: list[Step]
    states: np.ndarray


def unchanged(value: Any) -> Any:
    return value


class Theatre:
    """Plays episodes, and their twins.

    Attributes:
        settings: The entries of the state that vary, but not with what the robot does: commands,
            goals and clocks.
        step_time: The simulated seconds that the last step took.
    """

    def __init__(self, player: Player, access: Attributes, seed: int) -> None:
        assert access.physics is not None
        self.player, self.physics, self._access = player, access.physics, access
        self._actions = deepcopy(player.spaces.action_space)
        self._actions.seed(seed + 5)
        self.rng = np.random.default_rng([seed, 2])
        self._moving = np.arange(len(access.read())) < self.physics.model.nq + self.physics.model.nv
        self.settings = np.zeros_like(self._moving)
        self.step_time = 0.0

    def find_settings(self, episodes: Sequence[Episode]) -> None:
        """By playing some episodes again, with other actions and the robot at rest."""
        model = self.physics.model
        rest = np.append(model.qpos0, np.zeros(len(self._moving) - model.nq))
        same = ~self._moving
        for episode in episodes:
            other = self.twin(episode, lambda _: rest, lambda _: self._actions.sample()).states
            same &= (other == episode.states[: len(other)]).all(0)
        states = np.vstack([each.states for each in episodes])
        self.settings = same & np.isfinite(states).all(0) & (states != states[0]).any(0)

    def play(self, length: int, disturb: Change = unchanged) -> Episode:
        """A new episode of random actions, in which `disturb` changes the state before each."""
        seed = int(self.rng.integers(2**31))
        return self._run(
            seed, length, lambda _, now: disturb(now), lambda _: self._actions.sample()
        )

    def play_for(self, steps: int, length: int, disturb: Change = unchanged) -> list[Episode]:
        episodes = []
        while steps > 0:
            episodes.append(self.play(min(length, steps), disturb))
            steps -= len(episodes[-1].steps)
        return episodes

    def twin(
        self, episode: Episode, state: Change = unchanged, action: Change = unchanged, luck: int = 0
    ) -> Episode:
        """An episode again, with its states and actions changed; with other noise if `luck`."""
        written = self._moving | self.settings
        return self._run(
            episode.seed,
            len(episode.steps),
            lambda age, now: np.where(written, state(episode.states[age]), now),
            lambda age: action(episode.steps[age].action),
            luck,
        )

    def leave(self) -> None:
        self._access.release()
        self.player.over = True

    def _run(
        self,
        seed: int,
        length: int,
        state_at: Callable[[int, np.ndarray], np.ndarray],
        action_at: Callable[[int], Any],
        luck: int = 0,
    ) -> Episode:
        player, access = self.player, self._access
        access.release()
        player.reset(seed)
        for generator in player.generators:
            generator.random_raw(1009 * luck)
        steps: list[Step] = []
        states = []
        while len(steps) < length and not player.over:
            states.append(state_at(len(steps), now := access.read()))
            # Even a state that is left as it is gets written, which refreshes what derives from it.
            guarded(access.write, states[-1], (states[-1] != now) & ~np.isnan(now))
            start = self.physics.time
            steps.append(player.step(action_at(len(steps))))
            self.step_time = self.physics.time - start
        return Episode(seed, steps, np.array([*states, access.read()]))
