"""Between the tensors that Stable-Baselines3 holds and the values that a symmetry maps."""

from typing import Any

import torch
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete
from torch import Tensor

from symtorch.symmetry import SymmetryError


class Layout:
    """SB3 holds images channel-first and Discrete values as columns, with one batch dimension.

    Args:
        ours: The symmetry's space.
        theirs: The model's.
    """

    def __init__(self, ours: Space[Any], theirs: Space[Any]) -> None:
        self.parts: dict[str, Layout] = {}
        self.column = isinstance(ours, Discrete)
        self.transposed = False
        if isinstance(ours, Dict) and isinstance(theirs, Dict) and set(ours) == set(theirs):
            self.parts = {key: Layout(ours[key], theirs[key]) for key in theirs}
        elif isinstance(ours, Box) and isinstance(theirs, Box):
            # Bounds may differ: VecNormalize rewrites those of an image.
            self.transposed = ours.shape != theirs.shape
            if self.transposed and theirs.shape != (*ours.shape[2:3], *ours.shape[:2]):
                raise _misfit(ours, theirs)
        else:
            require_same(ours, theirs)

    def read(self, value: Any) -> Any:
        """From SB3's layout to the symmetry's."""
        if self.parts:
            return {key: part.read(value[key]) for key, part in self.parts.items()}
        if self.transposed:
            return value.permute(0, 2, 3, 1)
        return value.view(-1) if self.column else value

    def write(self, value: Any) -> Any:
        """The inverse of `read`."""
        if self.parts:
            return {key: part.write(value[key]) for key, part in self.parts.items()}
        if self.transposed:
            return value.permute(0, 3, 1, 2)
        return value.view(-1, 1) if self.column else value


class ScaledActions:
    """A replay buffer holds Box actions flat, and scaled from their bounds to [-1, 1]."""

    def __init__(self, ours: Space[Any], theirs: Any) -> None:
        require_same(ours, theirs)
        low, high = torch.tensor(theirs.low), torch.tensor(theirs.high)
        self.middle, self.reach = (high + low) / 2, (high - low) / 2

    def read(self, scaled: Tensor) -> Tensor:
        """From `(rows, size)` in [-1, 1] to the task's own actions."""
        scaled = scaled.view(-1, *self.middle.shape)
        return torch.addcmul(self.middle.to(scaled), scaled, self.reach.to(scaled))

    def write(self, action: Tensor) -> Tensor:
        """The inverse of `read`."""
        scaled = (action - self.middle.to(action)) / self.reach.to(action)
        return scaled.reshape(len(action), -1)


def require_same(ours: Space[Any], theirs: Space[Any]) -> None:
    if ours != theirs:
        raise _misfit(ours, theirs)


def _misfit(ours: Space[Any], theirs: Space[Any]) -> SymmetryError:
    return SymmetryError(
        f"the symmetry acts on {ours}, but the model has {theirs}: declare it on the environment "
        "that the model sees (`frames:` covers a VecFrameStack)"
    )
