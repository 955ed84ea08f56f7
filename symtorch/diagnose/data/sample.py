"""Transitions as matrices with one column for each number, and the unit of a violation."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from symtorch.augment import RandomAugment
from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.data.events import TERMINATED, Event, find_events
from symtorch.diagnose.data.transitions import MASKS, ROLES, Transitions, take
from symtorch.symmetry import Spaces, Symmetry, SymmetryError
from symtorch.symmetry.base import Element

MIN_SEGMENTS = 96
# Shorter pieces of one episode are too much alike to count as independent.
SHORTEST_CUT = 20
MAX_LANES = 256


class Sample:
    """A batch of transitions as causes and effects.

    Args:
        like: The sample whose units and events to adopt, for one that is not typical of the task.

    Attributes:
        cause: `(rows, columns)`: the observation, then the action.
        effect: `(rows, columns)`: the next observation, any masks, the reward, then termination.
        cause_labels, effect_labels: Which columns hold discrete values, whose size means nothing.
        present_mask: The effects that hold the mask of the observation in `cause`.
    """

    def __init__(
        self, spaces: Spaces, transitions: Transitions, like: Sample | None = None
    ) -> None:
        self.spaces, self.transitions = spaces, transitions
        self.obs_columns, self.action_columns = Columns(spaces[0]), Columns(spaces[1], "action")
        obs, next_obs = (self.obs_columns.of_batch(transitions[key]) for key in ("obs", "next_obs"))
        outcome = torch.stack([transitions[key].float() for key in ("reward", "terminated")], 1)
        masks = {role: transitions[role].bool().numpy() for role in MASKS if role in transitions}
        if "next_action_mask" in masks:  # Once an episode has ended, its mask means nothing.
            masks["next_action_mask"] = masks["next_action_mask"] & (outcome[:, 1:] == 0).numpy()
        self.cause = np.hstack([obs, self.action_columns.of_batch(transitions["action"])])
        self.effect = np.hstack([next_obs, *masks.values(), outcome.numpy()])
        self.width, self.masked = obs.shape[1], bool(masks)
        self._names = [f"{role}[{i}]" for role, mask in masks.items() for i in range(mask.shape[1])]
        self._names += ["reward", "terminated"]
        self.cause_labels = np.append(self.obs_columns.labels, self.action_columns.labels)
        self.effect_labels = np.append(self.obs_columns.labels, [False] * len(self._names))
        self.present_mask = slice(self.width, self.width + masks.get(MASKS[0], obs[:, :0]).shape[1])
        if like is not None:
            self.unit, self.events = like.unit, like.events

    def __len__(self) -> int:
        return len(self.cause)

    @property
    def obs(self) -> np.ndarray:
        return self.cause[:, : self.width]

    def name(self, effect: int) -> str:
        """What a report calls this column of `effect`."""
        column = effect % self.effect.shape[1]
        if column < self.width:
            return self.obs_columns.name(column)
        return self._names[column - self.width]

    def cause_of(self, row: int) -> tuple[Any, Any]:
        """A row's observation and action, as an environment has them."""
        obs, action = self.cause[row, : self.width], self.cause[row, self.width :]
        return self.obs_columns.decode(obs), self.action_columns.decode(action)

    def mapped(self, symmetry: Symmetry, element: Element) -> Sample:
        """The image of every row, as augmentation would hand it to a learner."""
        fields = {role: role for role in ROLES}
        augment = RandomAugment(symmetry, fields, generator=torch.Generator())
        return Sample(self.spaces, augment(self.transitions, element))

    def part(self, rows: np.ndarray | slice) -> Sample:
        return Sample(self.spaces, take(self.transitions, rows))

    def untangled(self) -> Sample:
        """Where a vector's environments take strict turns, the rows of one after another's."""
        if self._continues(1).mean() < 0.5:
            for lanes in range(2, min(MAX_LANES, len(self) // 2) + 1):
                if all(self._continues(lanes, rows).mean() > 0.8 for rows in (32, None)):
                    return self.part(np.argsort(np.arange(len(self)) % lanes, stable=True))
        return self

    def excerpt(self, rows: np.ndarray, lasting: np.ndarray | None = None) -> Sample:
        """Some scattered rows in order, with the units, events and segments of the whole.

        Segments are joined where a run of `lasting` steps spans them: an object that rests on its
        goal is paid at every step, and is still one piece of evidence.
        """
        cuts = np.diff(self.segment) > 0
        if lasting is not None:
            cuts &= ~(self._continues(1) & lasting[:-1] & lasting[1:])
        excerpt = Sample(self.spaces, take(self.transitions, rows), self)
        excerpt.segment = np.unique(np.append(0, cuts.cumsum())[rows], return_inverse=True)[1]
        return excerpt

    def require_finite(self) -> None:
        for role, values in (("an observation or action", self.cause), ("an outcome", self.effect)):
            for row in np.flatnonzero(~np.isfinite(values).all(1))[:1]:
                raise SymmetryError(f"transition {row} has {role} that is NaN or infinite")

    @cached_property
    def events(self) -> list[Event]:
        return find_events(self.effect)

    @cached_property
    def change(self) -> np.ndarray:
        """`effect`, with the step's change in place of the next observation."""
        change = self.effect.copy()
        change[:, : self.width] -= self.obs
        return change

    @cached_property
    def unit(self) -> np.ndarray:
        """What a violation of 1 is in each effect: the standard deviation of a step's change.

        Where the value itself varies less than its change, or never changes, it is the value's.
        """
        spread, step = (each.std(0, dtype=np.float64) for each in (self.effect, self.change))
        size = np.abs(self.effect).max(0)
        unit = np.where(step > 1e-6 * size, np.minimum(step, spread), spread)
        unit = np.where(unit > 1e-6 * size, unit, size)
        return np.where(self.effect_labels | (unit < 1e-9), 1, unit).astype(np.float32)

    @cached_property
    def calm_unit(self) -> np.ndarray:
        """`unit` with less regard for a few violent steps; the two agree for a normal change."""
        some = self.change[:: max(1, len(self) // 4096)]
        typical = np.abs(some - np.median(some, 0)).mean(0) * (np.pi / 2) ** 0.5
        telling = (typical > self.unit / 20) & ~self.effect_labels
        return np.where(telling, np.minimum(typical, self.unit), self.unit).astype(np.float32)

    @cached_property
    def active(self) -> np.ndarray:
        """Where each effect differs from its usual value."""
        usual = np.median(self.effect[:: max(1, len(self) // 255)], 0)
        usual[TERMINATED] = 0
        return np.abs(self.effect - usual) > 1e-6 * self.unit

    @cached_property
    def switching(self) -> np.ndarray:
        """Whether each step changes a two-valued entry, such as a contact flag."""
        obs = self.obs
        flags = ((obs == obs.min(0)) | (obs == obs.max(0))).all(0)
        return (self.effect[:, : self.width][:, flags] != obs[:, flags]).any(1)

    @cached_property
    def episode(self) -> np.ndarray:
        """Each row's episode: one ends where the next row does not start from its outcome."""
        return np.append(0, np.cumsum(~self._continues(1)))

    @cached_property
    def segment(self) -> np.ndarray:
        """Episodes, with long ones cut up: the stretches that count as independent evidence."""
        age = np.arange(len(self))
        # Where rows of a vector of environments stay tangled, only time separates them.
        if self.episode[-1] < len(self) / 2:
            age -= np.searchsorted(self.episode, self.episode)
        return np.cumsum(age % max(SHORTEST_CUT, len(self) // MIN_SEGMENTS) == 0) - 1

    def _continues(self, lag: int, rows: int | None = None) -> np.ndarray:
        """For each of the first rows, whether the one `lag` later starts from its outcome."""
        later = self.obs[lag:][:rows]
        outcome = self.effect[: len(later)]
        return (later == outcome[:, : self.width]).all(1) & (outcome[:, TERMINATED] == 0)
