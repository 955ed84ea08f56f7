"""Applying a composed group's factors, one after the other, to the values of a space."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import flatdim
from torch import Tensor

from symtorch.symmetry.base import align
from symtorch.symmetry.composed.factors import Factor, Rows
from symtorch.symmetry.packing import Packing

# Factors, each with the part of an element that holds its parameters.
Steps = list[tuple[Factor, slice]]


class Moves:
    """What the factors do to values of one space, whose entries begin at `start`."""

    def __init__(self, space: Space[Any], start: int, placed: Steps) -> None:
        moved = np.concatenate([np.zeros(0, int), *(factor.moved for factor, _ in placed)]) - start
        self.packing = Packing(space, moved[(moved >= 0) & (moved < flatdim(space))])
        self.steps = steps_on(placed, self.packing.entries + start)
        self._continuous = not all(isinstance(factor, Rows) for factor, _ in self.steps)

    def apply(self, element: Tensor, value: Any, undo: bool = False) -> Any:
        if not self.steps:
            return value
        x = self.packing.pack(value)
        if self._continuous:
            dtype = torch.promote_types(torch.promote_types(x.dtype, element.dtype), torch.float32)
            x, element = x.to(dtype), element.to(dtype)
        return self.packing.unpack(run(self.steps, element, x, undo), value)


def steps_on(placed: Steps, entries: np.ndarray, kind: type = Factor) -> Steps:
    """The factors of one kind that move some of these entries, on vectors that hold just those."""
    steps = [(factor.restricted(entries), at) for factor, at in placed if isinstance(factor, kind)]
    return [(factor, at) for factor, at in steps if len(factor.moved)]


def run(steps: Steps, element: Tensor, x: Tensor, undo: bool) -> Tensor:
    """Apply the steps to vectors `(*batch, entries)`, or else their inverses, last first."""
    if element.ndim != x.ndim:
        element = align(element.movedim(-1, 0), x.ndim).movedim(0, -1)
    element = element.to(x.device)
    for factor, at in reversed(steps) if undo else steps:
        parameters = element[..., at]
        x = factor.apply(factor.invert(parameters) if undo else parameters, x)
    return x
