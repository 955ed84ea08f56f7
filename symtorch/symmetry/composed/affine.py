"""Affine maps of all entries as sparse matrices, in which parts of any kind can be compared.

A matrix has a row and a column more than there are entries; its last column holds the offset.
"""

from collections.abc import Iterable
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import flatdim

from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import LeafMap, Matrix, SignedPermutation
from symtorch.symmetry.spaces import Spaces, SymmetryError, leaves

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Affine = csr_array
ROUNDING = 1e-6


def sparse() -> Any:
    """SciPy loads on first use, since a finite group has no need of it."""
    return import_module("scipy.sparse")


def affine(size: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray | float) -> Affine:
    """The matrix with these values, which broadcast against their rows and columns."""
    at_row, at_column, data = (np.ravel(x) for x in np.broadcast_arrays(rows, columns, values))
    kept = np.abs(data) > 1e-12
    return sparse().csr_array(
        (data[kept].astype(float), (at_row[kept], at_column[kept])), (size + 1, size + 1)
    )


def taking(source: np.ndarray) -> Affine:
    """The permutation `y = x[source]`."""
    return affine(len(source), np.arange(len(source) + 1), np.append(source, len(source)), 1)


def leaf_starts(spaces: Spaces) -> np.ndarray:
    """The first entry of each leaf of the observation and of the action, and the end."""
    return np.cumsum([0, *(flatdim(leaf) for space in spaces for leaf in leaves(space).values())])


def entry_name(spaces: Spaces, entry: int) -> str:
    """An entry as users count it, such as `obs.goal[1]`."""
    named = leaves(spaces.observation_space) | leaves(spaces.action_space, "action")
    starts = leaf_starts(spaces)
    which = int(np.searchsorted(starts, entry, "right")) - 1
    name, leaf = list(named.items())[which]
    shape = leaf.shape if np.prod(leaf.shape) == flatdim(leaf) else ()
    index = np.unravel_index(entry - starts[which], shape or (flatdim(leaf),))
    return f"{name}[{', '.join(map(str, index))}]"


def from_joint(joint: JointMap) -> Affine:
    parts = [*joint.obs, *joint.action]
    offset = np.concatenate([part.offset for part in parts])
    linear = sparse().block_diag([*map(_linear, parts), np.ones((1, 1))], "csr")
    return sparse().csr_array(linear) + affine(
        len(offset), np.arange(len(offset)), np.array(len(offset)), offset
    )


def to_joint(matrix: Affine, spaces: Spaces) -> JointMap:
    """The inverse of `from_joint`, for a map that keeps each leaf to itself."""
    offset = matrix[:, [-1]].toarray().ravel().round(9)
    parts = [
        _leaf_map(matrix[start:stop, start:stop], offset[start:stop])
        for start, stop in pairwise(leaf_starts(spaces))
    ]
    count = len(leaves(spaces.observation_space))
    return JointMap(parts[:count], parts[count:])


def _linear(part: LeafMap) -> Affine:
    if isinstance(part, Matrix):
        return sparse().csr_array(np.where(np.abs(part.matrix) > 1e-12, part.matrix, 0))
    return sparse().csr_array((part.sign, (np.arange(len(part.source)), part.source)))


def _leaf_map(block: Affine, offset: np.ndarray) -> LeafMap:
    block = sparse().csr_array(block.multiply(abs(block) > 1e-9))
    block.eliminate_zeros()
    if not np.diff(block.indptr).all():
        raise SymmetryError("a generator exchanges parts that no longer match")
    if block.nnz == len(offset) and np.allclose(np.abs(block.data), 1, rtol=0, atol=1e-9):
        return SignedPermutation(block.indices.astype(np.int64), block.data.round(), offset)
    return Matrix(block.toarray(), offset)


def linked(size: int, maps: Iterable[Affine]) -> np.ndarray:
    """A label for each entry, which is shared by those that the maps exchange or mix."""
    links = sum((abs(each) for each in maps), sparse().csr_array((size + 1, size + 1)))
    return sparse().csgraph.connected_components(links[:size, :size], directed=False)[1]


def moved(size: int, maps: Iterable[Affine]) -> np.ndarray:
    """A mask of the entries that some of the maps change."""
    same = taking(np.arange(size))
    return sum((abs(each - same).sum(1)[:size] for each in maps), np.zeros(size)) > 1e-9
