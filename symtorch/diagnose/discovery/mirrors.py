"""Finding the symmetries of a MuJoCo task that come from the mirrors of its model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.data.play import EnvironmentCrash
from symtorch.diagnose.data.transitions import MIN_ROWS
from symtorch.diagnose.discovery.pairing import fit_entry_map
from symtorch.diagnose.discovery.reflection import Reflection
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.discovery.twin_check import TwinCheck
from symtorch.diagnose.judging.evidence import Evidence
from symtorch.diagnose.probe import EFFORT, FALSE_FAILS
from symtorch.diagnose.state.access import attributes_of
from symtorch.diagnose.state.falls import Falls
from symtorch.diagnose.state.twins import Episode, Theatre
from symtorch.robot import Mirror
from symtorch.robot.description import MAX_TOLERANCE
from symtorch.symmetry import Symmetry

TRIALS, TRIAL_LENGTH = 8, 4
EPISODE, LONG_EPISODE = 32, 64
# The steps to learn a map from, and to confirm it; or these shares of what is set aside, if less.
FITTING, CONFIRMING = (600, 0.05), (1500, 0.1)
# A lopsided robot's errors in observations and in rewards, for each unit of its error in motion.
LEEWAY, REWARD_LEEWAY = 10, 3
# That error is measured in a few first steps, which may all be in the air.
LEAST_LEEWAY, SLIGHT = 0.05, 0.02


class MirrorSearch:
    """Plays the task in each mirror, reads off the map of its observations, and checks that."""

    def __init__(self, search: Search, mirrors: Sequence[Mirror], seed: int, steps: int) -> None:
        self._search, self._mirrors = search, mirrors
        self._fitting, self._confirming = (
            min(most, int(share * steps)) for most, share in (FITTING, CONFIRMING)
        )
        skeleton, player = mirrors[0].skeleton, search.probe.player
        self._theatre, self._spaces = Theatre(player, attributes_of(player), seed), player.spaces
        self._falls = Falls(self._theatre, skeleton) if skeleton.floats else None

    def run(self) -> None:
        theatre = self._theatre
        try:
            theatre.find_settings([theatre.play(EPISODE // 2) for _ in range(TRIALS)])
            trial = [theatre.play(TRIAL_LENGTH) for _ in range(TRIALS)]
            faults = [self._try(mirror, trial) for mirror in self._mirrors]
        except EnvironmentCrash as crash:  # Play went well, so it refused a state that was set.
            faults = [f"in a mirrored or fallen state {crash}"]
        finally:
            theatre.leave()
        if all(faults):
            self._search.warn(f"The robot has a mirror, but {faults[0]}.")

    def _try(self, mirror: Mirror, trial: list[Episode]) -> str:
        """Add a mirror's map to the group, or say why not."""
        search, actions = self._search, len(Columns(self._spaces.action_space))
        if not search.affords(4 * self._fitting + 3 * self._confirming + 50 * actions):
            return "the steps ran out"
        reflection = Reflection(self._theatre, mirror, trial)
        # MuJoCo sets the softness of contacts at the rest pose, so a lopsided one tells too.
        lopsided = bool(mirror.asymmetries or mirror.offsets or mirror.error > 1e-6)
        excuse = reflection.motion_error if lopsided else 0.0
        leeway = min(MAX_TOLERANCE, LEAST_LEEWAY + LEEWAY * excuse) if lopsided else 0.0
        if not reflection.outcome_error <= SLIGHT + min(leeway, REWARD_LEEWAY * excuse):
            return "the task's rewards or terminations do not keep to it"
        generator = {"obs": self._fit(reflection), "action": reflection.declare_action()}
        declaration = search.with_part("generators", generator)
        if (part := search.load({"generators": [generator]})) is None:
            return "its map leaves the task's spaces"
        if (whole := search.load(declaration)) is not None and whole.order == search.group.order:
            return ""
        for evidence in self._evidence(part, reflection):
            report = evidence.weigh(part, FALSE_FAILS)
            if report.verdict != "holds" and max(report.tolerance, report.violation) < leeway:
                report = evidence.weigh(part, FALSE_FAILS, leeway)
            if report.verdict != "inconclusive":
                break
        return "" if search.adopt(declaration, report) else report.cause

    def _fit(self, reflection: Reflection) -> Any:
        columns = Columns(space := self._spaces.observation_space)
        pairs = [
            (columns.encode(ours.next_obs), columns.encode(theirs.next_obs))
            for each in self._varied_episodes
            for ours, theirs in zip(each.steps, reflection.twin(each).steps, strict=False)
        ]
        real, twin = np.array([each for each in pairs if np.isfinite(each).all()]).swapaxes(0, 1)
        return fit_entry_map(real, twin, columns).declare(space)

    def _evidence(self, part: Symmetry, reflection: Reflection) -> Iterator[Evidence]:
        """`verify`'s own if that is exact, or else fresh twins; and then all the twins that fit."""
        probe = self._search.probe
        if probe.simulator is not None and probe.simulator.exact:
            self._theatre.leave()
            probe.simulator.allowance = self._confirming
            yield probe.evidence
        else:
            yield self._twins(part, reflection, self._confirming)
        if (steps := probe.budget.steps_left // 4) >= MIN_ROWS:
            yield self._twins(part, reflection, steps)

    def _twins(self, part: Symmetry, reflection: Reflection, steps: int) -> Evidence:
        played, rough = self._search.real, steps // 3 if self._falls else 0
        calm = self._theatre.play_for(steps - rough, LONG_EPISODE)
        episodes = calm + (self._falls.trips(rough, LONG_EPISODE) if self._falls else [])
        twins = TwinCheck(self._theatre, episodes, reflection, part, played)
        return Evidence(twins, typical=twins.episode < len(calm), recorded=played, effort=EFFORT)

    @cached_property
    def _varied_episodes(self) -> list[Episode]:
        crashes = self._falls.crashes(2 * self._fitting) if self._falls else []
        return self._theatre.play_for(self._fitting, EPISODE) + crashes
