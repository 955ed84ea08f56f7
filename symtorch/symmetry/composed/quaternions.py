"""Unit quaternions `(*batch, 4)`, as w, x, y, z, and the matrices that they stand for."""

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.table import Table

_UNITS = np.array([[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]])
_SIGNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1], [1, 1, -1, -1]])
_CONJUGATE = np.array([1, -1, -1, -1])
# Hamilton's product: `LEFT[a] @ q` is the unit `a` times `q`.
LEFT = (np.eye(4)[_UNITS] * _SIGNS[..., None]).swapaxes(1, 2)
_SANDWICH = np.einsum("acj,cib,b->abij", LEFT, LEFT, _CONJUGATE)[..., 1:, 1:]
# q v q* is the sum of `q[a] * q[b] * TURN[a, b] @ v`.
TURN = (_SANDWICH + _SANDWICH.swapaxes(0, 1)) / 2
_LEFT, _TURN, _INVERSE = Table(LEFT), Table(TURN.reshape(16, 3, 3)), Table(_CONJUGATE)


def inverse(q: Tensor) -> Tensor:
    return q * _INVERSE.on(q.device, q.dtype)


def product_matrix(q: Tensor) -> Tensor:
    """`(*batch, 4, 4)`, which multiplies another quaternion by `q` from the left."""
    return _combine(q, _LEFT)


def rotation_matrix(q: Tensor) -> Tensor:
    """`(*batch, 3, 3)`."""
    return _combine((q.unsqueeze(-1) * q.unsqueeze(-2)).flatten(-2), _TURN)


def from_matrix(matrix: Tensor) -> Tensor:
    """One of the two quaternions of a rotation matrix, from the longest column of 4 q qᵀ."""
    outer = (matrix.unsqueeze(-3) * _TURN.on(matrix.device, matrix.dtype)).sum((-2, -1))
    outer = outer.unflatten(-1, (4, 4)) + torch.eye(4, dtype=matrix.dtype, device=matrix.device)
    longest = outer.diagonal(dim1=-2, dim2=-1).argmax(-1)
    q = outer.gather(-2, longest[..., None, None].expand(*longest.shape, 1, 4)).squeeze(-2)
    return q / q.norm(dim=-1, keepdim=True)


def _combine(weights: Tensor, matrices: Table) -> Tensor:
    # Not a matrix product, which autocast would round.
    return (weights[..., None, None] * matrices.on(weights.device, weights.dtype)).sum(-3)
