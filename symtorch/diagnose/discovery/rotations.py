"""Finding rotations, from the quarter turns among the maps that have been found."""

from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from symtorch.diagnose.discovery.search import Search
from symtorch.symmetry import Spaces
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import concatenate
from symtorch.symmetry.spaces import join, leaves

MAX_TRIED = 8


def find_rotations(search: Search) -> list[JointMap]:
    """Add the rotations that hold, and return their quarter turns."""
    finite, spaces = search.group.finite_part, search.real.spaces
    assert finite is not None
    planes: list[tuple[np.ndarray, JointMap]] = []
    for turn in map(JointMap, finite.obs.maps, finite.action.maps):
        pairs = _turned_pairs(concatenate([*turn.obs, *turn.action]))
        if pairs is not None and len(planes) < MAX_TRIED:
            planes.append((pairs, turn))
    planes = [each for each in planes if search.plausible(search.load(_alone(spaces, each[0])))]
    turns: list[JointMap] = []
    moved: set[int] = set()
    for pairs, turn in planes:
        if not moved.isdisjoint(pairs.flat):
            continue
        wider = [
            (triples, [turn, each])
            for more, each in planes
            if (triples := _triples(pairs, more)) is not None
        ]
        for vectors, quarter_turns in [*wider[:1], (pairs, [turn])]:
            if _admit(search, vectors):
                turns += quarter_turns
                moved.update(vectors.flat)
                break
    return turns


def _turned_pairs(move: Any) -> np.ndarray | None:
    """`(pairs, 2)` of flat entries, for a map that only takes each (x, y) to (-y, x)."""
    entries = np.arange(len(move.source))
    x = np.flatnonzero(move.sign < 0)
    y = move.source[x]
    turns = len(x) and (move.source[y] == x).all() and (move.sign[y] > 0).all()
    alone = np.count_nonzero(move.source != entries) == 2 * len(x) and not move.offset.any()
    if not (turns and alone) or x.min() > y.min():  # Of a turn and its inverse, one will do.
        return None
    return np.stack([x, y], 1)


def _triples(pairs: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """The vectors of space, if two rotations turn the same ones about different axes."""
    partner = dict(np.vstack([others, others[:, ::-1]]).tolist())
    for shared, apart in (pairs.T, pairs.T[::-1]):
        if len(pairs) == len(others) and all(each in partner for each in shared):
            triples = np.c_[pairs, [partner[each] for each in shared]]
            return None if partner.keys() & set(apart) else triples[:, triples[0].argsort()]
    return None


def _admit(search: Search, vectors: np.ndarray) -> bool:
    declared = _declare(search.real.spaces, vectors)
    # A cosine and a sine are bounded, though no turn takes them out of their bounds.
    options = {} if search.load({"rotation": declared}) else {"check_bounds": False}
    part = search.load(_alone(search.real.spaces, vectors))
    return part is not None and search.admit(
        part, search.with_part("rotation", declared, **options)
    )


def _alone(spaces: Spaces, vectors: np.ndarray) -> dict[str, Any]:
    return {"rotation": _declare(spaces, vectors), "check_bounds": False}


def _declare(spaces: Spaces, vectors: np.ndarray) -> dict[str, Any]:
    declared, start = [], 0
    for leaf in (each for space in spaces for each in leaves(space).values()):
        inside = vectors[(vectors[:, 0] >= start) & (vectors[:, 0] < start + flatdim(leaf))] - start
        declared.append(along_last_axis(leaf, inside, "vectors"))
        start += flatdim(leaf)
    parts = iter(declared)
    return {"obs": join(spaces[0], parts), "action": join(spaces[1], parts)}


def along_last_axis(leaf: Any, entries: np.ndarray, key: str) -> Any:
    """A selection of a leaf's flat entries: by their places in a row, if all rows have the same."""
    if not len(entries) or len(leaf.shape) < 2:
        return entries.tolist()
    places, row = np.unique(entries % leaf.shape[-1], axis=0), entries // leaf.shape[-1]
    in_rows = not np.ptp(row.reshape(len(row), -1), 1).any()
    if in_rows and len(entries) == len(places) * np.prod(leaf.shape[:-1]):
        return places.tolist()
    return {key: entries.tolist(), "axis": "flat"}
