"""Evaluating and improving policies where an action's outcome is random."""

from typing import TYPE_CHECKING

import numpy as np

from symtorch.graph.adjacency import Ids
from symtorch.graph.greedy import descend_from_peaks
from symtorch.graph.successor.build import successor_representation

if TYPE_CHECKING:
    from symtorch.graph.control.mdp import FiniteMDP

GAIN = 1e-12  # relative to the terms of a value; any less may be rounding


def evaluate(mdp: "FiniteMDP", gamma: float, chances: np.ndarray) -> np.ndarray:
    """(states,) returns of the policy with these (states, actions) chances, by one exact solve."""
    weight = mdp.probability * chances.ravel()[mdp.pair]
    ends = np.append(~mdp.allowed.any(1), True)
    sr = successor_representation(_edges(mdp), len(ends), gamma, weight, terminal=ends)
    return (sr @ sr.expected_reward(mdp.outcomes["reward"])).numpy()[:-1]


def optimise(mdp: "FiniteMDP", gamma: float) -> Ids:
    """(states,) optimal actions, by policy iteration.

    A state acts at random until one action is clearly better. A random walk feels a goal from
    afar, and ends wherever any policy can, neither of which an arbitrary first action does.
    """
    allowed, outcomes, tried = mdp.allowed, mdp.outcomes, set[int]()
    chances = allowed / allowed.sum(1, keepdims=True).clip(1)
    while (key := hash(chances.tobytes())) not in tried:
        tried.add(key)
        values = evaluate(mdp, gamma, chances)
        onward = gamma * values[outcomes["next_state"]] * ~outcomes["terminated"]
        q = np.where(allowed, mdp.mean_by_pair(outcomes["reward"] + onward), -np.inf)
        size = mdp.mean_by_pair(np.abs(outcomes["reward"]) + np.abs(onward))
        gains = q - values[:, None] > GAIN * size
        states = np.flatnonzero(gains.any(1))
        chances[states] = 0
        chances[states, q[states].argmax(1)] = 1
    return _settled(mdp, gamma, chances, values)


def _settled(mdp: "FiniteMDP", gamma: float, chances: np.ndarray, values: np.ndarray) -> Ids:
    """Where all actions are still as good, take the likeliest way towards the best state or end."""
    taken = np.flatnonzero(chances.ravel()[mdp.pair])
    taken = taken[np.argsort(-mdp.probability[taken], kind="stable")]
    height = np.append(values, np.inf if gamma == 1 else 0)
    source, target = _edges(mdp)[:, taken]
    way = descend_from_peaks(source, target, height, np.arange(len(height)) == len(values))[:-1]
    return np.where(way >= 0, mdp.outcomes["action"][taken[way]], chances.argmax(1))


def _edges(mdp: "FiniteMDP") -> Ids:
    """(2, rows) outcomes as edges. Those that end an episode lead to one node after the states."""
    outcomes = mdp.outcomes
    target = np.where(outcomes["terminated"], mdp.shape[0], outcomes["next_state"])
    return np.stack([outcomes["state"], target])
