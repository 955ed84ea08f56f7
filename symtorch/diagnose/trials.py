"""The elements to test, so as to vouch for a whole group and to name the part that is wrong."""

from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from symtorch.diagnose.sample import Sample
from symtorch.symmetry import FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.composed.factors import Shift
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.packing import Packing
from symtorch.symmetry.quotient.frames import Frames, Origin

MAX_TRIALS = 6
WHOLE = "the whole group"


class Homing:
    """Shifts each image back to where its original was.

    A mirror or a turn about zero can carry a scene on a table to where no data will ever lie.
    Followed by this shift it is still an element of the group, and one that the data can judge.
    """

    def __init__(self, group: ComposedSymmetry, origin: Origin, packing: Packing) -> None:
        shifts = [each for each in group.factors if isinstance(each, Shift)]
        self.shifts = ComposedSymmetry(FiniteSymmetry(group), shifts)
        self.shifts.relabel = group.relabel
        self._origin, self._packing = origin, packing

    @staticmethod
    def of(symmetry: Symmetry) -> "Homing | None":
        """None unless the group has shifts, and a frame that tells where a scene is."""
        if isinstance(symmetry, ComposedSymmetry):
            with suppress(SymmetryError):
                frames = Frames(symmetry, with_finite=False)
                return frames.origin and Homing(symmetry, frames.origin, frames.packing)
        return None

    def __call__(self, real: Sample, image: Sample, scatter: bool) -> Sample:
        """With `scatter`, they land a random shift away, so that the shifts are tested too."""
        there, here = (
            self._origin(self._packing.pack(each.transitions["obs"], torch.float64))[1]
            for each in (image, real)
        )
        away = _drawn(self.shifts, len(real)) if scatter else 0
        return image.mapped(self.shifts, there - here + away)


class Trial(NamedTuple):
    """One element of `group` for every row; or, if `element` is None, a random one for each."""

    name: str
    group: Symmetry
    element: int | None = None
    homing: Homing | None = None

    def image_of(self, real: Sample) -> Sample:
        element = _drawn(self.group, len(real)) if self.element is None else self.element
        image = real.mapped(self.group, element)
        return image if self.homing is None else self.homing(real, image, self.name == WHOLE)


def trials(symmetry: Symmetry) -> list[Trial]:
    """Each generator and each other part alone, and then all together, since errors compound."""
    symmetry = symmetry.widest
    alone = [each for name, part in symmetry.parts().items() for each in _alone(name, part)]
    if len(alone) + 1 == symmetry.order or [each.element for each in alone] == [None]:
        return alone
    if homing := Homing.of(symmetry):  # The shifts go first, or another part would get their blame.
        shifts = homing.shifts.parts()
        others = [each._replace(homing=homing) for each in alone if each.name not in shifts]
        alone = [each for each in alone if each.name in shifts] + others
    return [*alone[: MAX_TRIALS - 1], Trial(WHOLE, symmetry, homing=homing)]


def _drawn(group: Symmetry, rows: int) -> Tensor:
    """Rows that replay one cause lie side by side, and must share their element."""
    drawn = group.draw((-(-rows // 2),), torch.Generator().manual_seed(0))
    return drawn.repeat_interleave(2, 0)[:rows]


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
