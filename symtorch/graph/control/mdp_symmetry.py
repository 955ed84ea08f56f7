"""The symmetry of a finite MDP, found as the symmetry of a graph."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symtorch.graph.control.mdp import FiniteMDP
from symtorch.graph.structure.decomposition import decompose
from symtorch.graph.structure.hashing import classes, distinct

# FrozenLake slips with the chances 1/3 and (1 - 1/3) / 2, which differ in their last bit.
SIGNIFICANT_BITS = 40


class MDPOrbits(NamedTuple):
    """What the automorphisms of an MDP can exchange.

    Attributes:
        state: (states,) orbit ids.
        pair: (states, actions) orbit ids, or -1 where an action is not allowed. This is the
            ``symmetry`` that a ``TabularLearner`` takes.
        log10_order: The base-10 logarithm of the number of automorphisms.
    """

    state: Tensor
    pair: Tensor
    log10_order: float


def mdp_orbits(mdp: FiniteMDP) -> MDPOrbits:
    """The orbits under every renaming of states, and of each state's actions, that keeps the table.

    Probabilities, rewards and termination all count, so Q* is constant on each orbit of pairs. The
    group is never listed. Numbers that agree to 12 digits are equal.
    """
    if not isinstance(mdp, FiniteMDP):
        raise ValueError(f"expected a FiniteMDP, such as FiniteMDP.from_env(env), not {mdp!r:.60}")
    states, actions = mdp.shape
    pairs, pair_of_row = np.unique(mdp.pair, return_inverse=True)
    results = mdp.outcomes[["next_state", "reward", "terminated"]].copy()
    results["reward"] = _rounded(results["reward"])
    results, result_of_row = distinct(results)

    # Three layers of nodes, with edges from a state to its pairs, to their results, to a state.
    first_result = states + len(pairs)
    size = first_result + len(results)
    source = [pairs // actions, states + pair_of_row, np.arange(first_result, size)]
    target = [np.arange(states, first_result), first_result + result_of_row, results["next_state"]]
    weight = np.concatenate([np.ones(len(pairs)), _rounded(mdp.probability), np.ones(len(results))])
    colour = np.zeros((size, 2))
    colour[states:first_result, 0] = 1
    colour[first_result:] = np.column_stack([2 + results["terminated"], results["reward"]])
    edge_index = np.stack([np.concatenate(source), np.concatenate(target)])
    found = decompose(torch.tensor(edge_index), size, torch.tensor(weight), torch.tensor(colour))

    orbit = np.full(states * actions, -1)
    orbit[pairs] = classes(found.orbit[states:first_result].numpy())
    return MDPOrbits(found.orbit[:states], torch.tensor(orbit).view(mdp.shape), found.log10_order)


def _rounded(numbers: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(numbers)
    return np.ldexp(np.round(np.ldexp(fraction, SIGNIFICANT_BITS)), exponent - SIGNIFICANT_BITS)
