"""What eliminating some unknowns leaves behind, and substitution with it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import Ids, as_tensor
from symtorch.graph.successor.solvers.system import Floats, Rows
from symtorch.jit import jit


@dataclass(frozen=True)
class Factor:
    """The first rows of a factorisation ``(I - lower^T) D (I - upper)``, shared among copies.

    Attributes:
        nodes: (copies, size) the row of the right-hand side at each place, in each copy.
        lower, upper: A row for each eliminated place, with entries at later places. They are one
            object if the system is symmetric.
        inverse: (eliminated,) 1 / D.
    """

    nodes: Ids
    lower: Rows
    upper: Rows
    inverse: Floats

    def __getstate__(self) -> dict[str, object]:
        """torch cannot deep-copy CSR tensors, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_on_device"}

    def numel(self) -> int:
        """How many floating-point numbers it holds."""
        lower = 0 if self.lower is self.upper else len(self.lower.value)
        return lower + len(self.upper.value) + len(self.inverse)

    def in_float32(self) -> Factor:
        """The same, rounded."""
        upper = self.upper._replace(value=self.upper.value.astype(np.float32))
        lower = self.lower._replace(value=self.lower.value.astype(np.float32))
        lower = upper if self.lower is self.upper else lower
        return replace(self, lower=lower, upper=upper, inverse=self.inverse.astype(np.float32))

    def forward_(self, x: Tensor, transposed: bool) -> None:
        """Multiply a contiguous (n, k) tensor by ``(I - lower^T)^-1``."""
        if is_compiled_for(x):
            _forward(x.numpy(), self.nodes, *(self.upper if transposed else self.lower))
        else:
            self._substitute_(x, transposed, forward=True)

    def backward_(self, x: Tensor, transposed: bool) -> None:
        """Multiply it by ``(I - upper)^-1 D^-1``."""
        if is_compiled_for(x):
            rows = self.lower if transposed else self.upper
            _backward(x.numpy(), self.nodes, *rows, self.inverse)
        else:
            self._substitute_(x, transposed, forward=False)

    def _substitute_(self, x: Tensor, transposed: bool, forward: bool) -> None:
        """In torch alone, on any device. The copies are further right-hand sides."""
        if x.device not in self._on_device:
            self._on_device[x.device] = self._tensors(x.device)
        nodes, inverse, lower, upper = self._on_device[x.device]
        b = x[nodes].flatten(1)
        if not forward:
            b[: len(inverse)] *= inverse
        triangle = lower if forward != transposed else upper
        solved = torch.triangular_solve(b, triangle, transpose=forward).solution
        x[nodes] = solved.reshape(*nodes.shape, -1)

    @cached_property
    def _on_device(self) -> dict[torch.device, tuple[Tensor, ...]]:
        return {}

    def _tensors(self, device: torch.device) -> tuple[Tensor, ...]:
        size = self.nodes.shape[1]
        identity = csr_array((np.ones(size, self.inverse.dtype), np.diag_indices(size)))
        triangles = [identity - matrix_of(rows, size, size) for rows in (self.lower, self.upper)]
        return (
            as_tensor(self.nodes.T.astype(int), device),
            torch.as_tensor(self.inverse[:, None], device=device),
            *(torch_csr(each, device) for each in triangles),
        )


def is_compiled_for(x: Tensor) -> bool:
    """On the CPU compiled loops are quicker than torch's own, which need MKL besides."""
    return x.device.type == "cpu"


def matrix_of(rows: Rows, height: int, width: int) -> csr_array:
    """A SciPy matrix that begins with these rows."""
    start = np.pad(rows.start, (0, height + 1 - len(rows.start)), "edge")
    return csr_array((rows.value, rows.column, start), (height, width))


def torch_csr(matrix: csr_array, device: torch.device) -> Tensor:
    """With int32 indices, which the CPU's kernels would otherwise convert at each use."""
    matrix.sum_duplicates()
    start, column = (torch.from_numpy(each).int() for each in (matrix.indptr, matrix.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            start, column, torch.from_numpy(matrix.data), matrix.shape, check_invariants=False
        ).to(device)


@jit(fastmath={"contract"}, _nrt=False)
def _forward(x: Floats, nodes: Ids, start: Ids, column: Ids, value: Floats) -> None:
    for copy in range(len(nodes)):
        for row in range(len(start) - 1):
            node = nodes[copy, row]
            for side in range(x.shape[1]):
                if x[node, side]:
                    break
            else:
                continue  # so a sparse right-hand side costs only the rows that it reaches
            for entry in range(start[row], start[row + 1]):
                _add_row(x, nodes[copy, column[entry]], value[entry], node)


@jit(fastmath={"contract"}, _nrt=False)
def _backward(
    x: Floats, nodes: Ids, start: Ids, column: Ids, value: Floats, inverse: Floats
) -> None:
    for copy in range(len(nodes)):
        for row in range(len(inverse) - 1, -1, -1):
            node, scale = nodes[copy, row], inverse[row]
            if x.shape[1] == 1:  # the sum stays in a register, and memory is read in one direction
                total = scale * x[node, 0]
                for entry in range(start[row + 1] - 1, start[row] - 1, -1):
                    at = np.uint64(entry)
                    total += value[at] * x[nodes[copy, column[at]], 0]
                x[node, 0] = total
                continue
            for side in range(x.shape[1]):
                x[node, side] *= scale
            for entry in range(start[row], start[row + 1]):
                _add_row(x, node, value[entry], nodes[copy, column[entry]])


@jit(fastmath={"contract"}, forceinline=True, _nrt=False)
def _add_row(x: Floats, to: int, times: float, other: int) -> None:
    if x.shape[1] == 1:
        x[to, 0] += times * x[other, 0]
    else:
        for side in range(x.shape[1]):
            x[to, side] += times * x[other, side]
