"""`discover`: find a task's symmetries from its transitions alone."""

from typing import TYPE_CHECKING, Any

from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.data.play import Budget, Progress
from symtorch.diagnose.discovery.generators import find_generators, prune_generators
from symtorch.diagnose.discovery.permutations import find_permutations
from symtorch.diagnose.discovery.result import Discovered, DiscoveredSymmetry
from symtorch.diagnose.discovery.rotations import find_rotations
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.discovery.shifts import coordinates, find_shifts
from symtorch.diagnose.probe import Plan, Probe
from symtorch.diagnose.state.physics import Physics
from symtorch.diagnose.verification import STEPS
from symtorch.environments import layers
from symtorch.symmetry import Spaces

if TYPE_CHECKING:
    from symtorch.robot import Mirror

__all__ = ["Discovered", "DiscoveredSymmetry", "discover"]

# Proposals come from the moments of plain play, and many candidates share what is left.
PLAN = Plan(first_play=0.5, exploring=0.07, replays=0.2)
# The share of the steps that is set aside for the mirrors of a MuJoCo model.
WIDE_SHARE, NARROW_SHARE, MIN_MIRROR_STEPS = 0.6, 0.25, 5_000
# In a robot's observation that is wider than this, a blind search adds nothing but time.
NARROW = 16


def discover(
    env: Any,
    seed: int = 0,
    *,
    steps: int = STEPS,
    exact: bool = True,
    progress: Progress | None = None,
) -> Discovered:
    """Search for symmetries by random play, and return the group of those that pass a check.

    The group has order 1 where none holds, and its `caveats` say where the search fell short. It
    has a `tolerance` where the simulator shows a map to be only nearly exact. The search covers:

    - The mirrors of a MuJoCo model, which take at least 5,000 steps. If the observation has over 16
      entries, and the robot floats or one of its mirrors holds, only shifts are sought beside them.
    - All reorderings of three or more rows or blocks, with special rows left in place, among up to
      1,024 entries.
    - Signed permutations of a Box, and reflections about the middle of its bounds, for up to 400
      entries, or 128 of an image, and 1,024 elements.
    - Permutations of up to 400 values of a Discrete, or of each MultiDiscrete component. Actions
      that do the same thing are found to be interchangeable.
    - Flips, quarter turns and transposes of images of any size.
    - Rotations of pairs or triples whose quarter turn it has found.
    - Where the state can be set, shifts of up to 300 sets of unbounded entries. Also rotations of
      raw angles and quaternions, from the simulator's Jacobians, among at most 64 varying entries
      and with a vector's entries at most 8 apart; not those of Euler angles.

    It does not move entries between the keys of a Dict, or entries that the play hardly varied. A
    strongly lopsided start can hide a map.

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
    physics = Physics.inside(layers(env)[-1]) if exact and steps >= MIN_MIRROR_STEPS else None
    mirrors = _model_mirrors(physics) if physics else []
    wide = len(Columns(Spaces.of(env).observation_space)) > NARROW if mirrors else False
    set_aside = int(steps * (WIDE_SHARE if wide else NARROW_SHARE)) if mirrors else 0
    search = Search(Probe(env, seed, Budget(steps - set_aside, progress=progress), exact, PLAN))
    search.probe.budget.steps += set_aside
    if doubt := search.probe.evidence.unpaid():
        search.warn(f"No map could be confirmed, as {doubt}.")
    elif physics and mirrors and _settle_by_mirrors(search, mirrors, seed, set_aside):
        find_shifts(search, [], coordinates(search, physics))
    else:
        sets = find_permutations(search)
        find_generators(search, sets)
        turns = find_rotations(search)
        find_shifts(search, sets)
        prune_generators(search, turns)
    if progress is not None:
        progress(steps)
    return search.result()


def _model_mirrors(physics: Physics) -> list[Mirror]:
    from symtorch.robot import find_mirrors  # MuJoCo is optional.

    try:
        return find_mirrors(physics.model)
    except ValueError:  # The model is past a limit, and the search goes on without it.
        return []


def _settle_by_mirrors(search: Search, mirrors: list[Mirror], seed: int, steps: int) -> bool:
    """Add the mirrors that the task keeps; return whether a blind search would be pointless."""
    from symtorch.diagnose.discovery.mirrors import MirrorSearch

    if search.real.masked:  # A twin might be sent an illegal action.
        return False
    MirrorSearch(search, mirrors, seed, steps).run()
    return search.real.width > NARROW and (search.group.order != 1 or mirrors[0].skeleton.floats)
