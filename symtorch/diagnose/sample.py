"""Transitions as matrices with one column for each number, and the unit of a violation."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from symtorch.augment import RandomAugment
from symtorch.diagnose.transitions import Transitions, take
from symtorch.symmetry import Spaces, Symmetry, SymmetryError
from symtorch.symmetry.base import Element
from symtorch.symmetry.spaces import is_categorical, leaves, split

MIN_SEGMENTS = 96
REWARD, TERMINATED = -2, -1


def to_columns(space: Any, value: Any) -> np.ndarray:
    """A value `(rows, ...)` as `(rows, columns)`; a discrete value keeps its number."""
    return torch.cat(
        [part.reshape(len(part), -1).float() for part in split(space, value)], 1
    ).numpy()


def column_names(space: Any, role: str) -> list[str]:
    return [
        f"{name}{list(index) if index else ''}"
        for name, leaf in leaves(space, role).items()
        for index in np.ndindex(leaf.shape)
    ]


def _labels(space: Any) -> np.ndarray:
    parts = leaves(space).values()
    return np.concatenate([np.full(leaf.shape, is_categorical(leaf)).ravel() for leaf in parts])


class Sample:
    """A batch of transitions as causes and effects.

    Attributes:
        cause: `(rows, columns)`: the observation, then the action.
        effect: `(rows, columns)`: the next observation, the reward, then termination.
        cause_labels, effect_labels: Which columns hold discrete values, whose size means nothing.
    """

    def __init__(self, spaces: Spaces, transitions: Transitions) -> None:
        self.spaces, self.transitions = spaces, transitions
        obs, next_obs = (to_columns(spaces[0], transitions[key]) for key in ("obs", "next_obs"))
        outcome = torch.stack([transitions[key].float() for key in ("reward", "terminated")], 1)
        self.cause = np.hstack([obs, to_columns(spaces[1], transitions["action"])])
        self.effect = np.hstack([next_obs, outcome.numpy()])
        self.width = obs.shape[1]
        self.cause_labels = np.concatenate([_labels(space) for space in spaces])
        self.effect_labels = np.append(self.cause_labels[: self.width], [False, False])

    def __len__(self) -> int:
        return len(self.cause)

    def mapped(self, symmetry: Symmetry, element: Element) -> "Sample":
        """The image of every row, as augmentation would hand it to a learner."""
        augment = RandomAugment(symmetry, generator=torch.Generator())
        return Sample(self.spaces, augment(self.transitions, element))

    def part(self, rows: np.ndarray | slice) -> "Sample":
        return Sample(self.spaces, take(self.transitions, rows))

    def require_finite(self) -> None:
        for role, values in (("an observation or action", self.cause), ("an outcome", self.effect)):
            for row in np.flatnonzero(~np.isfinite(values).all(1))[:1]:
                raise SymmetryError(f"transition {row} has {role} that is NaN or infinite")

    @cached_property
    def change(self) -> np.ndarray:
        """`effect`, with the step's change in place of the next observation."""
        change = self.effect.copy()
        change[:, : self.width] -= self.cause[:, : self.width]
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
        obs = self.cause[:, : self.width]
        flags = ((obs == obs.min(0)) | (obs == obs.max(0))).all(0)
        return (self.effect[:, : self.width][:, flags] != obs[:, flags]).any(1)

    @cached_property
    def episode(self) -> np.ndarray:
        """Each row's episode: one ends where the next row does not start from its outcome."""
        apart = (self.cause[1:, : self.width] != self.effect[:-1, : self.width]).any(1)
        return np.append(0, np.cumsum(apart | (self.effect[:-1, TERMINATED] != 0)))

    @cached_property
    def segment(self) -> np.ndarray:
        """Episodes, with long ones cut up: the stretches that count as independent evidence."""
        age = np.arange(len(self))
        # Rows from a vector of environments are interleaved; then only time separates them.
        if self.episode[-1] < len(self) / 2:
            age -= np.searchsorted(self.episode, self.episode)
        return np.cumsum(age % max(1, len(self) // MIN_SEGMENTS) == 0) - 1
