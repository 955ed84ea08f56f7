"""`discover`: find a task's symmetries from its transitions alone."""

from typing import Any

from symtorch.diagnose.discovery.generators import find_generators, prune_generators
from symtorch.diagnose.discovery.permutations import find_permutations
from symtorch.diagnose.discovery.result import Discovered, DiscoveredSymmetry
from symtorch.diagnose.discovery.rotations import find_rotations
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.discovery.shifts import find_shifts
from symtorch.diagnose.play import Budget, Progress
from symtorch.diagnose.probe import Plan, Probe
from symtorch.diagnose.verification import STEPS

__all__ = ["Discovered", "DiscoveredSymmetry", "discover"]

# Proposals come from the moments of plain play, and many candidates share what is left.
PLAN = Plan(first_play=0.5, exploring=0.07, replays=0.2)


def discover(
    env: Any,
    seed: int = 0,
    *,
    steps: int = STEPS,
    exact: bool = True,
    progress: Progress | None = None,
) -> Discovered:
    """Search for symmetries by random play, and return the group of those that pass a check.

    It tries all reorderings of rows and blocks, signed permutations of entries, permutations of
    discrete values, flips and turns of images, rotations and shifts. The group has order 1 where
    none holds, and its `caveats` say where the search fell short.

    Args:
        env: A Gymnasium environment. Neither its id nor the catalogue is consulted.
        seed: Fixes the episodes and the actions.
        steps: The most environment steps to take.
        exact: Whether to use the simulator's state, its transition table or its `compute_reward`,
            and not `reset` and `step` alone.
        progress: Called now and then with the number of steps taken.

    Raises:
        EnvironmentCrash: The environment raised an error.
    """
    search = Search(Probe(env, seed, Budget(steps, progress=progress), exact, PLAN))
    if doubt := search.probe.evidence.unpaid():
        search.warn(f"No map could be confirmed, as {doubt}.")
    else:
        sets = find_permutations(search)
        find_generators(search, sets)
        turns = find_rotations(search)
        find_shifts(search, sets)
        prune_generators(search, turns)
    if progress is not None:
        progress(steps)
    return search.result()
