"""Finite groups, closed from generators."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import flatdim
from torch import Tensor

from symtorch.symmetry.base import MAX_ORDER, Element, Symmetry
from symtorch.symmetry.maps import LeafMap, Matrix, compose, identity
from symtorch.symmetry.representation import Representation
from symtorch.symmetry.spaces import Spaces, SymmetryError, leaves

MAX_STORED_NUMBERS = 2**25
ROUNDING = 2e-5


class JointMap(NamedTuple):
    """One map Γ: a `LeafMap` for each leaf of the observation space and of the action space."""

    obs: Sequence[LeafMap]
    action: Sequence[LeafMap]

    def after(self, first: JointMap) -> JointMap:
        obs = map(compose, self.obs, first.obs, strict=True)
        action = map(compose, self.action, first.action, strict=True)
        return JointMap(list(obs), list(action))


class FiniteSymmetry(Symmetry):
    """The group that some maps generate; `load_symmetry` builds one from a declaration.

    Attributes:
        obs, action: The group's `Representation` on each space.
        product: `(order, order)`; `product[g, h]` applies `h`, then `g`.
        inverse: `(order,)`.
    """

    order: int

    def __init__(
        self, env: Any, generators: Sequence[JointMap] = (), tolerance: float | None = None
    ) -> None:
        super().__init__(env)
        elements, product = _close(generators, Spaces.of(env))
        self.generators = tuple(generators)
        self.tolerance = tolerance
        self.order = len(elements)
        self.product = torch.from_numpy(product)
        self.inverse = self.product.argmin(1)
        self.obs = Representation(self.observation_space, [each.obs for each in elements])
        self.action = Representation(self.action_space, [each.action for each in elements])
        self._move_action_indexed = self.action.unsigned()

    def __repr__(self) -> str:
        return f"FiniteSymmetry(order={self.order})"

    @property
    def finite_part(self) -> FiniteSymmetry:
        return self

    @property
    def can_tie_weights(self) -> bool:
        return self.relabel is None

    @property
    def can_quotient(self) -> bool:
        return self.relabel is None

    def parts(self) -> dict[str, Symmetry]:
        return {"generators": self}

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randint(self.order, shape, generator=generator, device=generator.device)

    def map_obs(self, element: Element, obs: Any) -> Any:
        return self.obs(element, obs)

    def map_action(self, element: Element, action: Any, obs: Any = None) -> Any:
        return self.action(element, action)

    def map_action_indexed(self, element: Element, values: Tensor, obs: Any = None) -> Tensor:
        """Also takes MultiDiscrete logits, concatenated, and per-joint values such as a std."""
        return self._move_action_indexed(torch.as_tensor(element), values)

    def _inverse(self, element: Element) -> Tensor:
        element = torch.as_tensor(element)
        return self.inverse.to(element.device).take(element)

    def marks(self) -> list[bytes]:
        """For each element, something that tells it from any other signed permutation."""
        return [
            np.concatenate([each(np.arange(1, len(each.offset) + 1)) for each in pair]).tobytes()
            for pair in zip(self.obs.flat_maps, self.action.flat_maps, strict=True)
        ]

    def carried_to(self, env: Any, carry: Callable[[JointMap], JointMap]) -> FiniteSymmetry:
        """The same symmetry on the spaces of `env`, with each generator rewritten by `carry`."""
        return FiniteSymmetry(env, [carry(each) for each in self.generators], self.tolerance)


def _close(generators: Sequence[JointMap], spaces: Spaces) -> tuple[list[JointMap], np.ndarray]:
    """Every product of the generators, breadth first from the identity, and their Cayley table."""
    elements = [JointMap(*(_identities(space) for space in spaces))]
    fingerprint = _fingerprinter(elements[0])
    limit = _order_limit(generators, spaces)
    seen = np.tile(fingerprint(elements[0]), (limit, 1))
    steps = np.zeros((len(generators), limit), np.int64)
    origins = []
    for parent, element in enumerate(elements):
        for which, generator in enumerate(generators):
            child = generator.after(element)
            mark = fingerprint(child)
            matches = np.flatnonzero(np.abs(seen[: len(elements)] - mark).max(1) < ROUNDING)
            steps[which, parent] = matches[0] if len(matches) else len(elements)
            if len(matches):
                continue
            if len(elements) == limit or np.abs(mark).max() > 1e12:
                raise _does_not_close(limit)
            seen[len(elements)] = mark
            elements.append(child)
            origins.append((which, parent))
    # A shrinking map seems to close, on zero, where it merges elements as no group's map can.
    if any(len(set(step[: len(elements)])) < len(elements) for step in steps):
        raise _does_not_close(limit)
    product = [np.arange(len(elements))]
    for which, parent in origins:
        product.append(steps[which, product[parent]])
    return elements, np.stack(product)


def _does_not_close(limit: int) -> SymmetryError:
    return SymmetryError(
        f"the maps do not close into a group of at most {limit} elements. A matrix must have a "
        "finite order, and its entries need seven or more digits"
    )


def _identities(space: Space[Any]) -> list[LeafMap]:
    return [identity(flatdim(leaf)) for leaf in leaves(space).values()]


def _order_limit(generators: Sequence[JointMap], spaces: Spaces) -> int:
    """`MAX_ORDER`, or less where elements are so large that they would fill memory."""
    maps = [each for generator in generators for part in generator for each in part]
    dense = max((each.matrix.size for each in maps if isinstance(each, Matrix)), default=0)
    return max(8, min(MAX_ORDER, MAX_STORED_NUMBERS // (dense + 3 * sum(map(flatdim, spaces)))))


def _fingerprinter(like: JointMap) -> Callable[[JointMap], np.ndarray]:
    """A few random projections of a map: they tell maps apart, and forgive rounding."""
    rng = np.random.default_rng(0)
    probes = [rng.normal(size=(2, 4, len(each.offset))) for each in (*like.obs, *like.action)]

    def fingerprint(joint: JointMap) -> np.ndarray:
        pairs = zip((*joint.obs, *joint.action), probes, strict=True)
        return np.concatenate([(each(probe[0]) * probe[1]).sum(1) for each, probe in pairs])

    return fingerprint
