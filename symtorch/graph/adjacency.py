"""From a PyG ``edge_index`` to a checked sparse matrix, and back."""

from numbers import Integral

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from torch import Tensor

Ids = NDArray[np.integer]

MAX_NODES = 50_000_000


def adjacency(
    edge_index: Tensor, num_nodes: int | None = None, edge_weight: Tensor | None = None
) -> csr_array:
    """The (n, n) float64 weight matrix. Repeated edges add up, and a weight of 0 is no edge."""
    size = checked_num_nodes(edge_index, num_nodes)
    source, target = edge_index.cpu().numpy().astype(np.int64, copy=False)
    if edge_weight is None:
        return sparse(np.ones(len(source)), source, target, size)
    weight = checked_weights(edge_weight, len(source))
    # Adding in sorted order gives equal bundles of repeated edges equal sums, to the last bit.
    pair = source * size + target
    order = np.lexsort((weight, pair))
    first = np.flatnonzero(np.diff(pair[order], prepend=-1))
    total = np.add.reduceat(weight[order], first)
    return sparse(total, source[order[first]], target[order[first]], size)


def sparse(values: NDArray, rows: Ids, columns: Ids, size: int) -> csr_array:
    """A (size, size) matrix with sorted rows, no repeats and no stored zeros."""
    matrix = csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), (size, size))
    matrix.eliminate_zeros()
    return matrix


def sources(matrix: csr_array) -> Ids:
    """The row of each stored entry, as ``matrix.indices`` is its column."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_values(matrix: csr_array, values: NDArray) -> csr_array:
    """A matrix with the same pattern and other values; zeros leave the pattern."""
    result = csr_array((values, matrix.indices, matrix.indptr), matrix.shape, copy=True)
    result.eliminate_zeros()
    return result


def subgraph(matrix: csr_array, nodes: Ids) -> csr_array:
    """The rows and columns of ``nodes``, in that order."""
    result = matrix[nodes][:, nodes]
    result.sort_indices()
    return result


def hold_dead_ends(
    weights: csr_array, terminal: NDArray[np.bool_] | np.bool_ = np.False_
) -> csr_array:
    """Give a loop to each node without an out-edge, so that a walk stays there unless it ends."""
    dead_end = (np.diff(weights.indptr) == 0) & ~terminal
    return weights + diags_array(dead_end.astype(float)) if dead_end.any() else weights


def random_walk(weights: csr_array) -> csr_array:
    """Scale each row to sum to 1."""
    weights = hold_dead_ends(weights)
    return with_values(weights, weights.data / weights.sum(axis=1)[sources(weights)])


def as_tensor(ids: Ids, device: torch.device) -> Tensor:
    """Node or class ids as an int64 tensor."""
    return torch.as_tensor(ids, dtype=torch.int64, device=device)


def is_integral(tensor: Tensor) -> bool:
    """Whether a tensor's type can hold node ids."""
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def checked_num_nodes(edge_index: Tensor, num_nodes: int | None, name: str = "edge_index") -> int:
    """The number of nodes, once ``edge_index`` is known to fit it."""
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.layout != torch.strided:
        raise ValueError(
            f"{name} must be dense and have shape (2, edges), not {tuple(edge_index.shape)}: "
            "transpose a list of pairs, and pass an adjacency matrix as a scipy.sparse.csr_array"
        )
    if edge_index.numel() and not is_integral(edge_index):
        raise ValueError(f"{name} must hold integers, not {edge_index.dtype}")
    lowest, highest = map(int, edge_index.aminmax()) if edge_index.numel() else (0, -1)
    size = highest + 1 if num_nodes is None else num_nodes
    if not isinstance(size, Integral) or not 0 < size <= MAX_NODES:
        raise ValueError(f"num_nodes must be an integer from 1 to {MAX_NODES:,}, not {size}")
    if lowest < 0 or highest >= size:
        stray = lowest if lowest < 0 else highest
        raise ValueError(f"{name} holds node {stray}, but nodes run from 0 to {size - 1}")
    return int(size)


def checked_weights(weights: Tensor, count: int, name: str = "edge_weight") -> NDArray[np.float64]:
    """One finite, non-negative number for each edge."""
    values = weights.double().numpy(force=True)
    if values.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), not {values.shape}")
    with np.errstate(all="ignore"):
        if values.min(initial=0) >= 0 and values.sum() < np.inf:
            return values
    for edge in np.flatnonzero(~np.isfinite(values) | (values < 0))[:1]:
        raise ValueError(f"{name} must be finite and not negative: edge {edge} has {values[edge]}")
    raise ValueError(f"the sum of {name} overflows; scale it down")
