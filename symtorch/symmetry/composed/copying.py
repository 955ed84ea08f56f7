"""Carrying the parts of a group to another layout of their entries."""

from typing import NamedTuple

import numpy as np

from symtorch.symmetry.composed.affine import Affine, affine


class Copying(NamedTuple):
    """Where some entries go in each copy of them, such as each frame of a stack, or each row.

    Attributes:
        old: `(count,)`, the entries; any others are dropped.
        new: `(copies, count)`, their places, or -1 in a copy that lacks one.
        size: The number of entries of the new layout.
    """

    old: np.ndarray
    new: np.ndarray
    size: int

    @staticmethod
    def only(entries: np.ndarray) -> Copying:
        """To vectors that hold just these entries."""
        return Copying(entries, np.arange(len(entries))[None], len(entries))

    def entries(self, entries: np.ndarray) -> np.ndarray:
        return self.tuples(entries[:, None])[:, 0]

    def tuples(self, tuples: np.ndarray) -> np.ndarray:
        """Every whole copy of some tuples of entries `(count, width)`, each once, in order."""
        return self.traced(tuples)[0]

    def traced(self, tuples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `tuples`, and for each copy the position of its original."""
        kept = np.flatnonzero(np.isin(tuples, self.old).all(1))
        order = self.old.argsort()
        images = self.new[:, order[np.searchsorted(self.old, tuples[kept], sorter=order)]]
        copy, origin = np.nonzero((images >= 0).all(-1))
        first = np.sort(np.unique(images[copy, origin], axis=0, return_index=True)[1])
        return images[copy[first], origin[first]], kept[origin[first]]

    def map(self, matrix: Affine) -> Affine:
        """A map in the new layout, where it leaves the entries that are no copy unmoved."""
        cells, size = matrix.tocoo(), self.size
        with_offset = self._replace(
            old=np.append(self.old, matrix.shape[0] - 1),
            new=np.pad(self.new, ((0, 0), (0, 1)), constant_values=size),
        )
        pairs, origins = with_offset.traced(np.stack([cells.row, cells.col], 1))
        added = np.setdiff1d(np.arange(size), self.new)
        copied = affine(size, pairs[:, 0], pairs[:, 1], cells.data[origins])
        return copied + affine(size, added, added, 1)
