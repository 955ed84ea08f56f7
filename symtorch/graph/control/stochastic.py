"""Evaluating and improving policies where an action's outcome is random."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symtorch.graph.adjacency import Ids
from symtorch.graph.greedy import descend_from_peaks
from symtorch.graph.successor.build import successor_representation
from symtorch.jit import jit

if TYPE_CHECKING:
    from symtorch.graph.control.mdp import FiniteMDP

GAIN = 1e-12  # relative to the terms of a value; any less may be rounding
SWEEPS = 64  # of improvement after each exact evaluation, which costs about as much


class _Backup(NamedTuple):
    """Q of a pair is the sum of ``paid + onward * V[next_state]`` over its rows, from `start`."""

    start: Ids
    next_state: Ids
    paid: np.ndarray
    onward: np.ndarray


def evaluate(mdp: FiniteMDP, gamma: float, chances: np.ndarray) -> np.ndarray:
    """(states,) returns of the policy with these (states, actions) chances, by one exact solve."""
    weight = mdp.probability * chances.ravel()[mdp.pair]
    ends = np.append(~mdp.allowed.any(1), True)
    sr = successor_representation(_edges(mdp), len(ends), gamma, weight, terminal=ends)
    return (sr @ sr.expected_reward(mdp.outcomes["reward"])).numpy()[:-1]


def optimise(mdp: FiniteMDP, gamma: float) -> Ids:
    """(states,) optimal actions, by policy iteration.

    A state acts at random until one action is clearly better. A random walk feels a goal from
    afar, and ends wherever any policy can, neither of which an arbitrary first action does.
    """
    allowed, outcomes, tried = mdp.allowed, mdp.outcomes, set[int]()
    chances = allowed / allowed.sum(1, keepdims=True).clip(1)
    backup = _Backup(
        start=mdp.pair.searchsorted(np.arange(allowed.size + 1)),
        next_state=outcomes["next_state"].copy(),
        paid=mdp.probability * outcomes["reward"],
        onward=gamma * mdp.probability * ~outcomes["terminated"],
    )
    while (key := hash(chances.tobytes())) not in tried:
        tried.add(key)
        values = evaluate(mdp, gamma, chances)
        rising = values.copy()
        for sweep in range(SWEEPS):
            if not _improve(backup, chances, rising, backwards=sweep % 2 == 1):
                break
    return _settled(mdp, gamma, chances, values)


@jit
def _improve(backup: _Backup, chances: np.ndarray, values: np.ndarray, backwards: bool) -> bool:
    """Update each state's value in turn, and take any clearly better action. Was there one?"""
    (states, actions), changed = chances.shape, False
    for turn in range(states):
        state = states - 1 - turn if backwards else turn
        present, best, best_size, best_action = 0.0, -np.inf, 0.0, 0
        for action in range(actions):
            pair, q, size = state * actions + action, 0.0, 0.0
            for row in range(backup.start[pair], backup.start[pair + 1]):
                future = backup.onward[row] * values[backup.next_state[row]]
                q, size = q + backup.paid[row] + future, size + abs(backup.paid[row]) + abs(future)
            present += chances[state, action] * q
            if q > best and backup.start[pair] < backup.start[pair + 1]:
                best, best_size, best_action = q, size, action
        if best - present > GAIN * best_size:
            chances[state] = 0
            chances[state, best_action], present, changed = 1, best, True
        values[state] = present
    return changed


def _settled(mdp: FiniteMDP, gamma: float, chances: np.ndarray, values: np.ndarray) -> Ids:
    """Where all actions are still as good, take the likeliest way towards the best state or end."""
    taken = np.flatnonzero(chances.ravel()[mdp.pair])
    taken = taken[np.argsort(-mdp.probability[taken], kind="stable")]
    height = np.append(values, np.inf if gamma == 1 else 0)
    source, target = _edges(mdp)[:, taken]
    way = descend_from_peaks(source, target, height, np.arange(len(height)) == len(values))[:-1]
    return np.where(way >= 0, mdp.outcomes["action"][taken[way]], chances.argmax(1))


def _edges(mdp: FiniteMDP) -> Ids:
    """(2, rows) outcomes as edges. Those that end an episode lead to one node after the states.

    So do those of an idle state, which is how a table without termination ends an episode.
    """
    outcomes = mdp.outcomes
    ends = outcomes["terminated"] | mdp.idle[outcomes["state"]]
    return np.stack([outcomes["state"], np.where(ends, mdp.shape[0], outcomes["next_state"])])
