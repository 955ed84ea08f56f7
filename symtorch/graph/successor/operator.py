"""The interface of a successor representation: a matrix that is never written out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.graph.adjacency import is_integral
from symtorch.graph.inputs import Numbers, as_numbers
from symtorch.graph.successor import spectrum
from symtorch.graph.successor.walk import Walk

MAX_DENSE_BYTES = 4 * 2**30

Nodes = int | Sequence[int] | Tensor


class SuccessorRepresentation(ABC):
    """The (n, n) matrix of discounted visits as a linear operator.

    Entry (s, t) counts the visits to t of a walk from s, the start included.

    A dense result, such as some of its rows or eigenvectors, may take at most 4 GiB.

    Attributes:
        node_id: The graph's own name for each row.
    """

    __array_ufunc__ = None  # so that NumPy leaves `array @ sr` to `__rmatmul__`

    def __init__(self, walk: Walk, dtype: torch.dtype) -> None:
        if dtype not in (torch.float32, torch.float64):
            raise ValueError(f"dtype must be torch.float32 or torch.float64, not {dtype}")
        walk.check_that_it_ends()
        self.walk, self.dtype, self.device = walk, dtype, walk.graph.device
        self.num_nodes, self.node_id = walk.graph.num_nodes, walk.graph.node_id
        self.gamma: Any = walk.gamma if walk.gamma.ndim else float(walk.gamma.detach())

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

    def __matmul__(self, rewards: Numbers) -> Tensor:
        """The values of (n,) or (n, k) rewards, in their shape and dtype, and differentiable."""
        return self._product(rewards, transposed=False)

    def __rmatmul__(self, starts: Numbers) -> Tensor:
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

    def expected_reward(self, edge_reward: Numbers) -> Tensor:
        """(n,) what the step from each node pays on average, given (edges,) rewards or one for all.

        So ``sr @ sr.expected_reward(edge_reward)`` is the walk's discounted return.
        """
        graph = self.walk.graph
        source = torch.as_tensor(graph.moves.source, device=self.device).long()
        # Undiscounted steps list the edges, and then the loops at dead ends, as the moves do.
        chance = Walk(graph, self.walk.gamma.new_ones(())).steps()[2]
        edge, edges = graph.moves.edge, graph.edge_index.shape[1]
        chance = torch.cat([chance[edge[edge >= 0]], chance[edges:]])
        paid = chance * graph.move_rewards(edge_reward)
        return paid.new_zeros(self.num_nodes).index_add(0, source, paid).to(self.dtype)

    def eigenvectors(self, k: int) -> tuple[Tensor, Tensor]:
        """The k eigenvalues of largest magnitude, (k,), and their right eigenvectors, (n, k).

        The vectors have length 1. Both are complex if one-way edges make any of them so, and
        neither carries a gradient. Eigenvalues that rounding decides, as where a walk drifts one
        way for long, are refused.
        """
        if not (isinstance(k, Integral) and 1 <= k <= self.num_nodes):
            raise ValueError(f"k must be an integer from 1 to {self.num_nodes}, not {k}")
        self._check_size(self.num_nodes, min(2 * k + 1, self.num_nodes))
        values, vectors = spectrum.tidy(*self._eigenpairs(int(k)), k)
        dtype = self.dtype.to_complex() if values.dtype.kind == "c" else self.dtype
        like = torch.empty(0, dtype=dtype, device=self.device)
        return torch.tensor(values).to(like), torch.tensor(vectors).to(like)

    def _eigenpairs(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        left, rounding = partial(self._times_array, transposed=True), torch.finfo(self.dtype).eps
        return spectrum.confirmed(self._times_array, left, self.num_nodes, k, rounding)

    def _times_array(self, x: np.ndarray, transposed: bool = False) -> np.ndarray:
        columns = torch.from_numpy(x).to(self.device, self.dtype).contiguous()
        return self.multiply(columns, transposed).double().cpu().numpy()

    def __repr__(self) -> str:
        sizes = f"num_nodes={self.num_nodes}, gamma={self.gamma}, numel={self.numel()}"
        return f"{type(self).__name__}({sizes})"

    def _product(self, given: Numbers, transposed: bool) -> Tensor:
        x = as_numbers(given, "what a successor representation multiplies")
        x = x if x is given else x.to(self.device)
        if x.ndim not in (1, 2) or x.shape[-1 if transposed else 0] != self.num_nodes:
            batch = f"(k, {self.num_nodes})" if transposed else f"({self.num_nodes}, k)"
            raise ValueError(f"expected shape ({self.num_nodes},) or {batch}, not {tuple(x.shape)}")
        if x.device != self.device:
            raise ValueError(f"the graph is on {self.device}, but this tensor is on {x.device}")
        columns = (x.t() if transposed else x).reshape(self.num_nodes, -1).to(self.dtype)
        result = _apply(columns, self, transposed) if x.numel() else columns
        result = (result.t() if transposed else result).reshape(x.shape)
        return result.to(x.dtype if x.is_floating_point() else self.dtype)

    def _one_hot(self, nodes: Nodes) -> Tensor:
        index = as_numbers(nodes, "nodes").to(self.device)
        in_range = ((index >= 0) & (index < self.num_nodes)).all()
        if index.ndim > 1 or (index.numel() and not (is_integral(index) and in_range)):
            raise ValueError(f"nodes must be an integer, or a list, from 0 to {self.num_nodes - 1}")
        one_hot = self._zeros(index.numel(), self.num_nodes)
        one_hot.scatter_(1, index.long().reshape(-1, 1), 1.0)
        return one_hot if index.ndim else one_hot[0]

    def _zeros(self, rows: int, columns: int) -> Tensor:
        self._check_size(rows, columns)
        return torch.zeros(rows, columns, dtype=self.dtype, device=self.device)

    def _check_size(self, rows: int, columns: int) -> None:
        needed = rows * columns * self.dtype.itemsize
        if needed > MAX_DENSE_BYTES:
            raise ValueError(
                f"a dense {rows:,} x {columns:,} matrix would need {needed / 2**30:,.1f} GiB"
                f" of memory, and the limit is {MAX_DENSE_BYTES // 2**30} GiB; use `sr @ rewards`,"
                " or a few rows or columns at a time"
            )


def _apply(x: Tensor, sr: SuccessorRepresentation, transposed: bool) -> Tensor:
    steps = sr.walk.steps() if sr.walk.requires_grad else (None, None, None)
    return _Product.apply(x, sr, transposed, *steps)


class _Product(torch.autograd.Function):
    """y = M x, for M = (I - S)^-1. Since dy = M dx + M dS y, one solve gives both gradients."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, sr: SuccessorRepresentation, transposed: bool, *steps: Any
    ) -> Tensor:
        y = sr.multiply(x.detach().contiguous(), transposed)
        ctx.sr, ctx.transposed = sr, transposed
        ctx.save_for_backward(None if steps[0] is None else y, *steps)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        y, source, target, entries = ctx.saved_tensors
        back = _Product.apply(gradients[0], ctx.sr, not ctx.transposed, source, target, entries)
        if y is None:
            return back, None, None, None, None, None
        left, right = (y, back) if ctx.transposed else (back, y)
        return back, None, None, None, None, (left[source] * right[target]).sum(1)


def check_plain_discount(walk: Walk, method: str) -> None:
    """Refuse what only the exact successor representation can do."""
    if walk.gamma.ndim or walk.gamma == 1:
        raise ValueError(f"{method} needs one gamma for all nodes, below 1")
    if walk.requires_grad:
        raise ValueError(f"{method} has no gradient in edge_weight or gamma: detach them")
