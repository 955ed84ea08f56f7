"""A minibatch's images, laid out as rsl_rl expects them."""

from collections.abc import Callable
from typing import Any

import torch
from gymnasium.spaces import Dict
from tensordict import TensorDict
from torch import Tensor

from symtorch.batches import first_array, map_arrays
from symtorch.fields import keeps_rewards
from symtorch.symmetry import Symmetry, SymmetryError
from symtorch.symmetry.spaces import join, leaves


class Augmentation:
    """Observations and actions `(rows, ...)` gain blocks of their images.

    The originals come first, and then one block for each other element. A group that is too large
    to list gives `draws` blocks, in which each row has its own random element. rsl_rl's mirror loss
    maps actions in a later call than their observations, so only observations bring a new draw.

    Args:
        symmetry: A group on `spaces_of(env)`.
    """

    def __init__(self, symmetry: Symmetry, draws: int = 1) -> None:
        symmetry.require_symmetric_rewards("rsl_rl's augmentation")
        if not keeps_rewards(symmetry):
            raise SymmetryError("rsl_rl copies each row's return, so rewards must not be scaled")
        if not isinstance(space := symmetry.observation_space, Dict):
            raise SymmetryError(f"rsl_rl's observations are a Dict of groups, not {space}")
        if draws < 1:
            raise SymmetryError(f"draws must be at least 1, not {draws}")
        self.symmetry, self.space, self.draws = symmetry, space, draws
        self.generator = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        self.elements = symmetry.elements()[1:, None] if symmetry.can_list else None

    def __call__(
        self, env: Any = None, obs: TensorDict | None = None, actions: Tensor | None = None
    ) -> tuple[TensorDict | None, Tensor | None]:
        if obs is not None:
            if not self.symmetry.can_list:
                self.elements = self.symmetry.draw((self.draws, len(obs)), self.generator)
            obs = self._observations(obs)
        if actions is not None:
            actions = self._with_images(self.symmetry.map_action, actions)
        return obs, actions

    def _observations(self, obs: TensorDict) -> TensorDict:
        if unknown := [name for name in obs.sorted_keys if name not in self.space.spaces]:
            raise SymmetryError(f"the symmetry says nothing about the groups {unknown}")
        # rsl_rl may keep only the groups that its networks read.
        zero = first_array(obs).new_zeros(())
        absent = {
            name: join(part, (zero.expand(*obs.shape, *x.shape) for x in leaves(part).values()))
            for name, part in self.space.items()
            if name not in obs
        }
        images = self._with_images(self.symmetry.map_obs, absent | obs.to_dict())
        size = [len(first_array(images)), *obs.shape[1:]]
        return TensorDict({name: images[name] for name in obs.sorted_keys}, size, obs.device)

    def _with_images(self, apply: Callable[..., Any], value: Any) -> Any:
        if (elements := self.elements) is None:
            raise SymmetryError("actions follow the elements of observations, so map those first")
        images = apply(elements, map_arrays(lambda x: x.expand(len(elements), *x.shape), value))
        return map_arrays(lambda x, more: torch.cat([x, more.flatten(0, 1)]), value, images)
