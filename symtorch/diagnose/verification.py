"""`verify`: does a symmetry hold in an environment, or in recorded transitions?"""

from dataclasses import replace
from typing import Any

import numpy as np

from symtorch.diagnose.evidence import Effort, Evidence, element_count
from symtorch.diagnose.report import Report
from symtorch.diagnose.sample import Sample
from symtorch.diagnose.simulator import CONTROL_ROWS, Simulator, state_access
from symtorch.diagnose.table import Table, transition_table
from symtorch.diagnose.transitions import (
    MIN_ROWS,
    Player,
    Progress,
    read_transitions,
    row_limit,
    stack_steps,
)
from symtorch.symmetry import Spaces, Symmetry, SymmetryError

STEPS = 50_000
MIN_STEPS = 1_000
EFFORT = Effort(rows=2**30, anchors=2**30, features=384)
FALSE_FAILS = 0.001


def verify(
    env: Any,
    symmetry: Symmetry,
    seed: int = 0,
    *,
    steps: int = STEPS,
    tolerance: float | None = None,
    exact: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Test that a symmetry keeps a task's dynamics, reward and termination.

    Args:
        env: A Gymnasium environment, which is reset and stepped with random actions. Or recorded
            transitions: a mapping of `obs`, `action`, `reward`, `next_obs` and `terminated` to
            tensors or arrays `(rows, ...)`, in time order.
        symmetry: Any symmetry on the same spaces.
        seed: Fixes the episodes and the actions.
        steps: The most environment steps to take.
        tolerance: The violation to accept, in place of the symmetry's or the default.
        exact: Whether to use the simulator's state or transition table where there is one.
        progress: Called now and then with the number of steps taken.
    """
    if not isinstance(symmetry, Symmetry):
        raise SymmetryError(f"expected a symmetry, as from load_symmetry, not {symmetry!r:.80}")
    if tolerance is not None and not 0 <= tolerance < float("inf"):
        raise SymmetryError(f"the tolerance must be a number from 0 up, not {tolerance}")
    if hasattr(env, "keys"):
        spaces = Spaces.of(symmetry)
        real = Sample(spaces, read_transitions(env, spaces, row_limit(spaces)))
        return Evidence.recorded(real, EFFORT).weigh(symmetry, FALSE_FAILS, tolerance)
    symmetry.require_fit(env)
    probe = Probe(env, seed, steps, progress)
    if exact:
        # Replays share what is left: one of the real transitions, and one for each element.
        replays = (probe.steps_left - 2 * CONTROL_ROWS) // (element_count(symmetry) + 1)
        probe.seek_exact_answers(replays)
    return probe.check(symmetry, tolerance)


class Probe:
    """An environment and the transitions played in it, against which symmetries are checked.

    It starts by playing a fifth of its budget of steps. Unless `seek_exact_answers` succeeds, the
    first check plays the rest.
    """

    def __init__(self, env: Any, seed: int, steps: int, progress: Progress | None = None) -> None:
        if hasattr(env, "num_envs"):
            raise SymmetryError("pass one environment, not a vector of them")
        if steps < MIN_STEPS:
            raise SymmetryError(f"a check needs at least {MIN_STEPS:,} steps, not {steps}")
        if seed < 0:
            raise SymmetryError(f"the seed must not be negative, as {seed} is")
        self._player = player = Player(env, seed, progress)
        self._budget = min(steps, max(MIN_STEPS, row_limit(player.spaces)))
        player.reset()
        self._access = access = state_access(env)
        self._states: list[np.ndarray] = []
        record = None if access is None else lambda: self._states.append(access.read())
        self._played = player.play(self._budget // 5, record)
        self._sample = self._stacked()
        self._evidence: Evidence | None = None

    @property
    def steps(self) -> int:
        """The environment steps taken so far."""
        return self._player.steps

    @property
    def steps_left(self) -> int:
        return self._budget - self.steps

    def seek_exact_answers(self, replays: int) -> bool:
        """Use the table, or the simulator with so many steps an element, if either proves true."""
        first = self._sample
        if (offered := transition_table(self._player.env)) is not None:
            table = Table(offered, first)
            self._evidence = Evidence(table) if table.prepare() else None
        elif self._access is not None and replays >= MIN_ROWS:
            simulator = Simulator(self._player, self._access, first, np.array(self._states))
            self._evidence = Evidence(simulator) if simulator.prepare(replays) else None
        return self._evidence is not None

    def play(self, steps: int) -> Sample:
        """Play so many more steps, and return all that were played."""
        if steps > 0:
            self._played += self._player.play(steps)
            self._sample = self._stacked()
        return self._sample

    def check(self, symmetry: Symmetry, tolerance: float | None = None) -> Report:
        if self._evidence is None:
            self._evidence = Evidence.recorded(self.play(self.steps_left), EFFORT)
        return replace(self._evidence.weigh(symmetry, FALSE_FAILS, tolerance), steps=self.steps)

    def _stacked(self) -> Sample:
        sample = Sample(self._player.spaces, stack_steps(self._player.spaces, self._played))
        sample.require_finite()
        return sample
