"""Gymnasium: an environment as it looks through one element of a symmetry."""

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.utils import RecordConstructorArgs
from torch import Tensor

from symtorch.symmetry import FiniteSymmetry, ParameterisedSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.spaces import split, to_arrays, to_tensors


class MirrorEnv(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Shows the agent `g(obs)`, and takes its action back through `g⁻¹`.

    From the same seed, an equivariant policy earns here what it earns in the task itself. Rewards
    scale by η, `info["action_mask"]` moves with the actions, and rendering stays as it was.

    Args:
        env: The environment that the symmetry was built for.
        symmetry: A finite group, or a family in which `-element` undoes `element`, as it does for
            rotations, translations and scalings.
        element: An integer below the group's order, or a family's parameters.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], symmetry: Symmetry, element: Any = 1) -> None:
        RecordConstructorArgs.__init__(self, symmetry=symmetry, element=element)
        super().__init__(env)
        symmetry.require_fit(env)
        self.symmetry, self.element = symmetry, torch.as_tensor(element)
        if isinstance(symmetry, ParameterisedSymmetry):
            self.element = self.element.double()
        self.inverse = _inverse(symmetry, self.element)
        self._shown: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        shown = self._show(obs, info)
        self._check_inverse(obs)
        return shown

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._shown is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        chosen = to_tensors(self.action_space, action)
        taken = self.symmetry.map_action(self.inverse, chosen, self._shown)
        obs, reward, terminated, truncated, info = self.env.step(
            to_arrays(self.action_space, taken)
        )
        scaled = self.symmetry.map_reward(self.element, torch.tensor(reward, dtype=torch.float64))
        obs, info = self._show(obs, info)
        return obs, scaled.item(), terminated, truncated, info

    def _show(self, obs: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        obs = to_tensors(self.observation_space, obs)
        self._shown = self.symmetry.map_obs(self.element, obs)
        if "action_mask" in info:
            mask = torch.tensor(info["action_mask"])
            mask = self.symmetry.map_action_indexed(self.element, mask, obs)
            info = {**info, "action_mask": mask.numpy()}
        return to_arrays(self.observation_space, self._shown), info

    def _check_inverse(self, obs: Any) -> None:
        space = self.observation_space
        back = split(space, self.symmetry.map_obs(self.inverse, self._shown))
        if not all(map(_close, back, split(space, obs))):
            raise SymmetryError(f"{self.inverse.tolist()} does not undo {self.element.tolist()}")


def _inverse(symmetry: Symmetry, element: Tensor) -> Tensor:
    if isinstance(symmetry, ParameterisedSymmetry):
        return -element
    order = symmetry.require_finite("MirrorEnv")
    if element.ndim or element.is_floating_point() or not 0 <= element < order:
        raise SymmetryError(f"element must be an integer below {order}, not {element.tolist()}")
    return symmetry.inverse[element] if isinstance(symmetry, FiniteSymmetry) else -element % order


def _close(ours: Tensor, theirs: Any) -> bool:
    return np.allclose(ours.numpy(), theirs, rtol=1e-3, atol=1e-3)
