"""The elements to test, so as to vouch for a whole group and to name the part that is wrong."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch

from symtorch.diagnose.data.sample import Sample
from symtorch.symmetry import FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.base import Element
from symtorch.symmetry.composed.factors import Shift
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.packing import Packing
from symtorch.symmetry.quotient.frames import Frames, Origin

MAX_TRIALS = 6


class Middle:
    """Shifts the middle of some data to zero before a map, and back after it.

    A mirror or a turn about zero can carry a scene on a table to where no data will ever lie. About
    the middle it is still an element of the group, and one that the data can judge.
    """

    def __init__(self, shifts: Symmetry, origin: Origin, packing: Packing) -> None:
        self.shifts, self._origin, self._packing = shifts, origin, packing

    @staticmethod
    def of(symmetry: Symmetry) -> Middle | None:
        """None unless the group has shifts, and a frame that tells where a scene is."""
        if isinstance(symmetry, ComposedSymmetry) and (shifts := _shifts_of(symmetry)):
            with suppress(SymmetryError):
                frames = Frames(symmetry, with_finite=False)
                if frames.origin is not None:
                    return Middle(shifts, frames.origin, frames.packing)
        return None

    def image_of(self, real: Sample, group: Symmetry, element: Element) -> Sample:
        obs = self._packing.pack(real.transitions["obs"], torch.float64)
        to_zero = self._origin(obs)[1].mean(0)
        image = real.mapped(self.shifts, to_zero).mapped(group, element)
        return image.mapped(self.shifts, -to_zero)


class Trial(NamedTuple):
    """One element of `group` for every row; or, if `element` is None, a random one for each."""

    name: str
    group: Symmetry
    element: int | None = None
    about: Middle | None = None

    def image_of(self, real: Sample) -> Sample:
        element: Element | None = self.element
        if element is None:
            # Rows that replay one cause lie side by side, and must share their element.
            drawn = self.group.draw((-(-len(real) // 2),), torch.Generator().manual_seed(0))
            element = drawn.repeat_interleave(2, 0)[: len(real)]
        if self.about is None:
            return real.mapped(self.group, element)
        return self.about.image_of(real, self.group, element)


def trials(symmetry: Symmetry) -> list[Trial]:
    """Each generator and each other part alone, and then all together, since errors compound."""
    symmetry = symmetry.widest
    alone = [each for name, part in symmetry.parts().items() for each in _alone(name, part)]
    if len(alone) + 1 == symmetry.order or [each.element for each in alone] == [None]:
        return alone
    if middle := Middle.of(symmetry):  # The shifts go first, or another part would get their blame.
        shifts = middle.shifts.parts()
        others = [each._replace(about=middle) for each in alone if each.name not in shifts]
        alone = [each for each in alone if each.name in shifts] + others
    return [*alone[: MAX_TRIALS - 1], Trial("the whole group", symmetry, about=middle)]


def moving_places(symmetry: Symmetry, real: Sample) -> list[int]:
    """The columns of the observation that the group shifts, and that change in a step."""
    if not (shifts := _shifts_of(symmetry.widest)):
        return []
    shifted = (Trial("", shifts).image_of(real).obs != real.obs).any(0)
    return np.flatnonzero(shifted & real.change[:, : real.width].any(0)).tolist()


def _shifts_of(group: Symmetry) -> Symmetry | None:
    factors = group.factors if isinstance(group, ComposedSymmetry) else []
    if not (chosen := [each for each in factors if isinstance(each, Shift)]):
        return None
    shifts = ComposedSymmetry(FiniteSymmetry(group), chosen)
    shifts.relabel = group.relabel
    return shifts


def _alone(name: str, part: Symmetry) -> list[Trial]:
    finite = part.finite_part
    if finite is not None and finite.order == part.order:
        # Closing a group numbers its generators first.
        count = min(finite.order - 1, len(finite.generators))
        named = count == len(finite.generators)
        return [Trial(f"{name}[{i}]" if named else name, part, i + 1) for i in range(count)]
    if finite is None and part.can_list:  # The powers of one function.
        return [Trial(name, part, 1)][: len(part.elements()) - 1]
    return [Trial(name, part)]
