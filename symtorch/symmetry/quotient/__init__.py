"""One representative of each orbit, and the maps of actions to and from its frame."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.composed.factors import Rows
from symtorch.symmetry.composed.group import ComposedSymmetry, as_composed
from symtorch.symmetry.composed.resizing import Resizing
from symtorch.symmetry.composed.sizes import OtherSizes
from symtorch.symmetry.declaration import parse_frame
from symtorch.symmetry.finite import FiniteSymmetry
from symtorch.symmetry.quotient.bounds import ActionLimits, widened
from symtorch.symmetry.quotient.frames import Frames
from symtorch.symmetry.quotient.sides import Side, generators_on_representatives
from symtorch.symmetry.spaces import Spaces, SymmetryError, batch_shape, split
from symtorch.text import suggest

KEEPABLE = ("generators", "permutation")


class Quotient:
    """Maps each observation to the representative of its orbit, by pure functions of tensors.

    Shifts put an origin at zero, rotations turn a direction onto the x axis, permutations sort the
    rows, and generators pick a side. The element that does so depends on that observation alone.

    Args:
        symmetry: A declared group without a scaling. Its `widest` is used.
        keep: The parts to leave to an equivariant network: "generators", "permutation" or both.
        frame: As a symmetry file's `frame`, whose keys it overrides.

    Attributes:
        observation_space, action_space: Those of the representatives. Bounds are widened where a
            map can leave them, so that every action of the task can be taken in every frame.
        remaining: The kept parts, as they act on those spaces.
        folded: The other parts. The elements that this class gives and takes belong to it.
        moves_actions: Whether actions and masks differ between frames at all.
    """

    def __init__(
        self, symmetry: Symmetry, keep: Collection[str] = (), frame: Mapping[str, Any] | None = None
    ) -> None:
        keep = (keep,) if isinstance(keep, str) else tuple(keep)
        _require_quotient(symmetry, keep)
        self.keep, group = keep, as_composed(symmetry.widest)
        if frame:
            named = {**group.frame, **parse_frame(frame, Spaces.of(group), {})}
            group = ComposedSymmetry(group.finite_part, group.factors, named, group.tolerance)
        picks_side = "generators" not in keep and group.finite_part.order > 1
        kept = group.sets if "permutation" in keep else []
        self.folded = ComposedSymmetry(
            group.finite_part if picks_side else FiniteSymmetry(group),
            [each for each in group.factors if each not in kept],
        )
        self._frames, self._sorts = Frames(group, picks_side), not kept
        generators = generators_on_representatives(group, self._frames)
        self._side = Side(group, self._frames, generators) if picks_side else None
        self.observation_space, self.action_space = widened(self.folded)
        wider = self.action_space != group.action_space
        self._limits = ActionLimits(self.folded) if wider else None
        self.remaining = self._remaining([] if picks_side else generators, kept)
        self.remaining.tolerance = group.tolerance
        self.moves_actions = bool(self.folded.moved()[group.obs_size :].any())
        self._other_sizes: OtherSizes[Quotient] = OtherSizes(group)
        self._compile()

    def __call__(self, obs: Any) -> tuple[Any, Tensor]:
        """The representatives of observations `(*batch, *obs_shape)`, and the elements used."""
        if (resized := self.for_obs(obs)) is not self:
            return resized(obs)
        if self._kernel is not None and _is_plain(*split(self.observation_space, obs)):
            x, element = self._kernel.settle(self._kernel.packing.pack(obs))
            return self._kernel.packing.unpack(x, obs), element
        parameters = []
        if self._side is not None:
            side = self._side(obs)
            obs, parameters = self.folded.finite_part.map_obs(side, obs), [side.unsqueeze(-1)]
        if self.folded.factors:
            packing = self._frames.packing
            x, found = self._frames(packing.pack(obs, torch.float64), self._sorts)
            obs, parameters = packing.unpack(x, obs), parameters + found
        if not parameters:
            space = self.observation_space
            return obs, torch.zeros(*batch_shape(space, obs), 0, device=split(space, obs)[0].device)
        return obs, torch.cat(parameters, -1).double()

    def for_obs(self, obs: Any) -> Quotient:
        """The quotient for as many rows as `obs` has, which maps the actions that go with it."""
        return self._other_sizes.find(obs, self._resized) or self

    def action_to_frame(self, element: Tensor, action: Any) -> Any:
        """An action of the task, as it looks beside the representative."""
        return self._move(element, action, undo=False)

    def action_from_frame(self, element: Tensor, action: Any) -> Any:
        """The task's action for one that was chosen beside the representative.

        A turned vector that would leave the task's bounds is shortened until it fits.
        """
        action = self._move(element, action, undo=True)
        return action if self._limits is None else self._limits(action)

    def mask_to_frame(self, element: Tensor, mask: Tensor) -> Tensor:
        """Masks, logits or Q-values `(*batch, actions)` of the task, in the frame's order."""
        return self.folded.map_action_indexed(element, mask) if self.moves_actions else mask

    def mask_from_frame(self, element: Tensor, mask: Tensor) -> Tensor:
        return self.folded.undo_action_indexed(element, mask) if self.moves_actions else mask

    def _move(self, element: Tensor, action: Any, undo: bool) -> Any:
        if not self.moves_actions:
            return action
        moved = self._action_kernel(element, action, undo) if _is_plain(element, action) else None
        if moved is not None:
            return moved
        return (self.folded.undo_action if undo else self.folded.map_action)(element, action)

    def _compile(self) -> None:
        # numba is slow to import.
        from symtorch.symmetry.quotient.action_kernels import ActionKernel
        from symtorch.symmetry.quotient.kernels import Kernel

        covered = Kernel.covers(self.folded, self._frames)
        self._kernel = Kernel(self.folded, self._frames, self._side) if covered else None
        self._action_kernel = ActionKernel(self.folded)

    def _remaining(self, generators: list[Any], sets: list[Rows]) -> Symmetry:
        finite = FiniteSymmetry(self, generators)
        return ComposedSymmetry(finite, sets) if sets else finite

    def _resized(self, group: ComposedSymmetry, _: Resizing) -> Quotient:
        return Quotient(group, self.keep)


def _is_plain(*values: Any) -> bool:
    """Whether these are CPU tensors that neither autograd nor a tracer is following."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    return all(type(x) is Tensor and x.is_cpu and not x.requires_grad for x in values)


def _require_quotient(symmetry: Symmetry, keep: Collection[str]) -> None:
    symmetry.require_symmetric_rewards("a quotient")
    if not symmetry.can_quotient:
        raise SymmetryError(
            "a quotient needs a group declared by generators, permutations, rotations and "
            "translations: a scaling or your own functions give it no frame. Use method=random, or "
            "RandomAugment"
        )
    for part in keep:
        if part not in KEEPABLE:
            raise SymmetryError(f"a quotient cannot keep {part!r}; {suggest(part, KEEPABLE)}")
