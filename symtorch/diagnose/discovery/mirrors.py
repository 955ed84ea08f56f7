"""Finding the symmetries of a MuJoCo task that come from the mirrors of its model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from symtorch.diagnose.columns import Columns
from symtorch.diagnose.discovery.pairing import fit_entry_map
from symtorch.diagnose.discovery.reflection import Reflection
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.discovery.twin_check import TwinCheck
from symtorch.diagnose.evidence import Evidence
from symtorch.diagnose.probe import EFFORT, FALSE_FAILS
from symtorch.diagnose.report import Report
from symtorch.diagnose.state.access import attributes_of
from symtorch.diagnose.state.twins import Change, Episode, Theatre, unchanged
from symtorch.robot import Mirror
from symtorch.symmetry import Symmetry

TRIALS, TRIAL_LENGTH = 8, 4
EPISODE, FALL, LONG_EPISODE = 32, 4, 64
# Shares of the steps that are set aside for the mirrors.
FITTING, CONFIRMING = 0.025, 0.05
# A lopsided robot's errors in reward and observation, for each unit of its error in motion.
LEEWAY, MAX_TOLERANCE = 10, 0.3
SLIGHT = 0.02
SHOVES, SHOVE = 0.05, np.array([1, 1, 1, 5, 5, 5])


class MirrorSearch:
    """Plays the task in each mirror, reads off the map of its observations, and checks that."""

    def __init__(self, search: Search, mirrors: Sequence[Mirror], seed: int, steps: int) -> None:
        self._search, self._mirrors, self._steps = search, mirrors, steps
        self._skeleton, player = mirrors[0].skeleton, search.probe.player
        self._theatre, self._spaces = Theatre(player, attributes_of(player), seed), player.spaces

    def run(self) -> None:
        theatre = self._theatre
        try:
            theatre.find_settings([theatre.play(EPISODE // 2) for _ in range(TRIALS)])
            trial = [theatre.play(TRIAL_LENGTH) for _ in range(TRIALS)]
            faults = [self._try(mirror, trial) for mirror in self._mirrors]
        finally:
            theatre.leave()
        if all(faults):
            self._search.warn(f"The robot has a mirror, but {faults[0]}.")

    def _try(self, mirror: Mirror, trial: list[Episode]) -> str:
        """Add a mirror's map to the group, or say why not."""
        search, actions = self._search, len(Columns(self._spaces.action_space))
        if not search.affords(int((4 * FITTING + 3 * CONFIRMING) * self._steps) + 50 * actions):
            return "the steps ran out"
        reflection = Reflection(self._theatre, mirror, trial)
        # MuJoCo sets the softness of contacts at the rest pose, so a lopsided one tells too.
        lopsided = bool(mirror.asymmetries or mirror.offsets or mirror.error > 1e-6)
        leeway = min(MAX_TOLERANCE, LEEWAY * reflection.motion_error) * lopsided
        if reflection.outcome_error > SLIGHT + leeway:
            return "the task's rewards or terminations do not keep to it"
        generator = {"obs": self._fit(reflection), "action": reflection.declare_action()}
        declaration = search.with_part("generators", generator)
        if (part := search.load({"generators": [generator]})) is None:
            return "its map leaves the task's spaces"
        if (whole := search.load(declaration)) is not None and whole.order == search.group.order:
            return ""
        report = self._check(part, reflection, leeway, int(CONFIRMING * self._steps))
        if report.verdict == "inconclusive":
            report = self._check(part, reflection, leeway, search.probe.budget.steps_left // 4)
        return "" if search.adopt(declaration, report) else report.cause

    def _fit(self, reflection: Reflection) -> Any:
        columns = Columns(space := self._spaces.observation_space)
        pairs = [
            (columns.encode(ours.next_obs), columns.encode(theirs.next_obs))
            for each in self._varied_episodes
            for ours, theirs in zip(each.steps, reflection.twin(each).steps, strict=False)
        ]
        real, twin = np.array(pairs).swapaxes(0, 1)
        return fit_entry_map(real, twin, columns).declare(space)

    def _check(self, part: Symmetry, reflection: Reflection, leeway: float, steps: int) -> Report:
        """By `verify`'s own check where that is exact, or else by fresh twins."""
        probe = self._search.probe
        if probe.simulator is not None and probe.simulator.exact:
            self._theatre.leave()
            probe.simulator.allowance, evidence = steps, probe.evidence
        else:
            episodes = self._episodes(steps, LONG_EPISODE, self._shove)
            twins = TwinCheck(self._theatre, episodes, reflection, part, probe.played)
            evidence = Evidence(twins, recorded=probe.played, effort=EFFORT)
        report = evidence.weigh(part, FALSE_FAILS)
        if report.verdict != "holds" and report.tolerance < leeway and report.violation < leeway:
            return evidence.weigh(part, FALSE_FAILS, leeway)
        return report

    @cached_property
    def _varied_episodes(self) -> list[Episode]:
        steps = int(FITTING * self._steps)
        falls = self._episodes(steps, FALL, self._topple) if self._skeleton.floats else []
        return self._episodes(steps, EPISODE) + falls

    def _episodes(self, steps: int, length: int, disturb: Change = unchanged) -> list[Episode]:
        episodes = []
        while steps > 0:
            episodes.append(self._theatre.play(min(length, steps), disturb))
            steps -= len(episodes[-1].steps)
        return episodes

    @cached_property
    def _base(self) -> tuple[int, int]:
        """Where the floating base's position and velocity begin in the state."""
        model, joint = self._skeleton.model, self._skeleton.root.joint
        return model.jnt_qposadr[joint], model.nq + model.jnt_dofadr[joint]

    def _topple(self, state: np.ndarray) -> np.ndarray:
        """Throw the robot down in any attitude, so that even its head and back meet the floor."""
        (place, speed), rng = self._base, self._theatre.rng
        state, attitude = state.copy(), rng.normal(size=4)
        # It must arrive as the step ends, or it will have bounced off by then.
        low, high = np.sort(rng.uniform(-0.2, 0.8, 2)) * self._skeleton.size
        seconds = max(self._theatre.step_time, self._skeleton.model.opt.timestep)
        state[place + 2], state[speed + 2] = high, (low - high) / seconds
        state[place + 3 : place + 7] = attitude / np.linalg.norm(attitude)
        return state

    def _shove(self, state: np.ndarray) -> np.ndarray:
        """Now and then, so that some episodes end in a fall."""
        state, rng = state.copy(), self._theatre.rng
        if self._skeleton.floats and rng.random() < SHOVES:
            state[self._base[1] : self._base[1] + 6] += rng.normal(0, SHOVE)
        return state
