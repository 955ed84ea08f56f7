"""An episode under way, in training or in evaluation."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from symtorch.environments import check_observation
from symtorch.masks import legal_actions
from symtorch.symmetry import Spaces
from symtorch.symmetry.spaces import categories, is_categorical, slot_offsets

SUCCESS_KEYS = ("is_success", "success")
_WHOLE = int | np.integer


class NotFinite(ValueError, FloatingPointError):
    """An environment gave NaN or infinity."""


class Step(NamedTuple):
    """One transition of the environment numbered `env`; `first` says that it began an episode."""

    env: int
    first: bool
    obs: Any
    mask: np.ndarray | None
    action: Any
    reward: float
    next_obs: Any
    next_mask: np.ndarray | None
    terminated: bool
    truncated: bool


class _Outcome(NamedTuple):
    reward: float
    length: int
    terminated: bool


class Episode(_Outcome):
    """An episode's summed reward, its steps, and whether it ended before its time ran out.

    Attributes:
        success: Beside those three: what the task reported at the last step, if anything.
    """

    success: bool | None = None


class Ongoing:
    """Where one environment's episode stands. What the environment gives is copied and checked.

    Attributes:
        obs, mask: The present observation, and its legal actions if the task names them.
        reward, length: The sum of the rewards, and the steps so far.
        over: Whether a new episode must begin.
    """

    def __init__(self, spaces: Spaces, index: int = 0) -> None:
        self.index, (self._observations, self.actions) = index, spaces
        self.obs: Any = None
        self.mask: np.ndarray | None = None
        self.reward, self.length, self.over = 0.0, 0, True
        self._terminated, self._info = False, None
        counts = categories(self.actions)[1] if is_categorical(self.actions) else None
        self._size = 0 if counts is None else int(counts.sum())
        self._bounds = None if counts is None else counts.cumsum() - counts

    def begin(self, obs: Any, info: Any) -> None:
        if self.obs is None:
            check_observation(self._observations, obs)
        self.obs, self.mask = _finite_copy(obs), self._mask(obs, info, False)
        self.reward, self.length, self.over = 0.0, 0, False

    def advance(
        self, action: Any, obs: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> Step:
        """Take in the action, and what `env.step` returned for it."""
        reward, terminated, truncated = float(reward), bool(terminated), bool(truncated)
        if not math.isfinite(reward):
            raise NotFinite(f"the environment gave a reward that is not finite: {reward}")
        obs, mask = _finite_copy(obs), self._mask(obs, info, terminated or truncated)
        before = self.index, not self.length, self.obs, self.mask
        self.obs, self.mask, self.over = obs, mask, terminated or truncated
        self.reward += reward
        self.length += 1
        self._terminated, self._info = terminated, info
        return Step(*before, action, reward, obs, mask, terminated, truncated)

    def summary(self) -> Episode:
        """Of the episode up to its latest step."""
        info: Any = self._info or {}
        episode = Episode(self.reward, self.length, self._terminated)
        episode.success = next((bool(info[key]) for key in SUCCESS_KEYS if key in info), None)
        return episode

    def allows(self, action: Any) -> bool:
        if self.mask is None:
            return True
        return bool(self.mask[np.ravel(action) + slot_offsets(self.actions)].all())

    def _mask(self, obs: Any, info: Any, last: bool) -> np.ndarray | None:
        if self._bounds is None or (mask := legal_actions(obs, info)) is None:
            return None
        mask, size = mask.ravel(), self._size
        if len(mask) != size or not (last or np.logical_or.reduceat(mask, self._bounds).all()):
            raise ValueError(
                f"an action mask for {self.actions} must have {size} entries and allow an action "
                f"until the episode ends, not {mask.astype(int)}"
            )
        return mask


def as_tensor(actions: Iterable[Any]) -> Tensor:
    return torch.from_numpy(np.array(actions))


def as_actions(batch: Tensor) -> list[Any]:
    """Actions `(rows, ...)` as environments take them: numbers, or arrays."""
    return batch.tolist() if batch.ndim == 1 else list(batch.cpu().numpy())


def _finite_copy(obs: Any) -> Any:
    """An environment may write its next observation over this one."""
    if isinstance(obs, _WHOLE):
        return obs
    if isinstance(obs, dict):
        return {key: _finite_copy(part) for key, part in obs.items()}
    if isinstance(obs, tuple):
        return tuple(map(_finite_copy, obs))
    copy = np.array(obs)
    # The product is the quickest test, but it can overflow.
    if copy.dtype.kind == "f" and not (
        math.isfinite(np.vdot(copy, copy)) or np.isfinite(copy).all()
    ):
        raise NotFinite(f"the environment gave an observation that is not finite: {copy}")
    return copy
