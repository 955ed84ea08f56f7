"""Telling from an observation that it has another number of rows than was declared."""

from collections.abc import Callable
from typing import Any

from torch.compiler import is_compiling

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.composed.group import ComposedSymmetry, as_composed
from symtorch.symmetry.composed.resizing import Resizing
from symtorch.symmetry.spaces import Spaces, leaves, split

MAX_SIZES = 256


class OtherSizes[Built]:
    """Keeps what a module builds for each number of rows that it meets."""

    def __init__(self, symmetry: Symmetry) -> None:
        self._group = as_composed(symmetry) if symmetry.permutes_rows else None
        self._space = symmetry.observation_space
        self._shapes = tuple(leaf.shape for leaf in leaves(self._space).values())
        self._built: dict[Any, Built] = {}

    def find(self, obs: Any, build: Callable[[ComposedSymmetry, Resizing], Built]) -> Built | None:
        """What `build` makes of the group for the rows of `obs`; None for the declared number."""
        if self._group is None:
            return None
        pairs = zip(split(self._space, obs), self._shapes, strict=True)
        shapes = tuple(tuple(x.shape[-len(shape) :]) if shape else () for x, shape in pairs)
        if shapes == self._shapes:
            return None
        if (built := self._built.get(shapes)) is None:
            resizing = Resizing(Spaces.of(self._group), self._group.sets, shapes)
            built = build(self._group.resized_as(resizing), resizing)
            if len(self._built) == MAX_SIZES:
                self._built.clear()
            if not is_compiling():  # A tracer's stand-ins for tensors must not be kept.
                self._built[shapes] = built
        return built
