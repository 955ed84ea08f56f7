"""The group that several parts generate together."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, permutations, product, starmap
from typing import Any, Self

import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor

from symtorch.symmetry.base import Element, Symmetry, TransitionFunction, align
from symtorch.symmetry.composed import affine
from symtorch.symmetry.composed.copying import Copying
from symtorch.symmetry.composed.factors import Factor, Rows, Scaling, Shift
from symtorch.symmetry.composed.moves import Moves, Steps, run, steps_on
from symtorch.symmetry.composed.resizing import Resizing
from symtorch.symmetry.composed.turns import PlaneTurn, Turn
from symtorch.symmetry.finite import FiniteSymmetry
from symtorch.symmetry.spaces import Spaces, SymmetryError, leading_shape

_ORDER_OF_APPLICATION = (Shift, Turn, Scaling, Rows)


class ComposedSymmetry(Symmetry):
    """Permutations, rotations, shifts and scalings, with or without a finite group.

    `load_symmetry` builds one, and checks that its parts fit together. An element is a vector: the
    finite group's element, if there is such a group, and then the parameters of each factor. They
    are applied in that order.

    Attributes:
        factors: The shifts, rotations, scalings and permutations, in that order.
        sets: The permutations among them.
        placed: Each factor, with the slice of an element that holds its parameters.
        width: The length of an element.
        obs_size, size: The number of entries of an observation, and with those of an action.
    """

    def __init__(
        self,
        finite_part: FiniteSymmetry,
        factors: Sequence[Factor],
        frame: Mapping[str, np.ndarray] | None = None,
        tolerance: float | None = None,
    ) -> None:
        super().__init__(finite_part)
        self._finite_part, self.frame, self.tolerance = finite_part, frame or {}, tolerance
        self.factors: list[Factor] = [
            f for kind in _ORDER_OF_APPLICATION for f in factors if isinstance(f, kind)
        ]
        self.sets = [each for each in self.factors if isinstance(each, Rows)]
        orders = [finite_part.order, *(each.order for each in self.factors)]
        self.order = None if None in orders else math.prod(filter(None, orders))
        self._has_finite = finite_part.order > 1
        widths = (len(each.identity()) for each in self.factors)
        ends = list(accumulate(widths, initial=int(self._has_finite)))
        self.width = ends[-1]
        self.obs_size, self.size = (int(n) for n in accumulate(map(flatdim, Spaces.of(self))))
        self.placed: Steps = list(zip(self.factors, starmap(slice, pairwise(ends)), strict=True))
        self._on_obs = Moves(self.observation_space, 0, self.placed)
        self._on_action = Moves(self.action_space, self.obs_size, self.placed)
        self._on_action_indexed = steps_on(self.placed, np.arange(self.obs_size, self.size), Rows)

    def __repr__(self) -> str:
        return f"ComposedSymmetry({', '.join(self.parts())})"

    @property
    def finite_part(self) -> FiniteSymmetry:
        return self._finite_part

    @property
    def permutes_rows(self) -> bool:
        return bool(self.sets)

    @property
    def can_tie_weights(self) -> bool:
        return self.relabel is None and self.order is not None

    @property
    def can_quotient(self) -> bool:
        return self.relabel is None and not any(isinstance(f, Scaling) for f in self.factors)

    def identity(self) -> Tensor:
        """The element that moves nothing."""
        return self._join(torch.tensor(0), [each.identity() for each in self.factors])

    def elements(self) -> Tensor:
        self.require_listed("listing the elements")
        finite = [(each,) * self._has_finite for each in range(self.finite_part.order)]
        orders = (permutations(range(len(rows.table))) for rows in self.sets)
        return torch.tensor([sum(parts, ()) for parts in product(finite, *orders)])

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        finite = self.finite_part.draw(shape, generator) if self._has_finite else None
        return self._join(finite, [each.draw(shape, generator) for each in self.factors])

    def map_obs(self, element: Element, obs: Any) -> Any:
        element = self._checked(element)
        return self._on_obs.apply(element, self._finite(FiniteSymmetry.map_obs, element, obs))

    def map_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        element = self._checked(element)
        action = self._finite(FiniteSymmetry.map_action, element, action)
        return self._on_action.apply(element, action)

    def undo_obs(self, element: Element, obs: Any) -> Any:
        element = self._checked(element)
        obs = self._on_obs.apply(element, obs, undo=True)
        return self._finite(FiniteSymmetry.undo_obs, element, obs)

    def undo_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        element = self._checked(element)
        action = self._on_action.apply(element, action, undo=True)
        return self._finite(FiniteSymmetry.undo_action, element, action)

    def map_action_indexed(self, element: Element, values: Tensor, obs: Any = None) -> Tensor:
        """Also takes MultiDiscrete logits, concatenated, and per-joint values such as a std."""
        element = self._checked(element)
        values = self._finite(FiniteSymmetry.map_action_indexed, element, values)
        return self._move_action_indexed(element, values, undo=False)

    def undo_action_indexed(self, element: Element, values: Tensor, obs: Any = None) -> Tensor:
        element = self._checked(element)
        values = self._move_action_indexed(element, values, undo=True)
        return self._finite(FiniteSymmetry.undo_action_indexed, element, values)

    def map_reward(self, element: Element, reward: Tensor) -> Tensor:
        for factor, at in self.placed:
            if isinstance(factor, Scaling):
                eta = (factor.eta_power * self._checked(element)[..., at.start]).exp()
                dtype = reward.dtype if reward.is_floating_point() else eta.dtype
                reward = reward * align(eta.to(reward.device, dtype), reward.ndim)
        return reward

    def dynamics_only(self, reward: TransitionFunction, terminated: TransitionFunction) -> Self:
        relabelled = super().dynamics_only(reward, terminated)
        relabelled._finite_part = self.finite_part.dynamics_only(reward, terminated)
        return relabelled

    def parts(self) -> dict[str, Symmetry]:
        trivial = FiniteSymmetry(self)
        found: dict[str, Symmetry] = {f.name: ComposedSymmetry(trivial, [f]) for f in self.factors}
        if self._has_finite:
            found = {"generators": copy.copy(self.finite_part), **found}
        for part in found.values():
            part.tolerance, part.relabel = self.tolerance, self.relabel
        return found

    def resized(self, env: Any) -> ComposedSymmetry:
        return self.resized_as(Resizing.to_spaces(Spaces.of(self), self.sets, Spaces.of(env)))

    def resized_as(self, resizing: Resizing) -> ComposedSymmetry:
        return self._carried(resizing.spaces, resizing.copying, resizing.sets)

    def carried_along(self, env: Any, copies: np.ndarray) -> ComposedSymmetry:
        """The same group where a wrapper has copied, dropped or rearranged the observed entries.

        Args:
            env: The wrapped environment, whose actions are unchanged.
            copies: `(copies, entries)`: where each entry of the flat observation lies in the new
                one, in each frame of a stack; -1 for one that is dropped.
        """
        spaces = Spaces.of(env)
        actions = flatdim(spaces.observation_space) + np.arange(self.size - self.obs_size)
        places = np.hstack([copies, np.tile(actions, (len(copies), 1))])
        copying = Copying(np.arange(self.size), places, sum(map(flatdim, spaces)))
        return self._carried(spaces, copying, [rows.carried(copying) for rows in self.sets])

    def moved(self, with_finite: bool = True) -> np.ndarray:
        """A mask of the entries that the factors move, and by default the generators too."""
        mask = self.finite_moved() if with_finite else np.zeros(self.size, bool)
        for factor in self.factors:
            mask[factor.moved] = True
        return mask

    def finite_moved(self) -> np.ndarray:
        return affine.moved(self.size, map(affine.from_joint, self.finite_part.generators))

    @cached_property
    def links(self) -> np.ndarray:
        """A label for each entry, which is shared by those that the group exchanges or mixes."""
        maps = [each for factor in self.factors for each in factor.generators()]
        maps += map(affine.from_joint, self.finite_part.generators)
        # A turn mixes the yaw of a tilted body with its roll and pitch.
        eulers = (each.eulers for each in self.factors if isinstance(each, PlaneTurn))
        maps += (affine.affine(self.size, at[:, 0], at[:, 2], 1) for at in eulers)
        return affine.linked(self.size, maps)

    def _carried(self, spaces: Spaces, copying: Copying, sets: list[Rows]) -> ComposedSymmetry:
        generators = [
            affine.to_joint(copying.map(affine.from_joint(each)), spaces)
            for each in self.finite_part.generators
        ]
        others = [each.carried(copying) for each in self.factors if each not in self.sets]
        others = [each for each in others if len(each.moved)]
        frame = {key: copying.entries(entries) for key, entries in self.frame.items()}
        finite = FiniteSymmetry(spaces, generators)
        carried = ComposedSymmetry(finite, [*others, *sets], frame, self.tolerance)
        return carried if self.relabel is None else carried.dynamics_only(*self.relabel)

    def _join(self, finite: Tensor | None, parameters: list[Tensor]) -> Tensor:
        if self._has_finite and finite is not None:
            parameters = [finite.unsqueeze(-1), *parameters]
        return parameters[0] if len(parameters) == 1 else torch.cat(parameters, -1)

    def _checked(self, element: Element) -> Tensor:
        element = element if isinstance(element, Tensor) else torch.as_tensor(element)
        element = element if element.ndim else element[None]
        if element.shape[-1] != self.width:
            raise SymmetryError(
                f"an element of this group is a vector of {self.width} number(s), as `draw` "
                f"gives, so the shape {tuple(element.shape)} does not fit"
            )
        return element

    def _finite(self, apply: Callable[..., Any], element: Tensor, value: Any) -> Any:
        """Apply the finite group's share of an element."""
        if not self._has_finite:
            return value
        return apply(self.finite_part, element[..., 0].long(), value)

    def _move_action_indexed(self, element: Tensor, values: Tensor, undo: bool) -> Tensor:
        if any(isinstance(factor, Turn) for factor, _ in self._on_action.steps):
            raise SymmetryError(
                "a rotation mixes these actions, so action-indexed fields cannot follow them"
            )
        leading_shape(values, (self.size - self.obs_size,))
        return run(self._on_action_indexed, element, values, undo)


def as_composed(symmetry: Symmetry) -> ComposedSymmetry:
    """Any declared group in this form, in which generators alone have no factors."""
    if isinstance(symmetry, ComposedSymmetry):
        return symmetry
    if symmetry.finite_part is None:
        raise SymmetryError(
            "this needs a declared group, not your own functions: build one with load_symmetry"
        )
    return ComposedSymmetry(symmetry.finite_part, [], symmetry.frame, symmetry.tolerance)
