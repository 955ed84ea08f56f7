"""A Box of actions as the cube [-1, 1]ⁿ, in which the actor and the critics work."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from symtorch.rl.replay.observations import stored_dtype
from symtorch.rl.tensors import home_of
from symtorch.symmetry import Symmetry
from symtorch.symmetry.maps import SignedPermutation
from symtorch.symmetry.spaces import is_real

# An entry with no bound reaches this far.
FARTHEST = 1e4


def require_continuous(space: Space[Any]) -> None:
    if not is_real(space):
        raise ValueError(
            f"SAC needs a Box of real actions, and this task has {space}. For Discrete or "
            "MultiDiscrete ones, use DQN: experiment=dqn, or symtorch.DQN"
        )


def keeps_the_cube(symmetry: Symmetry) -> bool:
    """Whether the generators only exchange and reflect actions, which commutes with squashing."""
    finite = symmetry.finite_part
    maps = finite.action.flat_maps if finite else ()
    return all(isinstance(each, SignedPermutation) for each in maps)


class ActionScale(nn.Module):
    """Maps each entry's bounds to -1 and 1; an entry that lacks one goes through arctan first."""

    low: Tensor
    high: Tensor
    unbounded: Tensor
    anchor: Tensor
    centre: Tensor
    radius: Tensor

    def __init__(self, space: Any, device: torch.device) -> None:
        super().__init__()
        require_continuous(space)
        ends = np.stack([space.low, space.high]).reshape(2, -1).astype(float)
        unbounded = np.isinf(ends).any(0)
        anchor = np.where(np.isfinite(ends) & unbounded, ends, 0).sum(0)
        low, high = np.where(unbounded, np.arctan((ends - anchor).clip(-FARTHEST, FARTHEST)), ends)
        tables = {"low": ends[0], "high": ends[1], "anchor": anchor}
        tables |= {"centre": (high + low) / 2, "radius": (high - low) / 2}
        self.shape, self.bends, self.device = space.shape, bool(unbounded.any()), device
        for name, table in tables.items():
            tensor = torch.from_numpy(table.astype(stored_dtype(space)))
            self.register_buffer(name, tensor.to(home_of(tensor.dtype, device)), persistent=False)
        self.register_buffer("unbounded", torch.tensor(unbounded).to(self.low.device), False)

    def to_task(self, unit: Tensor) -> Tensor:
        """From `(rows, size)` in the cube to the task's actions `(rows, *shape)`."""
        action = torch.addcmul(self.centre, unit.to(self.low.device), self.radius)
        if self.bends:
            action = torch.where(self.unbounded, self.anchor + action.tan(), action)
        return action.clamp(self.low, self.high).reshape(-1, *self.shape)

    def to_unit(self, action: Tensor) -> Tensor:
        action = action.reshape(len(action), -1)
        if self.bends:
            action = torch.where(self.unbounded, (action - self.anchor).atan(), action)
        unit = ((action - self.centre) / self.radius).masked_fill(self.radius == 0, 0)
        return unit.float().to(self.device)
