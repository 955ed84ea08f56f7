"""What to do with the system that elimination leaves: dense, SuperLU or iteration."""

from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu
from torch import Tensor

from symtorch.graph.adjacency import sources
from symtorch.graph.successor.solvers.krylov import solve_iteratively
from symtorch.graph.successor.solvers.matrix import Entries

MAX_INVERTED = 256
MAX_DENSE = 2048


class System(NamedTuple):
    """The matrix diag(diagonal) - edges, where ``edges`` is coalesced and has no loops."""

    diagonal: Tensor
    edges: Entries

    @classmethod
    def discounted(cls, walk: Entries, size: int, gamma: float) -> Self:
        """I - gamma P."""
        walk = walk._replace(value=gamma * walk.value)
        is_loop = walk.row == walk.column
        diagonal = walk.value.new_ones(size).index_add_(0, walk.row, walk.value * is_loop, alpha=-1)
        return cls(diagonal, walk.where(~is_loop))

    @property
    def size(self) -> int:
        """The number of unknowns."""
        return len(self.diagonal)

    def to_dense(self) -> Tensor:
        """The (size, size) matrix."""
        row, column, value = self.edges
        return torch.diag(self.diagonal).index_put_((row, column), -value)


class Solver(Protocol):
    """A factorised or otherwise prepared system."""

    def solve(self, b: Tensor, transposed: bool) -> Tensor:
        """The (n, k) solution for a (n, k) right-hand side."""

    def numel(self) -> int:
        """How many floating-point numbers are stored."""


def remainder_solver(system: System) -> Solver:
    """Dense if small; SuperLU for a mesh on the CPU; otherwise iteration, which adds no fill."""
    if system.size <= MAX_INVERTED:
        return DenseInverse(system)
    if system.size <= MAX_DENSE:
        return DenseLU(system)
    if system.diagonal.device.type == "cpu" and _has_small_separators(matrix := _scipy(system)):
        return SuperLU(matrix)
    return Iterative(system)


class DenseInverse:
    """An explicit inverse: on a small block with many copies, a product beats substitution."""

    def __init__(self, system: System) -> None:
        self._inverse = torch.linalg.inv(system.to_dense())

    def solve(self, b: Tensor, transposed: bool) -> Tensor:
        """One matrix product."""
        return (self._inverse.T if transposed else self._inverse) @ b

    def numel(self) -> int:
        """The inverse."""
        return self._inverse.numel()


class DenseLU:
    """LAPACK's factorisation."""

    def __init__(self, system: System) -> None:
        self._lu, self._pivots = torch.linalg.lu_factor(system.to_dense().T)

    def solve(self, b: Tensor, transposed: bool) -> Tensor:
        """Solve from the right, for which row-major ``b`` is already in LAPACK's layout."""
        return torch.linalg.lu_solve(self._lu, self._pivots, b.T, left=False, adjoint=transposed).T

    def numel(self) -> int:
        """Both triangles."""
        return int(self._lu.numel())


class SuperLU:
    """SciPy's sparse factorisation, with a minimum-degree order and no pivot search."""

    def __init__(self, matrix: csr_array) -> None:
        self._matrix = matrix
        self._lu = splu(
            matrix.tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

    def __reduce__(self) -> tuple[type[Self], tuple[csr_array]]:
        """SciPy's factors cannot be pickled or copied, so a copy factorises again."""
        return type(self), (self._matrix,)

    def solve(self, b: Tensor, transposed: bool) -> Tensor:
        """Solve on the CPU."""
        return torch.from_numpy(self._lu.solve(b.numpy(), "T" if transposed else "N"))

    def numel(self) -> int:
        """Both triangles, and the matrix."""
        return int(self._lu.nnz + self._matrix.nnz)


class Iterative:
    """BiCGSTAB on the system scaled to a unit diagonal."""

    def __init__(self, system: System) -> None:
        self._diagonal = system.diagonal[:, None]
        scaled = system.edges.value / system.diagonal[system.edges.row]
        self._edges = system.edges._replace(value=scaled)

    def solve(self, b: Tensor, transposed: bool) -> Tensor:
        """Iterate to the precision of the dtype."""
        size = len(self._diagonal)
        if transposed:
            step = self._edges.transpose().coalesce(size).csr(size, size)
            return solve_iteratively(step, b, norm=1) / self._diagonal
        return solve_iteratively(self._edges.csr(size, size), b / self._diagonal, norm=torch.inf)

    def numel(self) -> int:
        """The matrix itself."""
        return len(self._diagonal) + len(self._edges.value)


def _scipy(system: System) -> csr_array:
    row, column, value = (field.numpy() for field in system.edges)
    edges = csr_array((value, (row, column)), (system.size, system.size))
    return csr_array(diags_array(system.diagonal.numpy()) - edges)


def _has_small_separators(matrix: csr_array) -> bool:
    """Whether a breadth-first front, once dense, is no larger than the matrix.

    That is so for meshes and road maps. On a well-mixed network the front holds much of the
    graph, and a direct factorisation would take cubic time.
    """
    place = np.argsort(reverse_cuthill_mckee(matrix))
    bandwidth = int(np.abs(place[sources(matrix)] - place[matrix.indices]).max())
    return bandwidth**2 <= 4 * matrix.nnz
