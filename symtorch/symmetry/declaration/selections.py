"""The entries that a declaration selects, leaf by leaf."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from symtorch.symmetry.composed.affine import leaf_starts
from symtorch.symmetry.declaration.leaf_maps import Layout
from symtorch.symmetry.declaration.notation import ROLES, as_list, keyed, per_leaf
from symtorch.symmetry.spaces import Spaces, SymmetryError, bounds, is_real, leaves


class Selection(NamedTuple):
    """What a declaration says about one leaf, whose first entry is `start`."""

    role: str
    leaf: Any
    start: int
    declared: Any
    names: Any
    where: str

    def fields(self, shorthand: str, *others: str) -> dict[str, Any]:
        """The declared keys; anything but a mapping is the value of `shorthand`."""
        if not isinstance(self.declared, Mapping):
            return {shorthand: self.declared}
        return keyed(self.declared, self.where, (shorthand, *others, "axis", "frames"))

    def layout(self, fields: dict[str, Any]) -> Layout:
        if isinstance(self.leaf, Discrete):
            return Layout((int(self.leaf.n),), fields, self.names, self.where, int(self.leaf.start))
        return Layout(self.leaf.shape, fields, self.names, self.where)

    def entries(self) -> np.ndarray:
        """A list of indices along an axis, as entries of the leaf."""
        if isinstance(self.leaf, Discrete | MultiDiscrete):
            raise SymmetryError(f"{self.where} must be an array of numbers, not {self.leaf}")
        fields = self.fields("entries")
        layout = self.layout(fields)
        along_axis = np.array(layout.axis.entries(fields.get("entries", [])), int)
        return layout.tuples(along_axis[:, None])[:, 0]

    def real_bounds(self) -> np.ndarray:
        """`(2, entries)`, of a leaf that can move by any amount."""
        if not is_real(self.leaf):
            raise SymmetryError(
                f"{self.where} must be a floating-point Box to move by any amount: {self.leaf}"
            )
        return np.stack(bounds(self.leaf))


def selections(
    spaces: Spaces,
    fields: Mapping[str, Any],
    names: Mapping[str, Any],
    where: str,
    optional: bool = False,
) -> Iterator[Selection]:
    """The leaves of which `fields` selects something; unless `optional`, a role covers them all."""
    starts = iter(leaf_starts(spaces).tolist())
    for role, space in zip(ROLES, spaces, strict=True):
        nested, at = fields.get(role), where if optional else f"{where}.{role}"
        unmoved = role not in fields or (role == "action" and _is_empty(nested))
        declared = per_leaf(space, None if unmoved else nested, at, optional or unmoved)
        named = per_leaf(space, names.get(role), f"names.{role}", optional=True)
        for (path, leaf), each, own in zip(leaves(space, at).items(), declared, named, strict=True):
            start = next(starts)
            if not _is_empty(each):
                yield Selection(role, leaf, start, each, own, path)


def _is_empty(declared: Any) -> bool:
    parts = declared if isinstance(declared, Mapping) else as_list(declared)
    return declared is None or not parts
