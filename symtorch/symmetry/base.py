"""The map Γ(x, u) of Matei et al., as every method in the package sees it."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor

from symtorch.symmetry.spaces import Spaces, SymmetryError, leading_shape

if TYPE_CHECKING:
    from symtorch.symmetry.finite import FiniteSymmetry

MAX_ORDER = 1024
Element = Tensor | int
TransitionFunction = Callable[[Any, Any, Any], Tensor]


class Relabel(NamedTuple):
    """A task's reward and termination as functions of batched `(obs, action, next_obs)`."""

    reward: TransitionFunction
    terminated: TransitionFunction


class Symmetry(ABC):
    """A set of maps that take a task's transitions to other transitions of the same task.

    Drawing an element is apart from applying it, so one draw can move every field of a batch.
    An element's shape lines up with the *first* batch dimensions of a value: elements `(B,)` map
    observations `(B, T, ...)` one sequence at a time, and a single element maps them all.

    Attributes:
        order: The exact size of the group, or None if it is infinite. The elements of a group
            of generators alone, or of one function, are the integers below it; 0 is the identity.
        frame: The entries of the flat observation that a declaration names for a `Quotient`.
        tolerance: The violation that a check should accept, for a nearly exact symmetry.
        relabel: Set for a symmetry of the dynamics alone; see `dynamics_only`.
        supergroup: A larger symmetry of the same task, of which this one is a listed part.
    """

    order: int | None = None
    frame: Mapping[str, np.ndarray] = {}
    tolerance: float | None = None
    relabel: Relabel | None = None
    supergroup: Symmetry | None = None

    def __init__(self, env: Any) -> None:
        self.observation_space, self.action_space = Spaces.of(env)

    @property
    def finite_part(self) -> FiniteSymmetry | None:
        """The group of the declared `generators`; None for a user's functions."""
        return None

    @property
    def widest(self) -> Symmetry:
        """The group to use where elements need not be listed: the `supergroup`, or else this."""
        return self if self.supergroup is None or self.relabel else self.supergroup

    @property
    def size_in_words(self) -> str:
        """Such as "a group of order 8"."""
        if self.order is None:
            return "an infinite group"
        if self.order < 10**15:
            return f"a group of order {self.order:,}"
        return f"a group of order about 10^{math.log10(self.order):.0f}"

    @property
    def can_list(self) -> bool:
        """Whether the elements are few enough for `elements` to list."""
        return self.order is not None and self.order <= MAX_ORDER

    @property
    def can_tie_weights(self) -> bool:
        """Whether a network of `symtorch.nn` can be equivariant to the whole group."""
        return False

    @property
    def can_quotient(self) -> bool:
        """Whether a `Quotient` can map each observation to a representative of its orbit."""
        return False

    @property
    def permutes_rows(self) -> bool:
        """Whether it holds every reordering of some rows, which calls for a `SetNetwork`."""
        return False

    def elements(self) -> Tensor:
        """Every element, `(order, ...)`, with the identity first."""
        return torch.arange(self.require_listed("listing the elements"))

    def parts(self) -> dict[str, Symmetry]:
        """Subgroups that generate this one, under their names in the declaration."""
        return {"symmetry": self}

    def resized(self, env: Any) -> Symmetry:
        """The same group for a task that differs only in its numbers of permuted rows."""
        self.require_fit(env)
        return self

    @abstractmethod
    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """Random elements for a batch of `shape`, on the generator's device."""

    @abstractmethod
    def map_obs(self, element: Element, obs: Any) -> Any:
        """Map observations `(*batch, *obs_shape)`."""

    @abstractmethod
    def map_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        """Map actions `(*batch, *action_shape)` that were taken in the unmapped `obs`."""

    def map_reward(self, element: Element, reward: Tensor) -> Tensor:
        """Scale rewards or values `(*batch,)` by the element's η."""
        return reward

    def map_action_indexed(self, element: Element, values: Tensor, obs: Any = None) -> Tensor:
        """Move masks, logits or Q-values `(*batch, actions)` to where their actions go."""
        space = self.action_space
        if not isinstance(space, Discrete):
            raise SymmetryError(f"action-indexed fields need Discrete actions here, not {space}")
        batch, start = leading_shape(values, (int(space.n),)), int(space.start)
        actions = (torch.full(batch, start + i, device=values.device) for i in range(space.n))
        targets = torch.stack([self.map_action(element, each, obs) for each in actions], -1)
        return values.gather(-1, targets.argsort(-1))

    def undo_obs(self, element: Element, obs: Any) -> Any:
        """The inverse of `map_obs`."""
        return self.map_obs(self._inverse(element), obs)

    def undo_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        """The inverse of `map_action`, for actions that were taken in the mapped `obs`."""
        return self.map_action(self._inverse(element), action, obs)

    def undo_action_indexed(self, element: Element, values: Tensor, obs: Any = None) -> Tensor:
        """The inverse of `map_action_indexed`, for values that belong to the mapped `obs`."""
        return self.map_action_indexed(self._inverse(element), values, obs)

    def _inverse(self, element: Element) -> Element:
        """That of a power of one map; other groups have their own."""
        return -element % self.require_listed("undoing a map")

    def dynamics_only(self, reward: TransitionFunction, terminated: TransitionFunction) -> Self:
        """A copy that claims symmetric dynamics alone, as Algorithm 2 of Matei et al. allows.

        Mapped transitions are relabelled by the two functions, which take batched
        `(obs, action, next_obs)` and return `(*batch,)`.
        """
        relabelled = copy.copy(self)
        relabelled.relabel = Relabel(reward, terminated)
        return relabelled

    def require_symmetric_rewards(self, user: str) -> None:
        """Refuse a symmetry of the dynamics alone, for a `user` that ties values together."""
        if self.relabel is not None:
            raise SymmetryError(
                f"{user} ties Q(gs, ga) to Q(s, a), which a symmetry of the dynamics alone does "
                "not allow: use a method that relabels mapped transitions"
            )

    def require_listed(self, user: str) -> int:
        """The group's order, for a `user` that lists every element."""
        advice = "draw random ones instead, as method=random and RandomAugment do"
        if self.order is None:
            raise SymmetryError(
                f"{user} needs a finite group, and this one has infinitely many elements: {advice}"
            )
        if not self.can_list:
            raise SymmetryError(
                f"{user} needs a group of at most {MAX_ORDER:,} elements, and this one has about "
                f"10^{math.log10(self.order):.0f}: {advice}"
            )
        return self.order

    def require_fit(self, env: Any) -> None:
        """Refuse an environment with other spaces than those that this was built for."""
        for ours, theirs in zip(Spaces.of(self), Spaces.of(env), strict=True):
            if ours != theirs:
                raise SymmetryError(
                    f"the symmetry acts on {ours}, but the task has {theirs}: build it on the "
                    "environment that you use, with all its wrappers"
                )


def check_eta(eta: float, finite: bool) -> None:
    """Refuse a reward scale that Proposition 3.1 of Matei et al. does not cover."""
    if isinstance(eta, bool) or not isinstance(eta, int | float) or not 0 < eta < float("inf"):
        raise SymmetryError(f"the reward scale eta must be a positive number, not {eta!r}")
    if finite and eta != 1:
        raise SymmetryError(
            f"eta must be 1 in a finite group, not {eta}: repeating a map returns to the start, "
            "where the reward is unscaled"
        )


def align(element: Tensor, dimensions: int) -> Tensor:
    """Pad a per-row tensor with trailing 1s, so that it broadcasts from the first dimension."""
    missing = dimensions - element.ndim
    if missing < 0:
        raise SymmetryError(
            f"elements of shape {tuple(element.shape)} do not fit {dimensions} batch dimension(s)"
        )
    return element.reshape(*element.shape, *(1,) * missing) if missing else element
