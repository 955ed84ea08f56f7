"""Symmetries given as a user's own functions of batched tensors."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor

from symtorch.symmetry.base import MAX_ORDER, Element, Symmetry, align, check_eta
from symtorch.symmetry.spaces import SymmetryError, batch_shape, join, split, stack


class CallableSymmetry(Symmetry):
    """One map Γ and its powers: element `k` applies it `k` times.

    Args:
        env: An environment, or its `Spaces`.
        obs_map: `obs -> obs`, for any leading batch shape.
        action_map: `(obs, action) -> action`; it sees the unmapped observation.
        order: How many repeats give the identity, which is checked on samples of the spaces. None
            for a map that never returns; its elements are then 0 and 1.
        eta: The mapped reward over the original.
    """

    def __init__(
        self,
        env: Any,
        obs_map: Callable[[Any], Any],
        action_map: Callable[[Any, Any], Any],
        order: int | None = None,
        eta: float = 1.0,
    ) -> None:
        super().__init__(env)
        check_eta(eta, finite=order is not None)
        self.obs_map, self.action_map, self.order, self.eta = obs_map, action_map, order, eta
        if order is not None:
            self._check_order(order)

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randint(self.order or 2, shape, generator=generator, device=generator.device)

    def map_obs(self, element: Element, obs: Any) -> Any:
        for power in range(1, self.order or 2):
            obs = _where(self.observation_space, element >= power, self.obs_map(obs), obs)
        return obs

    def map_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        for power in range(1, self.order or 2):
            if power > 1 and obs is not None:
                obs = self.obs_map(obs)
            mapped = self.action_map(obs, action)
            action = _where(self.action_space, element >= power, mapped, action)
        return action

    def map_reward(self, element: Element, reward: Tensor) -> Tensor:
        if self.eta == 1:
            return reward
        mapped = align(torch.as_tensor(element, device=reward.device), reward.ndim) > 0
        return torch.where(mapped, reward * self.eta, reward)

    def _check_order(self, order: int) -> None:
        if not 1 <= order <= MAX_ORDER:
            raise SymmetryError(f"order must be between 1 and {MAX_ORDER}, not {order}")
        start = obs, action = _samples(self.observation_space), _samples(self.action_space)
        for _ in range(order):
            obs, action = self.obs_map(obs), self.action_map(obs, action)
        try:
            torch.testing.assert_close(
                (obs, action), start, rtol=1e-4, atol=1e-4, check_dtype=False
            )
        except AssertionError:
            raise SymmetryError(
                f"applying the map {order} times is not the identity: correct the map or `order`, "
                "or pass order=None for a map that never returns"
            ) from None


class ParameterisedSymmetry(Symmetry):
    """A family of maps with real parameters, such as all rotations.

    An element is a vector of parameters, so elements have the shape `(*batch, parameters)`. The
    functions get them broadcast to the batch shape of the values.

    Args:
        env: An environment, or its `Spaces`.
        low, high: `(parameters,)`; elements are drawn uniformly between them.
        obs_map: `(parameters, obs) -> obs`.
        action_map: `(parameters, obs, action) -> action`; it sees the unmapped observation.
        eta: `parameters -> (*batch,)`, the mapped reward over the original; None for 1.
    """

    def __init__(
        self,
        env: Any,
        low: Any,
        high: Any,
        obs_map: Callable[[Tensor, Any], Any],
        action_map: Callable[[Tensor, Any, Any], Any],
        eta: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__(env)
        self.low, self.high = (torch.as_tensor(end).float().reshape(-1) for end in (low, high))
        if self.low.shape != self.high.shape or not (self.high - self.low).isfinite().all():
            raise SymmetryError(f"low and high must be finite and alike, not {low} and {high}")
        self.obs_map, self.action_map, self.eta = obs_map, action_map, eta
        if eta is not None:
            scales = eta(self.draw((256,), torch.Generator().manual_seed(0)))
            check_eta(scales.min().item(), finite=False)

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        share = torch.rand(*shape, len(self.low), generator=generator, device=generator.device)
        return torch.lerp(self.low.to(share.device), self.high.to(share.device), share)

    def map_obs(self, element: Element, obs: Any) -> Any:
        space = self.observation_space
        return _like(space, self.obs_map(_per_row(element, space, obs), obs), obs)

    def map_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        space = self.action_space
        return _like(space, self.action_map(_per_row(element, space, action), obs, action), action)

    def map_reward(self, element: Element, reward: Tensor) -> Tensor:
        if self.eta is None:
            return reward
        scale = self.eta(torch.atleast_1d(torch.as_tensor(element, device=reward.device)))
        dtype = reward.dtype if reward.is_floating_point() else scale.dtype
        return reward * align(scale.to(dtype), reward.ndim)

    def _inverse(self, element: Element) -> Element:
        """Right for a family whose parameters add up, which `MirrorEnv` checks."""
        return -element


def _per_row(element: Element, space: Space[Any], value: Any) -> Tensor:
    batch, first = batch_shape(space, value), split(space, value)[0]
    parameters = torch.atleast_1d(torch.as_tensor(element, device=first.device))
    parameters = parameters.to(torch.promote_types(parameters.dtype, first.dtype))
    return align(parameters.movedim(-1, 0), len(batch) + 1).movedim(0, -1).expand(*batch, -1)


def _like(space: Space[Any], mapped: Any, original: Any) -> Any:
    """Give a user's result the dtypes of its input."""
    pairs = zip(split(space, mapped), split(space, original), strict=True)
    return join(space, [new.to(old.dtype) for new, old in pairs])


def _where(space: Space[Any], chosen: Tensor | bool, mapped: Any, original: Any) -> Any:
    pairs = zip(split(space, _like(space, mapped, original)), split(space, original), strict=True)
    rows = torch.as_tensor(chosen)
    return join(space, [new.where(align(rows.to(new.device), new.ndim), old) for new, old in pairs])


def _samples(space: Space[Any]) -> Any:
    space = deepcopy(space)
    space.seed(0)
    return stack(space, [space.sample() for _ in range(64)])
