"""`verify`: does a symmetry hold in an environment, or in recorded transitions?"""

import math
from typing import Any

from symtorch.diagnose.evidence import Evidence
from symtorch.diagnose.play import Budget, Progress
from symtorch.diagnose.probe import EFFORT, FALSE_FAILS, Probe
from symtorch.diagnose.report import Report
from symtorch.diagnose.sample import Sample
from symtorch.diagnose.transitions import read_transitions, row_limit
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

    Args:
        env: A Gymnasium environment, which is reset and stepped with random legal actions. Or
            recorded transitions: a mapping of `obs`, `action`, `reward`, `next_obs`, `terminated`
            and perhaps `action_mask` and `next_action_mask` to tensors or arrays `(rows, ...)`, in
            time order; or a Minari dataset, or episodes in its layout.
        symmetry: Any symmetry on the same spaces.
        seed: Fixes the episodes and the actions.
        steps: The most environment steps to take.
        seconds: Roughly the most CPU time to take; a slow environment then gets fewer steps. With
            neither limit given, they are 50,000 steps and 15 seconds.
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
