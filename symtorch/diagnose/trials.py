"""The elements to test, so as to vouch for a whole group and to name the part that is wrong."""

from typing import NamedTuple

import torch

from symtorch.diagnose.sample import Sample
from symtorch.symmetry import Symmetry

MAX_TRIALS = 6


class Trial(NamedTuple):
    """One element of `group` for every row; or, if `element` is None, a random one for each."""

    name: str
    group: Symmetry
    element: int | None = None

    def image_of(self, real: Sample) -> Sample:
        if self.element is not None:
            return real.mapped(self.group, self.element)
        # Rows that replay one cause lie side by side, and must share their element.
        drawn = self.group.draw((-(-len(real) // 2),), torch.Generator().manual_seed(0))
        return real.mapped(self.group, drawn.repeat_interleave(2, 0)[: len(real)])


def trials(symmetry: Symmetry) -> list[Trial]:
    """Each generator and each other part alone, and then all together, since errors compound."""
    alone = [each for name, part in symmetry.parts().items() for each in _alone(name, part)]
    if len(alone) + 1 == symmetry.order or [each.element for each in alone] == [None]:
        return alone
    return [*alone[: MAX_TRIALS - 1], Trial("the whole group", symmetry)]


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
