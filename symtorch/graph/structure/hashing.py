"""64-bit fingerprints of tuples and multisets, so that whole arrays of them compare at once.

The fingerprint of a multiset is the wrapping sum of its members'. Two different values share a
fingerprint with a chance of about 2^-64.
"""

import numpy as np
from numpy.typing import NDArray

from symtorch.graph.adjacency import Ids
from symtorch.jit import jit

Hashes = NDArray[np.uint64]


def fingerprint(*fields: NDArray) -> Hashes:
    """Hash the rows of equally long columns of integers or floats."""
    state = np.zeros(len(fields[0]), np.uint64)
    for field in fields:
        _absorb(state, bits(field))
    return state


@jit(forceinline=True)
def mix(state: np.uint64) -> np.uint64:
    """Scramble 64 bits, with the constants and shifts of the SplitMix64 generator."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@jit
def _absorb(state: Hashes, field: Hashes) -> None:
    for row in range(len(state)):
        state[row] = mix(state[row] + field[row])


def bits(values: NDArray) -> Hashes:
    """Values as unsigned integers that are equal where the values are."""
    if values.dtype.kind == "f":
        return np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0.0 + 0.0 is 0.0
    return values.astype(np.uint64, copy=False)


def sum_by(group: Ids, hashes: Hashes, count: int) -> Hashes:
    """The fingerprint of each group's multiset of ``hashes``."""
    total = np.zeros(count, np.uint64)
    np.add.at(total, group, hashes)
    return total


def classes(keys: NDArray) -> Ids:
    """Number the distinct keys 0, 1, ... in order of size."""
    return np.unique(keys, return_inverse=True)[1]


def distinct(records: NDArray) -> tuple[NDArray, Ids]:
    """``np.unique`` with its inverse, which by itself is ten times slower on records."""
    order = np.lexsort([records[name] for name in reversed(records.dtype.names or ())])
    records, inverse = records[order], np.empty_like(order)
    is_new = np.append(True, records[1:] != records[:-1])
    inverse[order] = is_new.cumsum() - 1
    return records[is_new], inverse


def grouped(ids: Ids) -> Ids:
    """A stable argsort of 32-bit ids, by one plain sort, which is several times faster."""
    return np.sort(ids.astype(np.int64) << 32 | np.arange(len(ids))) & 0xFFFFFFFF


def first_members(ids: Ids) -> Ids:
    """The lowest index in each of the classes 0, 1, ..."""
    first = np.full(ids.max(initial=-1) + 1, len(ids))
    np.minimum.at(first, ids, np.arange(len(ids)))
    return first


def in_order_of_appearance(ids: Ids) -> Ids:
    """Renumber the classes 0, 1, ... by their lowest index."""
    first = first_members(ids)
    return (np.bincount(first, minlength=len(ids)).cumsum() - 1)[first][ids]
