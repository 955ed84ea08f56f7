"""rsl_rl: its symmetry callback, built from a symmetry file."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from symtorch.symmetry import FiniteSymmetry, Spaces, SymmetryError
from symtorch.symmetry.declaration import load_finite_symmetry
from symtorch.symmetry.representation import Representation
from symtorch.symmetry.spaces import leading_shape, leaves, split
from symtorch.text import read_yaml


def symmetry_cfg(
    source: str | PathLike[str] | Mapping[str, Any],
    env: VecEnv,
    *,
    names: Mapping[str, Any] | None = None,
    augment: bool = True,
    mirror_loss: float = 0.0,
) -> dict[str, Any]:
    """The value for `train_cfg["algorithm"]["symmetry_cfg"]`.

    Args:
        source: A symmetry file, or a dict of the same shape, with a map for each observation group.
        env: The rsl_rl environment, which gives the groups and their sizes.
        names: Takes the place of the file's `names`, so that the simulator can give the order of
            its joints: `{"action": joints, "obs": {"policy": [...]}}`.
        augment: Whether each minibatch gains its images.
        mirror_loss: The weight of rsl_rl's mirror loss.
    """
    if names is not None:
        declared = read_yaml(source) if isinstance(source, str | PathLike) else source
        source = {**declared, "names": names} if isinstance(declared, Mapping) else source
    return {
        "data_augmentation_func": Augmentation(load_finite_symmetry(source, spaces_of(env))),
        "use_data_augmentation": augment,
        "use_mirror_loss": mirror_loss > 0,
        "mirror_loss_coeff": mirror_loss,
    }


def spaces_of(env: VecEnv) -> Spaces:
    """Unbounded spaces with the shapes of an environment's observation groups and actions."""
    return Spaces(_space(env.get_observations()), Box(-np.inf, np.inf, (env.num_actions,)))


def _space(value: Any) -> Space[Any]:
    if isinstance(value, Tensor):
        return Box(-np.inf, np.inf, value.shape[1:])
    return Dict({key: _space(part) for key, part in value.items()})


class Augmentation:
    """The callback: observations and actions `(rows, ...)` become `(order * rows, ...)`.

    The originals come first and the elements keep one order, as rsl_rl needs.

    Args:
        symmetry: A finite group on `spaces_of(env)`.
    """

    def __init__(self, symmetry: FiniteSymmetry) -> None:
        symmetry.require_symmetric_rewards("rsl_rl's augmentation")
        if not isinstance(space := symmetry.observation_space, Dict):
            raise SymmetryError(f"rsl_rl's observations are a Dict of groups, not {space}")
        self.symmetry, self.groups, start = symmetry, {}, 0
        # Group by group, since rsl_rl may keep only those that its networks read.
        for name, part in space.items():
            stop = start + len(leaves(part))
            self.groups[name] = Representation(part, [m[start:stop] for m in symmetry.obs.maps])
            start = stop

    def __call__(
        self, env: Any = None, obs: TensorDict | None = None, actions: Tensor | None = None
    ) -> tuple[TensorDict | None, Tensor | None]:
        if obs is not None:
            if unknown := [name for name in obs.sorted_keys if name not in self.groups]:
                raise SymmetryError(f"the symmetry says nothing about the groups {unknown}")
            images = {name: _orbit(self.groups[name], value) for name, value in obs.items()}
            size = [self.symmetry.order * len(obs), *obs.batch_size[1:]]
            obs = TensorDict(images, batch_size=size, device=obs.device)
        return obs, None if actions is None else _orbit(self.symmetry.action, actions)


def _orbit(group: Representation, value: Any) -> Any:
    for leaf, x in zip(leaves(group.space).values(), split(group.space, value), strict=True):
        leading_shape(x, leaf.shape)
    return group.orbit(value)
