"""The interface of a successor representation: a matrix that is never written out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from symtorch.graph.adjacency import is_integral

MAX_DENSE_BYTES = 4 * 2**30

Nodes = int | Sequence[int] | Tensor


class SuccessorRepresentation(ABC):
    """The (n, n) matrix of discounted visits as a linear operator.

    Entry (s, t) counts the visits to t of a walk from s, the start included.
    """

    def __init__(
        self, num_nodes: int, gamma: float, dtype: torch.dtype, device: torch.device
    ) -> None:
        if dtype not in (torch.float32, torch.float64):
            raise ValueError(f"dtype must be torch.float32 or torch.float64, not {dtype}")
        if not 0 <= gamma < 1:
            raise ValueError(f"gamma must be at least 0 and below 1, not {gamma}")
        if 1 - gamma < 16 * torch.finfo(dtype).eps:
            raise ValueError(f"gamma = {gamma} is too close to 1 for {dtype}")
        self.num_nodes, self.gamma, self.dtype, self.device = num_nodes, float(gamma), dtype, device

    @abstractmethod
    def numel(self) -> int:
        """How many floating-point numbers are stored, sparse factors included."""

    @abstractmethod
    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """The matrix or its transpose times a contiguous (n, k) tensor, unchecked and untracked."""

    @property
    def shape(self) -> torch.Size:
        """(n, n)."""
        return torch.Size((self.num_nodes, self.num_nodes))

    def __matmul__(self, rewards: Tensor) -> Tensor:
        """The values of (n,) or (n, k) rewards, in their shape and dtype, and differentiable."""
        return self._product(rewards, transposed=False)

    def __rmatmul__(self, starts: Tensor) -> Tensor:
        """The discounted visits from (n,) or (k, n) start distributions, in their shape."""
        return self._product(starts, transposed=True)

    def rows(self, nodes: Nodes) -> Tensor:
        """The visits from each of ``nodes``: (n,) for one node, (k, n) for k."""
        return self._one_hot(nodes) @ self

    def columns(self, nodes: Nodes) -> Tensor:
        """The visits to each of ``nodes``: (n,) for one node, (n, k) for k."""
        return self @ self._one_hot(nodes).t()

    def to_dense(self) -> Tensor:
        """The whole (n, n) matrix. Refused past 4 GiB, which is 23,170 nodes in float64."""
        dense = self._zeros(*self.shape)
        for nodes in torch.arange(self.num_nodes).split(512):
            dense[:, int(nodes[0]) : int(nodes[-1]) + 1] = self.columns(nodes)
        return dense

    def __repr__(self) -> str:
        sizes = f"num_nodes={self.num_nodes}, gamma={self.gamma}, numel={self.numel()}"
        return f"{type(self).__name__}({sizes})"

    def _product(self, x: Tensor, transposed: bool) -> Tensor:
        if not isinstance(x, Tensor) or x.is_complex():
            raise ValueError("a successor representation multiplies real torch tensors only")
        if x.ndim not in (1, 2) or x.shape[-1 if transposed else 0] != self.num_nodes:
            batch = f"(k, {self.num_nodes})" if transposed else f"({self.num_nodes}, k)"
            raise ValueError(f"expected shape ({self.num_nodes},) or {batch}, not {tuple(x.shape)}")
        if x.device != self.device:
            raise ValueError(f"the graph is on {self.device}, but this tensor is on {x.device}")
        columns = (x.t() if transposed else x).reshape(self.num_nodes, -1).to(self.dtype)
        result = _Product.apply(columns, self, transposed) if x.numel() else columns
        result = (result.t() if transposed else result).reshape(x.shape)
        return result.to(x.dtype if x.is_floating_point() else self.dtype)

    def _one_hot(self, nodes: Nodes) -> Tensor:
        index = torch.as_tensor(nodes, device=self.device)
        in_range = ((index >= 0) & (index < self.num_nodes)).all()
        if index.ndim > 1 or (index.numel() and not (is_integral(index) and in_range)):
            raise ValueError(f"nodes must be an integer, or a list, from 0 to {self.num_nodes - 1}")
        one_hot = self._zeros(index.numel(), self.num_nodes)
        one_hot.scatter_(1, index.long().reshape(-1, 1), 1.0)
        return one_hot if index.ndim else one_hot[0]

    def _zeros(self, rows: int, columns: int) -> Tensor:
        needed = rows * columns * self.dtype.itemsize
        if needed > MAX_DENSE_BYTES:
            raise ValueError(
                f"a dense {rows:,} x {columns:,} matrix would need {needed / 2**30:,.1f} GiB"
                f" of memory, and the limit is {MAX_DENSE_BYTES // 2**30} GiB; use `sr @ rewards`,"
                " or a few rows or columns at a time"
            )
        return torch.zeros(rows, columns, dtype=self.dtype, device=self.device)


class _Product(torch.autograd.Function):
    """The gradient of a linear map is its transpose, so nothing is saved."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sr: SuccessorRepresentation, transposed: bool) -> Tensor:
        ctx.sr, ctx.transposed = sr, transposed
        return sr.multiply(x.detach().contiguous(), transposed)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradients[0], ctx.sr, not ctx.transposed), None, None
