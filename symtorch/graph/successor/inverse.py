"""Products with (I - gamma P)^-1: from its own factors, or from those of a walk much like it."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import coo_array, csr_array, hstack
from torch import Tensor

from symtorch.graph.adjacency import Ids, as_tensor
from symtorch.graph.successor.solvers import Solver
from symtorch.graph.successor.solvers.factor import torch_csr
from symtorch.graph.successor.solvers.iteration import LONG_WALK, refined
from symtorch.graph.successor.walk import Walk

MAX_REVISED = 64  # rows of P; with more, factorising afresh is as quick


class Factorised:
    """The factors of one walk."""

    def __init__(self, walk: Walk, dtype: torch.dtype) -> None:
        system, scale = walk.system()
        self.walk, self.solver = walk, Solver(system, dtype)
        self.scale = torch.from_numpy(scale[:, None]).to(walk.graph.device, dtype)

    def numel(self) -> int:
        """How many floating-point numbers are stored."""
        return self.solver.numel() + len(self.scale)

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """The inverse or its transpose, times (n, k)."""
        return self.finish_(self.begin(x, transposed), transposed)

    def begin(self, x: Tensor, transposed: bool) -> Tensor:
        """The first half of `multiply`, into a new tensor."""
        y = _empty_like(x)
        y = y.copy_(x) if transposed else torch.mul(x, self.scale, out=y)
        return self.solver.forward_(y, transposed)

    def finish_(self, y: Tensor, transposed: bool) -> Tensor:
        """The second half, in place."""
        self.solver.backward_(y, transposed)
        return y.mul_(self.scale) if transposed else y

    def revised(self, walk: Walk, rows: Ids) -> Factorised | Revised:
        """The inverse for a walk that differs from this one only in these rows."""
        rows, dtype = np.unique(rows), self.scale.dtype
        is_precise = dtype == torch.float64 and walk.discount.max() < 1 - 1 / LONG_WALK
        if 0 < len(rows) <= MAX_REVISED and is_precise and not self.solver.remainder:
            return Revised(self, walk, rows)
        return Factorised(walk, dtype)

    @cached_property
    def matrix(self) -> csr_array:
        """gamma P, kept for the next revision."""
        return self.walk.matrix()


class Revised:
    """Woodbury's identity: if the rows E of gamma P change by C, the inverse M becomes

        M + M E (I - C M E)^-1 C M.

    The correction is made between the two halves of a solve, where it touches few rows. It
    subtracts, so the result is refined until the small entries are right again.
    """

    def __init__(self, base: Factorised, walk: Walk, rows: Ids) -> None:
        new, device = walk.rows(rows), base.scale.device
        self._base, self._rows, self._matrix = base, rows, _with_rows(base.matrix, rows, new)
        change = (new - base.matrix[rows]).T.tocoo()
        entries = base.scale[rows, 0].cpu().numpy(), (rows, np.arange(len(rows)))
        picks, forward = coo_array(entries, change.shape), base.solver.forward_sparse
        if base.solver.is_symmetric:
            both = forward(hstack([picks, change], "coo"), False)
        else:
            both = hstack([forward(picks, False), forward(change, True)], "coo")
        support, place = np.unique(both.row, return_inverse=True)
        dense = coo_array((both.data, (place, both.col)), (len(support), both.shape[1])).toarray()
        self._support = as_tensor(support, device)
        self._sides = torch.tensor(dense, device=device).chunk(2, dim=1)
        self._inverse = torch.tensor(base.solver.inverse_pivots[support, None], device=device)
        coupling = self._sides[1].T @ (self._inverse * self._sides[0])
        self._capacitance = torch.linalg.inv(torch.eye(len(rows)).to(coupling) - coupling)

    def numel(self) -> int:
        """The old factors, the correction, and the matrix that checks it."""
        own = [*self._sides, self._inverse, self._capacitance]
        return self._base.numel() + sum(each.numel() for each in own) + self._matrix.nnz

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """The inverse or its transpose, times (n, k)."""
        step = torch_csr(self._matrix.T.tocsr() if transposed else self._matrix, x.device)
        return refined(step, x, lambda residual: self._approximate(residual, transposed))

    def revised(self, walk: Walk, rows: Ids) -> Factorised | Revised:
        """The inverse after further changes."""
        return self._base.revised(walk, np.append(self._rows, rows))

    def _approximate(self, x: Tensor, transposed: bool) -> Tensor:
        adding, reading = self._sides[::-1] if transposed else self._sides
        capacitance = self._capacitance.T if transposed else self._capacitance
        y = self._base.begin(x, transposed)
        amounts = capacitance @ (reading.T @ (self._inverse * y[self._support]))
        return self._base.finish_(y.index_add_(0, self._support, adding @ amounts), transposed)


def _with_rows(matrix: csr_array, rows: Ids, new: csr_array) -> csr_array:
    """A copy in which these sorted rows are replaced."""

    def spliced(old: np.ndarray, other: np.ndarray) -> np.ndarray:
        parts = np.split(old, matrix.indptr[np.column_stack([rows, rows + 1]).ravel()])
        parts[1::2] = np.split(other, new.indptr[1:-1])
        return np.concatenate(parts)

    lengths = np.diff(matrix.indptr, prepend=np.int32(0))
    lengths[rows + 1] = np.diff(new.indptr)
    data, indices = spliced(matrix.data, new.data), spliced(matrix.indices, new.indices)
    return csr_array((data, indices, lengths.cumsum(dtype=indices.dtype)), matrix.shape)


def _empty_like(x: Tensor) -> Tensor:
    """On the CPU it comes from NumPy, which asks for huge pages.

    Faulting in a large result 4 kB at a time costs as much as the solve itself.
    """
    if x.device.type != "cpu":
        return x.new_empty(x.shape)
    return torch.from_numpy(np.empty(x.shape, x.numpy().dtype))
