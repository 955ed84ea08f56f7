"""An MDP's outcomes as checked records: from a table, from recorded steps or from random play."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.lib.recfunctions import unstructured_to_structured

from symtorch.masks import legal_actions

MAX_PAIRS = 2**26
OUTCOME = np.dtype(
    [("state", int), ("action", int), ("next_state", int), ("reward", float), ("terminated", bool)]
)


def tabled(table: Any, first_state: int, first_action: int) -> tuple[np.ndarray, np.ndarray]:
    """The outcomes in a table ``P``, and their probabilities."""
    rows, listed = [], []
    try:
        for state, by_action in _items(table, first_state):
            for action, outcomes in _items(by_action, first_action):
                for chance, next_state, reward, terminated in outcomes:
                    rows.append((state, action, next_state - first_state, reward, terminated))
                    listed.append(chance)
        records, chances = _records(rows), np.array(listed, float)
    except TypeError, ValueError:
        raise ValueError(
            "a table holds P[state][action] = [(probability, next_state, reward, terminated), ...]"
            ", with whole numbers for states and actions"
        ) from None
    if not ((chances >= 0) & (chances <= 1 + 1e-6)).all():
        raise ValueError("the table holds a probability that is not from 0 to 1")
    return records, chances


def recorded(transitions: Iterable[tuple[int, int, float, int, bool]]) -> np.ndarray:
    """The outcomes of observed steps."""
    try:
        return _records([(s, a, t, r, ended) for s, a, r, t, ended in transitions])
    except TypeError, ValueError:
        raise ValueError(
            "a transition is (state, action, reward, next_state, terminated), with whole numbers "
            "for states and actions"
        ) from None


def sampled(
    env: gymnasium.Env[Any, Any], actions: spaces.Discrete, steps: int, seed: int
) -> tuple[np.ndarray, Sequence[Any]]:
    """The outcomes of random allowed actions, and what each state shows."""
    numbering, rows = _Numbering(env.observation_space), []
    obs, info = env.reset(seed=seed)
    state = numbering(obs)
    for draw in np.random.default_rng(seed).random(steps):
        mask = legal_actions(obs, info)
        if not len(allowed := range(actions.n) if mask is None else np.flatnonzero(mask)):
            raise ValueError(f"the action mask allows nothing at {obs}: end the episode there")
        action = allowed[int(draw * len(allowed))]
        obs, reward, terminated, truncated, info = env.step(actions.start + action)
        rows.append((state, action, state := numbering(obs), reward, terminated))
        if terminated or truncated:
            obs, info = env.reset()
            state = numbering(obs)
    return _records(rows), numbering.seen


def checked_shape(outcomes: np.ndarray, shape: tuple[int, int] | None) -> tuple[int, int]:
    """The numbers of states and of actions; by default the least that hold the outcomes."""
    if not len(outcomes):
        raise ValueError("there are no transitions")
    if not np.isfinite(outcomes["reward"]).all():
        raise ValueError("rewards must be finite")
    states, actions = np.append(outcomes["state"], outcomes["next_state"]), outcomes["action"]
    shape = shape or (int(states.max()) + 1, int(actions.max()) + 1)
    for name, ids, count in (("state", states, shape[0]), ("action", actions, shape[1])):
        if (stray := ids[(ids < 0) | (ids >= count)]).size:
            raise ValueError(f"{name}s run from 0 to {count - 1}, and there is a {stray[0]}")
    if shape[0] * shape[1] > MAX_PAIRS:
        raise ValueError(f"a table of shape {shape} is past the limit of {MAX_PAIRS:,} pairs")
    return shape


class _Numbering:
    """Gives equal observations one number."""

    def __init__(self, space: gymnasium.Space[Any]) -> None:
        self.space, self._numbers = space, dict[bytes, int]()
        self.seen: Any = []
        if isinstance(space, spaces.Discrete):
            self.seen = range(space.start, space.start + space.n)

    def __call__(self, obs: Any) -> int:
        if isinstance(self.seen, range):
            return int(obs) - self.seen.start
        flat: Any = spaces.flatten(self.space, obs)
        number = self._numbers.setdefault((flat + 0).tobytes(), len(self.seen))  # -0.0 + 0 is 0.0
        if number == len(self.seen):
            self.seen.append(spaces.unflatten(self.space, flat))
        return number


def _records(rows: list[tuple[Any, ...]]) -> np.ndarray:
    """Rows as `OUTCOME`s. NumPy by itself would take a state of 0.5 for 0."""
    numbers = np.array(rows, float).reshape(len(rows), 5)
    if not (np.isfinite(ids := numbers[:, :3]) & (ids == ids.round())).all():
        raise ValueError("states and actions must be whole numbers")
    return unstructured_to_structured(numbers, OUTCOME)


def _items(entries: Any, first: int) -> Iterable[tuple[int, Any]]:
    if isinstance(entries, Mapping):
        return ((key - first, value) for key, value in entries.items())
    return enumerate(entries)
