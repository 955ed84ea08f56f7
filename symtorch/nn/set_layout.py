"""Where a set network's rows lie in its flat inputs and outputs, for one number of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.nn.features import Kind, feature_maps, feature_size
from symtorch.symmetry import ComposedSymmetry, SymmetryError
from symtorch.symmetry.packing import Packing
from symtorch.symmetry.representation import Representation
from symtorch.symmetry.table import Entries, Table


class SetLayout:
    """Cuts inputs into rows and joins outputs from them, over every image under the generators."""

    def __init__(
        self, group: ComposedSymmetry, inputs: Sequence[Kind], outputs: Sequence[Kind]
    ) -> None:
        self.inputs, self.outputs, finite = inputs, outputs, group.finite_part
        self.read, self.write = Arrangement(group, inputs), Arrangement(group, outputs)
        spaces = group.observation_space, group.action_space
        self._packings = [Packing(space) for space in spaces[: len(inputs)]]
        self._images, self._moves = (
            Representation.on_vectors(feature_maps(finite, kinds)) for kinds in (inputs, outputs)
        )
        self._order, self._inverse = finite.order, Table(finite.inverse.numpy()[:, None, None])

    def split(
        self, values: Sequence[Any], dtype: torch.dtype
    ) -> tuple[torch.Size, list[Tensor], list[Tensor]]:
        """The batch shape; each set's `(batch, rows, width)`; and the other entries, if any."""
        if len(values) != len(self.inputs):
            raise SymmetryError(
                f"this network takes {len(self.inputs)} input(s), not {len(values)}"
            )
        parts = [
            each.pack(value, dtype) for each, value in zip(self._packings, values, strict=True)
        ]
        x = parts[0] if len(parts) == 1 else torch.cat(parts, -1)
        batch, x = x.shape[:-1], x.reshape(-1, x.shape[-1])
        if self._order > 1:
            x = self._images.orbit(x)
        if self.read.entries is not None:
            x = self.read.entries.take(x)
        pieces = x.split(self.read.sizes, 1) if len(self.read.sizes) > 1 else [x]
        rows = [
            each.unflatten(1, shape) for each, shape in zip(pieces, self.read.shapes, strict=False)
        ]
        return batch, rows, list(pieces[len(rows) :])

    def join(self, pieces: Sequence[Tensor], channels: int) -> Tensor:
        """The outputs `(batch, size, channels)`, from those of each set and then the others."""
        pieces = [x.flatten(1).unflatten(1, (-1, channels)) for x in pieces]
        y = pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1)
        if self.write.places is not None:
            y = y.index_select(1, self.write.places.on(y.device, torch.int64))
        if self._order == 1:
            return y
        images = y.unflatten(0, (self._order, -1)).mT
        return self._moves(self._inverse.on(y.device, torch.int64), images).mean(0).mT


class Arrangement:
    """A vector of some kinds of feature, as each set's rows followed by the entries outside them.

    Attributes:
        shapes, widths: Of each set's rows.
        outside: The number of other entries.
        sizes: Of the pieces, one for each set, and one for the other entries if there are any.
        entries, places: The vector's entries in that order, and the inverse; None if they agree.
    """

    def __init__(self, group: ComposedSymmetry, kinds: Sequence[Kind]) -> None:
        ends = np.cumsum([0, *(feature_size(group, kind) for kind in kinds)])
        tables = [
            np.hstack(
                [
                    _columns(group, rows.table, kind) + at
                    for kind, at in zip(kinds, ends, strict=False)
                ]
            )
            for rows in group.sets
        ]
        inside = np.concatenate([table.ravel() for table in tables])
        entries = np.append(inside, np.setdiff1d(np.arange(ends[-1]), inside))
        self.shapes, self.outside = [table.shape for table in tables], len(entries) - len(inside)
        self.widths = [width for _, width in self.shapes]
        self.sizes = [table.size for table in tables] + [self.outside] * (self.outside > 0)
        in_order = (np.diff(entries) > 0).all()
        self.entries, self.places = (
            None if in_order else Entries(x) for x in (entries, entries.argsort())
        )


def _columns(group: ComposedSymmetry, table: np.ndarray, kind: Kind) -> np.ndarray:
    """The part of a set's table that lies in a vector of one kind."""
    if kind == "value":
        return table[:, :0]
    observed = table[0] < group.obs_size
    return table[:, observed] if kind == "obs" else table[:, ~observed] - group.obs_size
