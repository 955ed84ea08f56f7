"""Proposing signed permutations that nearly keep the moments of random play.

A true symmetry keeps them exactly if the start distribution is symmetric too, and often roughly if
it is not. So the search has no threshold: it returns the best matches, for a real test to decide.
"""

from typing import NamedTuple

import numpy as np

from symtorch.diagnose.discovery.variables import Values

BRANCHES = 64
# The weights of the pairs' moments. Levels change slowly and events are few, so theirs are noisy.
TRUST = np.array([0.25, 1, 0.2, 0.5, 0.5], np.float32)


class Moments(NamedTuple):
    """What random play says about each variable, and about each pair.

    Attributes:
        even: `(variables, count)`; a change of sign leaves these alone.
        odd: `(variables, count)`; it negates these.
        pairs: `(count, variables, variables)` correlations.
    """

    even: np.ndarray
    odd: np.ndarray
    pairs: np.ndarray


class Proposals(NamedTuple):
    """Maps `y = sign * x[source]`, each array `(maps, variables)`, best first."""

    source: np.ndarray
    sign: np.ndarray


def measure(values: Values, reward: np.ndarray, terminated: np.ndarray) -> Moments:
    change = values.after - values.before
    level, step, pay = (_standardise(each) for each in (values.before, change, reward[:, None]))
    # What ties a goal to the agent shows only in the few steps at which something happens.
    eventful = terminated | (np.abs(reward - np.median(reward)) > 2 * reward.std())
    outcome = _standardise(values.after[eventful]) if eventful.sum() > 32 else 0 * level[:1]
    drift = _mean_product(level, step)
    pairs = [_mean_product(each, each) for each in (level, step, outcome)] + [drift, drift.T]
    sizes = [np.sqrt(np.square(each).mean(0)) + 1e-9 for each in (values.before, change)]
    odd = [values.before.mean(0) / sizes[0], change.mean(0) / sizes[1]]
    odd += [_mean_product(each, pay)[:, 0] for each in (level, step)]
    even = [*np.log(sizes), drift.diagonal()]
    return Moments(np.stack(even, 1), np.stack(odd, 1), np.stack(pairs) * TRUST[:, None, None])


def _standardise(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(0, dtype=np.float64).astype(columns.dtype)
    return centred / (centred.std(0) + 1e-6 * np.abs(columns).max(0) + 1e-9)


def _mean_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.T @ second / len(first)


def propose(target: Moments, moving: Moments, allowed: np.ndarray, width: int) -> Proposals:
    """Beam search, a variable at a time, for maps that bring `moving` close to `target`.

    The two should come from separate episodes: otherwise the identity would match with no error,
    and its near misses would crowd out every true map.
    """
    size, order = allowed.shape[1], _order(target, allowed)
    alone = _single_costs(target, moving, allowed)
    facing = moving.pairs.transpose(0, 2, 1).reshape(-1, size)
    squares = np.square(moving.pairs).sum(0).T
    source, sign = np.zeros((1, 0), int), np.zeros((1, 0), np.float32)
    cost, branch = np.zeros(1, np.float32), np.full(1, -1)
    for depth, variable in enumerate(order):
        beam = np.arange(len(cost))[:, None]
        wanted = np.zeros((len(cost), size, len(target.pairs)), np.float32)
        wanted[beam, source] = sign[..., None] * target.pairs[:, variable, order[:depth]].T
        taken = np.zeros((len(cost), size), np.float32)
        taken[beam, source] = 1
        agreement = 2 * wanted.transpose(0, 2, 1).reshape(len(cost), -1) @ facing
        base = np.where(taken, np.inf, cost[:, None] + taken @ squares)
        options = np.stack([base - agreement, base + agreement], 1) + alone[:, variable]
        parent, negated, choice = np.nonzero(np.isfinite(options))
        cost = options[parent, negated, choice]
        # Maps branch by their first move, so that one family of near misses cannot fill the beam.
        first_move = (branch[parent] < 0) & ((choice != variable) | (negated > 0))
        branch = np.where(first_move, (2 * depth + negated) * size + choice, branch[parent])
        kept = _survivors(cost, branch, width)
        source = np.column_stack([source[parent[kept]], choice[kept]])
        sign = np.column_stack([sign[parent[kept]], 1 - 2 * negated[kept]]).astype(np.float32)
        cost, branch = cost[kept], branch[kept]
    best, places = np.argsort(cost), np.argsort(order)
    return Proposals(source[best][:, places], sign[best][:, places])


def _single_costs(target: Moments, moving: Moments, allowed: np.ndarray) -> np.ndarray:
    """`(2, variables, variables)`, laid out as `allowed` is."""
    even = np.square(target.even[:, None] - moving.even).clip(max=4).sum(2)
    odd = [np.square(target.odd[:, None] - sign * moving.odd).sum(2) for sign in (1, -1)]
    return np.where(allowed, even + np.stack(odd), np.inf).astype(np.float32)


def _order(moments: Moments, allowed: np.ndarray) -> list[int]:
    """Variables with no choice first; then always the one most tied to those already placed."""
    ties = np.square(moments.pairs).sum(0)
    pull = 1e-3 * ties.sum(1) + 1e6 * (allowed.sum((0, 2)) == 1)
    order = []
    for _ in ties:
        order.append(int(pull.argmax()))
        pull += ties[order[-1]]
        pull[order[-1]] = -np.inf
    return order


def _survivors(cost: np.ndarray, branch: np.ndarray, width: int) -> np.ndarray:
    """An equal share of the beam for each of the best branches, and for the map yet to move."""
    ranked = np.lexsort((cost, branch))
    _, firsts, counts = np.unique(branch[ranked], return_index=True, return_counts=True)
    best = np.where(branch[ranked[firsts]] < 0, -np.inf, cost[ranked[firsts]])
    chosen = np.argsort(best)[:BRANCHES]
    share = max(1, width // len(chosen))
    return np.concatenate([ranked[firsts[i] : firsts[i] + min(share, counts[i])] for i in chosen])
