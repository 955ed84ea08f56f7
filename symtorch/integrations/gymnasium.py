"""Gymnasium: an environment as it looks through the elements of a symmetry."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import gymnasium
import numpy as np
import torch
from gymnasium.utils import RecordConstructorArgs
from torch import Tensor

from symtorch.masks import MASK_KEY
from symtorch.symmetry import Quotient, Spaces, Symmetry, SymmetryError
from symtorch.symmetry.spaces import split, to_arrays, to_tensors


class _MappedEnv(gymnasium.Wrapper[Any, Any, Any, Any], ABC):
    """Shows the agent an image of each observation and mask, and maps its action back."""

    def __init__(self, env: gymnasium.Env[Any, Any], symmetry: Symmetry) -> None:
        super().__init__(env)
        symmetry.require_fit(env)
        self.symmetry = symmetry
        self._obs: Any = None
        self._shown: Any = None
        if env.has_wrapper_attr("action_masks"):  # MaskablePPO would find the unmapped one.
            self.action_masks = self._action_masks

    @abstractmethod
    def _map_obs(self, obs: Any) -> Any: ...

    @abstractmethod
    def _map_mask(self, mask: Tensor) -> Tensor: ...

    @abstractmethod
    def _undo_action(self, action: Any) -> Any: ...

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self._show(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._shown is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        space = self.action_space
        taken = to_arrays(space, self._undo_action(to_tensors(space, action)))
        obs, reward, terminated, truncated, info = self.env.step(taken)
        obs, info = self._show(obs, info)
        return obs, reward, terminated, truncated, info

    def _show(self, obs: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        space = self.observation_space
        self._obs = to_tensors(space, obs)
        self._shown = self._map_obs(self._obs)
        if info.get(MASK_KEY) is not None:
            info = {**info, MASK_KEY: self._show_mask(info[MASK_KEY])}
        return to_arrays(space, self._shown), info

    def _show_mask(self, mask: Any) -> Any:
        if not (isinstance(mask, tuple) and np.ndim(mask[0])):
            return self._map_mask(torch.from_numpy(np.array(mask))).numpy()
        # A MultiDiscrete's masks, one for each component.
        ends = np.cumsum([len(each) for each in mask[:-1]], dtype=int)
        return tuple(np.split(self._show_mask(np.concatenate(mask)), ends))

    def _action_masks(self) -> Any:
        return self._show_mask(self.env.get_wrapper_attr("action_masks")())


class MirrorEnv(_MappedEnv, RecordConstructorArgs):
    """Shows the agent `g(obs)`, and takes its action back through `g⁻¹`.

    From the same seed, an equivariant policy earns here what it earns in the task itself. Rewards
    scale by η, action masks move with the actions, and rendering stays as it was.

    Args:
        env: The environment that the symmetry was built for.
        symmetry: A declared group, a function with a finite order, or a family of functions in
            which `-element` undoes `element`.
        element: One element, as `symmetry.draw((), generator)` gives: an integer below the order
            of a group of generators, or else parameters, such as a rotation's angle.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], symmetry: Symmetry, element: Any = 1) -> None:
        RecordConstructorArgs.__init__(self, symmetry=symmetry, element=element)
        super().__init__(env, symmetry)
        self.element = _checked(symmetry, torch.as_tensor(element))
        self._eta = symmetry.map_reward(self.element, torch.ones((), dtype=torch.float64)).item()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        shown = super().reset(seed=seed, options=options)
        back, space = self.symmetry.undo_obs(self.element, self._shown), self.observation_space
        if not all(map(_close, split(space, back), split(space, self._obs), strict=True)):
            raise SymmetryError(
                f"the inverse map does not undo {self.element.tolist()}: pass an element as "
                "`draw` gives. In a family of functions, -element must undo element"
            )
        return shown

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, self._eta * float(reward), terminated, truncated, info

    def _map_obs(self, obs: Any) -> Any:
        return self.symmetry.map_obs(self.element, obs)

    def _map_mask(self, mask: Tensor) -> Tensor:
        return self.symmetry.map_action_indexed(self.element, mask, self._obs)

    def _undo_action(self, action: Any) -> Any:
        return self.symmetry.undo_action(self.element, action, self._shown)


class QuotientEnv(_MappedEnv, RecordConstructorArgs):
    """Shows the agent one representative of each orbit, and maps its action back.

    Each observation has its own frame, in which its mask is shown and its action is taken, so any
    trainer's returns are right over any number of steps. Rewards and rendering stay as they are.

    Args:
        env: The environment that the symmetry was built for.
        symmetry, keep, frame: As for `Quotient`.

    Attributes:
        quotient: The `Quotient`, which also serves a trained policy outside this wrapper.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        symmetry: Symmetry,
        keep: Collection[str] = (),
        frame: Mapping[str, Any] | None = None,
    ) -> None:
        RecordConstructorArgs.__init__(self, symmetry=symmetry, keep=keep, frame=frame)
        super().__init__(env, symmetry)
        self.quotient = Quotient(symmetry, keep, frame)
        self.observation_space, self.action_space = Spaces.of(self.quotient)
        if env.has_wrapper_attr("compute_reward"):
            self.compute_reward = _refuse_hindsight

    def _map_obs(self, obs: Any) -> Any:
        shown, self._element = self.quotient(obs)
        return shown

    def _map_mask(self, mask: Tensor) -> Tensor:
        return self.quotient.mask_to_frame(self._element, mask)

    def _undo_action(self, action: Any) -> Any:
        return self.quotient.action_from_frame(self._element, action)


def _refuse_hindsight(*_: Any, **__: Any) -> NoReturn:
    raise SymmetryError(
        "hindsight replay (HER) cannot relabel the observations of a QuotientEnv: each has its own "
        "frame, which may depend on the goal. Store raw observations, relabel them, and then map "
        "them with `Quotient`"
    )


def _checked(symmetry: Symmetry, element: Tensor) -> Tensor:
    example = symmetry.draw((), torch.Generator())
    if example.ndim:
        if element.numel() != len(example):
            raise SymmetryError(
                f"element must be {len(example)} number(s), as `draw` gives, not {element.tolist()}"
            )
        return element.double()
    order = symmetry.require_listed("MirrorEnv")
    if element.ndim or element.is_floating_point() or not 0 <= element < order:
        raise SymmetryError(f"element must be an integer below {order}, not {element.tolist()}")
    return element


def _close(ours: Tensor, theirs: Tensor) -> bool:
    return np.allclose(ours.numpy(), theirs.numpy(), rtol=1e-3, atol=1e-3)
