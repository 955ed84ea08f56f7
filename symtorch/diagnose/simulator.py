"""Exact answers from a simulator whose state can be set.

Only the state is touched. Every step goes through all the wrappers, and how the state shows in the
wrapped observation is learnt from data and then tested, so nothing is assumed about them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symtorch.diagnose.comparison import Comparison
from symtorch.diagnose.sample import Sample
from symtorch.diagnose.transitions import Player, stack_steps, take
from symtorch.symmetry.spaces import to_arrays

CONTROL_ROWS = 200
ROUNDING = 1e-6
SURPRISE = 0.5

# Reads one entry of the state from observations `(rows, columns)`.
Reader = Callable[[np.ndarray], np.ndarray]


class StateAccess(NamedTuple):
    read: Callable[[], np.ndarray]
    write: Callable[[np.ndarray], None]


def state_access(env: Any) -> StateAccess | None:
    """MuJoCo's positions and velocities, or the `state` of classic control, after a reset."""
    core = getattr(env, "unwrapped", env)
    if all(hasattr(core, name) for name in ("model", "set_state", "state_vector")):
        return StateAccess(
            core.state_vector, lambda state: core.set_state(*np.split(state, [core.model.nq]))
        )
    state = vars(core).get("state")
    if isinstance(state, np.ndarray) and state.ndim == 1 and state.dtype.kind == "f":
        return StateAccess(
            lambda: np.array(core.state, float), lambda state: setattr(core, "state", state)
        )
    return None


class Simulator:
    """Puts the simulator in each mapped state, and compares what follows with the map's claim."""

    method = "setting the simulator's state"
    exact = True

    def __init__(
        self, player: Player, access: StateAccess, real: Sample, states: np.ndarray
    ) -> None:
        self._player, self._access, self._played, self._states = player, access, real, states
        obs = real.cause[:, : real.width].astype(float)
        self._readers = {
            entry: reader
            for entry, values in enumerate(states.T)
            if (reader := _affine_reader(obs, values) or _angle_reader(obs, values))
        }
        # An observation that clips or wraps an entry does not tell the state that it came from.
        misread = np.abs(self._states_for(real, np.arange(len(real))) - states)
        self._legible = np.flatnonzero(misread.max(1) < 1e-4)
        self._rows = self._legible[:0]
        self.real = real

    def prepare(self, rows: int) -> bool:
        """Replay `rows` real transitions, and say whether setting the state reproduces them."""
        real, rng = self._played, np.random.default_rng(0)
        if len(self._legible) < len(real) / 10 or not self._readers:
            return False
        self._rows = rng.permutation(len(real))[:rows]
        control = rng.permutation(self._legible)[:CONTROL_ROWS]
        first = self._replay(real, control)
        # In another order, and with the unobserved entries of other rows, nothing may change.
        again = self._replay(real, control[::-1], rng.choice(len(real), len(control)))[::-1]
        repeatable = np.abs(_beyond_rounding(first, again) / real.unit).mean(0).max() < 1e-4
        faithful = np.abs((first - real.effect[control]) / real.unit).mean(0).max() < 0.02
        if not (repeatable and faithful):
            return False
        # A step may leave derived quantities a substep behind, so compare replays with replays.
        self.real = self._replay_sample(real, self._rows)
        # A rare gust would pass the control, and then be blamed on the symmetry.
        surprise = np.abs(self.real.effect - real.effect[self._rows]) / real.unit
        return surprise[np.isin(self._rows, self._legible)].max(initial=0) < SURPRISE

    def compare(self, mapped: Sample) -> Comparison:
        actions, space = mapped.transitions["action"], self._played.spaces.action_space
        legal = [to_arrays(space, take(actions, row)) in space for row in range(len(mapped))]
        rows = np.flatnonzero(legal)
        if not len(rows):
            return Comparison(mapped, rows, mapped.effect[rows], None, (), 0.0, True)
        gap = _beyond_rounding(mapped.effect[rows], self._replay(mapped, rows, self._rows[rows]))
        return Comparison(mapped, rows, gap, None, (), len(rows) / len(mapped), True)

    def _states_for(self, sample: Sample, rows: np.ndarray, donors: Any = None) -> np.ndarray:
        states = self._states[rows if donors is None else donors]
        obs = sample.cause[rows, : sample.width].astype(float)
        for entry, reader in self._readers.items():
            states[:, entry] = reader(obs)
        return states

    def _replay(self, sample: Sample, rows: np.ndarray, donors: Any = None) -> np.ndarray:
        return self._replay_sample(sample, rows, donors).effect

    def _replay_sample(self, sample: Sample, rows: np.ndarray, donors: Any = None) -> Sample:
        player, steps, over = self._player, [], True
        for row, state in zip(rows.tolist(), self._states_for(sample, rows, donors), strict=True):
            if over:
                player.reset()
            obs, action = (
                to_arrays(space, take(sample.transitions[role], row))
                for role, space in zip(("obs", "action"), sample.spaces, strict=True)
            )
            self._access.write(state)
            next_obs, reward, terminated, truncated = player.step(action)
            steps.append((obs, action, reward, next_obs, terminated))
            over = terminated or truncated
        replayed = Sample(sample.spaces, stack_steps(sample.spaces, steps))
        replayed.unit = self._played.unit
        return replayed


def _beyond_rounding(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    difference = first - second
    return np.where(np.abs(difference) <= ROUNDING * np.abs(first), 0, difference)


def _affine_reader(obs: np.ndarray, values: np.ndarray) -> Reader | None:
    """A reader of `values`, if one column shows them, scaled and shifted and perhaps clipped."""
    centred, target = obs - obs.mean(0), values - values.mean()
    column = (np.abs(target @ centred) / (np.linalg.norm(centred, axis=0) + 1e-30)).argmax()
    shown = obs[:, column]
    inside = (shown > shown.min()) & (shown < shown.max())
    if len(np.unique(shown[inside])) < 8 or values.std() < 1e-12:
        return None
    gain, shift = np.polyfit(shown[inside], values[inside], 1)
    if np.abs(gain * shown + shift - values)[inside].max() > 1e-5 * np.abs(values).max():
        return None
    # Round off the fit's error where it can be, or it would bend a mirror about zero.
    gain = np.round(gain) if abs(abs(gain) - 1) < 1e-6 else gain
    shift = 0 if abs(shift) < 1e-6 * np.abs(values).max() else shift
    return lambda obs: gain * obs[:, column] + shift


def _angle_reader(obs: np.ndarray, angles: np.ndarray) -> Reader | None:
    sine, cosine = _affine_reader(obs, np.sin(angles)), _affine_reader(obs, np.cos(angles))
    if sine is None or cosine is None:
        return None
    return lambda obs: np.arctan2(sine(obs), cosine(obs))
