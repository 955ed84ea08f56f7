"""Sparse and dense building blocks for the solvers."""

import warnings
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import as_tensor, sources


class Entries(NamedTuple):
    """A sparse matrix as three (entries,) tensors."""

    row: Tensor
    column: Tensor
    value: Tensor

    @classmethod
    def of(cls, matrix: csr_array, dtype: torch.dtype, device: torch.device) -> Self:
        """The entries of a SciPy matrix, row by row."""
        value = torch.as_tensor(matrix.data, dtype=dtype, device=device)
        return cls(as_tensor(sources(matrix), device), as_tensor(matrix.indices, device), value)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """All the entries of several matrices."""
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def where(self, mask: Tensor) -> "Entries":
        """The entries under a mask."""
        return self.take(mask.nonzero()[:, 0])

    def take(self, index: Tensor) -> "Entries":
        """The entries at these places."""
        return Entries(*(field.index_select(0, index) for field in self))

    def renumber(self, number: Tensor) -> "Entries":
        """Move row and column i to ``number[i]``."""
        row, column = number.index_select(0, self.row), number.index_select(0, self.column)
        return Entries(row, column, self.value)

    def transpose(self) -> "Entries":
        """Swap rows and columns."""
        return Entries(self.column, self.row, self.value)

    def coalesce(self, width: int) -> "Entries":
        """Sort by row and then column, and add up repeats."""
        key, order = (self.row * width + self.column).sort()
        key, slot = key.unique_consecutive(return_inverse=True)
        value = self.value.new_zeros(len(key)).index_add_(0, slot, self.value[order])
        row = key // width
        return Entries(row, key - row * width, value)

    def csr(self, height: int, width: int) -> Tensor:
        """Coalesced entries as a torch CSR matrix."""
        counts = torch.bincount(self.row + 1, minlength=height + 1)
        return csr(counts.cumsum(0), self.column, self.value, width)


def csr(pointers: Tensor, columns: Tensor, values: Tensor, width: int) -> Tensor:
    """A CSR matrix with int32 indices, which the CPU's kernels would otherwise convert each use."""
    shape = (len(pointers) - 1, width)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            pointers.int(), columns.int(), values, shape, check_invariants=False
        )


def empty_rows(count: int, like: Tensor) -> Tensor:
    """An uninitialised (count, k) tensor with the columns, dtype and device of ``like``.

    On the CPU it comes from NumPy, which asks for huge pages: faulting in a large result
    4 kB at a time costs a third as much as the solve itself.
    """
    if like.device.type != "cpu":
        return like.new_empty(count, like.shape[1])
    return torch.from_numpy(np.empty((count, like.shape[1]), like.numpy().dtype))


def take_rows(matrix: Tensor, rows: Tensor) -> Tensor:
    """``matrix[rows]`` for a (n, k) matrix that needs no gradient."""
    return torch.index_select(matrix, 0, rows, out=empty_rows(len(rows), matrix))
