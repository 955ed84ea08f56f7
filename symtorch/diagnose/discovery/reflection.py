"""What a robot's mirror does to a task's actions and settings, learnt from twin episodes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.discovery.pairing import EntryMap, middles, same_leaf
from symtorch.diagnose.state.twins import Episode, Theatre, unchanged
from symtorch.robot import Mirror
from symtorch.robot.matching import pair_up

NUDGED_STATES = 2
MAX_FLIPPED, MAX_SWAPPED = 24, 6
# A change to the settings must take away this share of the mismatch, unless that is already slight.
GAIN, SLIGHT = 0.1, 1e-6


class Reflection:
    """A mirror of a task's state and of its actions.

    Args:
        trial: A few short episodes to learn from.

    Attributes:
        outcome_error: How far rewards and ends in the twins are from the real ones.
        motion_error: The same for the simulator's velocities.
    """

    def __init__(self, theatre: Theatre, mirror: Mirror, trial: Sequence[Episode]) -> None:
        self._theatre, self._mirror, self._trial = theatre, mirror, trial
        self._space = theatre.player.spaces.action_space
        self._columns, size = Columns(self._space, "action"), len(theatre.settings)
        self._nq, self._nv = theatre.physics.model.nq, theatre.physics.model.nv
        self._settings = EntryMap(np.arange(size), np.ones(size), np.zeros(size))
        self._actions = self._match_actions()
        self.outcome_error, self.motion_error = self._match_settings()

    def twin(self, episode: Episode, luck: int = 0) -> Episode:
        return self._theatre.twin(episode, self._state, self._action, luck)

    def declare_action(self) -> Any:
        if isinstance(self._space, Discrete):
            pairs = enumerate(self._actions.source.tolist())
            swaps = np.array([(a, b) for a, b in pairs if a < b]) + self._space.start
            return {"swap": swaps.tolist()} if len(swaps) else {}
        return self._actions.declare(self._space)

    def _state(self, state: np.ndarray) -> np.ndarray:
        qpos, qvel, rest = np.split(self._settings(state), [self._nq, self._nq + self._nv])
        return np.concatenate([*self._mirror.state(qpos, qvel), rest])

    def _action(self, action: Any) -> Any:
        if isinstance(self._space, Discrete):
            return self._actions.source[action - self._space.start] + self._space.start
        return self._columns.decode(self._actions(self._columns.encode(action)))

    def _match_actions(self) -> EntryMap:
        """Pair the actions by what they do, since a task may scale, shuffle or filter them."""
        if isinstance(self._space, Discrete):
            values = self._space.start + np.arange(self._space.n)
            ours, theirs = (self._responses(values, mirrored) for mirrored in (False, True))
            source = pair_up(_distances(ours, theirs))
            return EntryMap(source, np.ones(len(source)), np.zeros(len(source)))
        middle, bounds = middles(self._columns), self._columns.bounds()
        nudges = np.diag(np.minimum(np.ptp(bounds, axis=0) / 4, 1e6))
        nudges[nudges == 1e6] = 0.5
        still, up, down = ([*map(self._columns.decode, middle + k * nudges)] for k in (0, 1, -1))
        ours = self._responses(still[:1] + up, False)
        theirs = self._responses(still[:1] + up + down, True)
        misses = _distances(ours[1:] - ours[0], theirs[1:] - theirs[0])
        misses = np.array(np.split(misses, 2, axis=1))
        entries, same = np.arange(len(middle)), np.eye(len(middle))
        # An entry that does nothing stays as it is.
        costs = np.where(same_leaf(self._columns) | (same > 0), misses.min(0) - 1e-9 * same, np.inf)
        source = pair_up(costs)
        both = misses[:, entries, source] + misses[:, source, entries]
        sign = np.where(both[1] < both[0], -1.0, 1.0)
        return EntryMap(source, sign, middle - sign * middle[source])

    def _responses(self, actions: Any, mirrored: bool) -> np.ndarray:
        """`(actions, numbers)`: the velocities after each action, as the mirror shows them."""
        starts = self._trial[:NUDGED_STATES]
        return np.array(
            [np.ravel([self._response(e, a, mirrored) for e in starts]) for a in actions]
        )

    def _response(self, episode: Episode, action: Any, mirrored: bool) -> np.ndarray:
        # Two steps from one state, as an action may take effect late.
        start = episode._replace(steps=episode.steps[:1] * 2, states=episode.states[[0, 0]])
        twin = self._theatre.twin(start, self._state if mirrored else unchanged, lambda _: action)
        return self._velocities(twin.states[-1] if mirrored else self._state(twin.states[-1]))

    def _velocities(self, states: np.ndarray) -> np.ndarray:
        return states[..., self._nq : self._nq + self._nv]

    def _match_settings(self) -> tuple[float, float]:
        """Change one setting at a time, for as long as that brings the twins' rewards nearer."""
        errors = self._errors()
        while errors[0] > SLIGHT:
            before = best = self._settings
            least = errors
            for changes in (self._flips(before), self._swaps(before)):
                for self._settings in changes:
                    if sum(tried := self._errors()) < min(sum(least), (1 - GAIN) * sum(errors)):
                        best, least = self._settings, tried
                if best is not before:
                    break
            self._settings, errors = best, least
            if best is before:
                break
        return errors

    def _groups(self) -> list[np.ndarray]:
        """The settings, with the copies of one together."""
        entries = np.flatnonzero(self._theatre.settings)
        values = np.vstack([each.states[:, entries] for each in self._trial]).astype(np.float32)
        label = np.unique(values, axis=1, return_inverse=True)[1].ravel()
        return sorted((entries[label == each] for each in np.unique(label)), key=min)

    def _flips(self, settings: EntryMap) -> Iterator[EntryMap]:
        """Negate a command, or put a gait's clock on by half a cycle, in radians or in cycles."""
        for group in self._groups()[:MAX_FLIPPED]:
            yield _changed(settings, group, group, -settings.sign[group])
            if np.diff(self._trial[0].states[:, group[0]]).all():
                yield from (_changed(settings, group, group, 1, half) for half in (np.pi, 0.5))

    def _swaps(self, settings: EntryMap) -> Iterator[EntryMap]:
        groups = [each for each in self._groups() if (settings.source[each] == each).all()]
        for a, b in combinations(groups[:MAX_SWAPPED], 2):
            if len(a) == len(b):
                yield from (_changed(settings, np.r_[a, b], np.r_[b, a], sign) for sign in (1, -1))

    def _errors(self) -> tuple[float, float]:
        """Mean errors, in units of how much each quantity varies."""
        outcomes, motions, changes = [], [], []
        for episode in self._trial:
            twin = self.twin(episode)
            # The first reward may depend on what the task noted at its reset.
            pairs = list(zip(episode.steps, twin.steps, strict=False))[1:]
            outcomes += [
                (a.reward, a.reward - b.reward, a.terminated ^ b.terminated) for a, b in pairs
            ]
            if len(twin.steps) == len(episode.steps):
                before, after = (
                    self._velocities(self._state(each)) for each in episode.states[-2:]
                )
                motions.append(after - self._velocities(twin.states[-1]))
                changes.append(after - before)
        if not (outcomes and motions):
            return np.inf, np.inf
        reward, miss, ended = np.abs(outcomes).T
        outcome = (
            miss.mean() / (np.std(outcomes, 0)[0] + 1e-6 * reward.max() + 1e-12) + ended.mean()
        )
        motion = np.abs(motions).mean(0) / (np.abs(changes).mean(0) + 1e-9)
        return float(outcome), float(motion.mean())


def _distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """`(ours, theirs)`: between rows, with each column in units of its spread."""
    unit = np.sqrt(np.square(ours).mean(0)) + 1e-9
    return np.array([np.linalg.norm((theirs - each) / unit, axis=1) for each in ours])


def _changed(
    settings: EntryMap, entries: np.ndarray, source: np.ndarray, sign: Any, offset: float = 0.0
) -> EntryMap:
    parts = [each.copy() for each in settings[:3]]
    for part, value in zip(parts, (source, sign, offset), strict=True):
        part[entries] = value
    return EntryMap(*parts)
