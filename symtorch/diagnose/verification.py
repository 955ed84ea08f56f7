"""`verify`: does a symmetry hold in an environment, or in recorded transitions?"""

import math
from typing import Any

from symtorch.diagnose.data.play import Budget, Progress
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import read_transitions, row_limit
from symtorch.diagnose.judging.evidence import Evidence
from symtorch.diagnose.probe import EFFORT, FALSE_FAILS, Probe
from symtorch.diagnose.report import Report
from symtorch.episodes import holds_episodes, transitions_of
from symtorch.symmetry import Spaces, Symmetry, SymmetryError

STEPS = 50_000
SECONDS = 15
# The rest of the time is for weighing what was played.
PLAYING = 0.55


def verify(
    env: Any,
    symmetry: Symmetry,
    seed: int = 0,
    *,
    steps: int | None = None,
    seconds: float | None = None,
    tolerance: float | None = None,
    exact: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Test that a symmetry keeps a task's dynamics, masks, reward and termination.

    A verdict covers:

    - **The whole group.** Up to five generators, permutations, rotations and shifts are tested
      alone. Then each step gets a random element of the whole group, since small errors compound.
      Rewards must scale by η, or be those that a symmetry of the dynamics alone relabels with.
    - **The region of the data.** Where the group has shifts, mirrors and turns are taken about the
      middle of the data, so they are judged on the table and not beyond it. A stated tolerance is
      for the images that stay in that region, and so not for those behind a wall.
    - **Rare rewards and terminations**, by their size and not their share of the steps. Most
      episodes hold their random actions for several steps, which reaches further. Where the state
      can be set, play goes on from the rarest states seen. `compute_reward` is asked about the
      goals that hindsight would give.
    - **Only a reward that was exercised.** One that was always 0 is inconclusive, and a constant
      one counts once episodes have terminated. Under half of the mapped states being reached is
      inconclusive too.
    - **Masks.** No illegal action is sent, and a mapped state must have the mapped mask.

    It uses the first of these methods that applies, and the report names it:

    - **The transition table** `P` of a toy text task with no masks and no wrapper that changes
      anything. This is exact.
    - **Setting the state**, and stepping from it and from its image. This is exact; where steps are
      random, the distributions of what follows are compared. The state is set by `set_observation`,
      in a MuJoCo simulation that the environment holds, or in attributes that the observation
      shows: scaled, summed, as a sine and cosine, or in a robot's own frame. A robot whose heading
      is hidden faces forward. Setting it must first reproduce steps that were played, through all
      the wrappers. So a wrapper with memory leaves only statistics, as do MinAtar and ALE, whose
      states cannot be built from a picture.
    - **Identical states**, in grids and games. Where they recur only early in an episode, a third
      of the steps go to episodes of two steps, which can refute a symmetry but not confirm it.
    - **Nearby states.** Each step is compared with its nearest mapped step, and with a real one as
      far away, after a fitted model has evened out the gap. In a wide observation no two states are
      near, so a map that breaks an entry's correlations is inconclusive.

    Statistics hold with 95% confidence, and treat episodes, or pieces of long ones, as independent.
    They compare each component apart, so they miss an asymmetry that lies only in how two
    components' noise is correlated. From few or noisy events they can rule out only the loss of 30%
    of them.

    A symmetry that states no tolerance claims to be exact. A clear violation below 0.05 then makes
    it inconclusive, and contradictions between identical states fail it however rare they are. It
    is also inconclusive if it only exchanges values or actions whose reward is noisy, such as two
    of Blackjack's cards: no sample can show those to be worth the same.

    Args:
        env: A Gymnasium environment, which is reset and stepped with random legal actions. Or
            recorded transitions: a mapping of `obs`, `action`, `reward`, `next_obs`, `terminated`
            and perhaps `action_mask` and `next_action_mask` to tensors or arrays `(rows, ...)`, in
            time order; or a Minari dataset, or episodes in its layout.
        symmetry: Any symmetry on the same spaces.
        seed: Fixes the episodes and the actions.
        steps: The most environment steps to take. At most 2^25 observed numbers are held, so large
            images get fewer.
        seconds: Roughly the most CPU time to take; a slow environment then gets fewer steps. With
            neither limit given, they are 50,000 steps and 15 seconds. Only when time runs out can
            two checks with one seed differ.
        tolerance: The violation to accept, in place of the symmetry's or the default.
        exact: Whether to use the simulator's state, its transition table or its `compute_reward`,
            and not `reset` and `step` alone.
        progress: Called now and then with the number of steps taken.

    Raises:
        EnvironmentCrash: The environment raised an error.
    """
    if not isinstance(symmetry, Symmetry):
        raise SymmetryError(f"expected a symmetry, as from load_symmetry, not {symmetry!r:.80}")
    if tolerance is not None and not 0 <= tolerance < float("inf"):
        raise SymmetryError(f"the tolerance must be a number from 0 up, not {tolerance}")
    spaces = Spaces.of(symmetry)
    if holds_episodes(env):
        env = transitions_of(env, row_limit(spaces))
    if hasattr(env, "keys"):
        real = Sample(spaces, read_transitions(env, spaces, row_limit(spaces)))
        return Evidence.in_transitions(real, EFFORT).weigh(symmetry, FALSE_FAILS, tolerance)
    symmetry.require_fit(env)
    return Probe(env, seed, budget_for(steps, seconds, progress), exact).check(symmetry, tolerance)


def budget_for(
    steps: int | None = None, seconds: float | None = None, progress: Progress | None = None
) -> Budget:
    """The budget of a call to `verify`."""
    if seconds is None:
        seconds = SECONDS if steps is None else math.inf
    if not seconds > 0:
        raise SymmetryError(f"seconds must be positive, not {seconds}")
    return Budget(STEPS if steps is None else steps, PLAYING * seconds, progress)
