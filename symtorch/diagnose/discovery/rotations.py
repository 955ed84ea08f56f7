"""Finding rotations: of vectors from their quarter turns, and of attitudes from slopes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.discovery.flows import ROWS, Flow, Flows, varying_numbers
from symtorch.diagnose.discovery.search import Search
from symtorch.symmetry import Spaces
from symtorch.symmetry.composed.affine import to_joint
from symtorch.symmetry.composed.turns import PlaneTurn
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import concatenate
from symtorch.symmetry.spaces import join, leaves

MAX_TRIED = 8
MAX_NUDGED = 64


def find_rotations(search: Search) -> list[JointMap]:
    """Add the rotations that hold, and return those of their turns that generators may repeat."""
    return _from_quarter_turns(search) + _from_slopes(search)


def _from_quarter_turns(search: Search) -> list[JointMap]:
    finite, spaces = search.group.finite_part, search.real.spaces
    assert finite is not None
    planes: list[tuple[np.ndarray, JointMap]] = []
    for turn in map(JointMap, finite.obs.maps, finite.action.maps, strict=True):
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
            if _admit(search, _declare(spaces, vectors)):
                turns += quarter_turns
                moved.update(vectors.flat)
                break
    return turns


def _from_slopes(search: Search) -> list[JointMap]:
    """A quarter turn adds to a raw angle and mixes a quaternion, so no generator shows it."""
    simulator, real = search.probe.simulator, search.real
    numbers = varying_numbers(real)
    if simulator is None or not (numbers < real.width).any():
        return []
    if len(numbers) > MAX_NUDGED or 3 * ROWS * len(numbers) > search.probe.budget.steps_left:
        search.warn("No rotation of angles or quaternions was tried: it would take too many steps.")
        return []
    tried, turns = [], []
    for declared in _declarations(real, list(Flows(simulator, real).proposals())):
        if declared in tried:
            continue
        tried.append(declared)
        part: Any = search.load({"rotation": declared, "check_bounds": False})
        fits = search.load(search.with_part("rotation", declared, check_bounds=False))
        if part and fits and search.looks_right(part) and _admit(search, declared):
            turns += _half_turns(part.factors[0], real.spaces)
    return turns


def _declarations(real: Sample, flows: list[Flow]) -> Iterator[dict[str, Any]]:
    """The turns of space first, since they hold those of a plane."""
    about_z = [each for each in flows if each.axis == 3]
    for flow, other in ((z, x) for z in about_z for x in flows if x.axis == 1):
        z_of_y = dict(other.pairs.tolist())
        alike = np.array_equal(flow.quaternions, other.quaternions) and not len(flow.angles)
        if alike and z_of_y.keys() == set(flow.pairs[:, 1]):
            triples = [[x, y, z_of_y[y]] for x, y in flow.pairs]
            yield _declare_flow(real, flow._replace(pairs=np.array(triples, int).reshape(-1, 3)))
    for flow in about_z:
        angles = real.obs[:, flow.angles]
        if len(flow.pairs):
            yield _declare_flow(real, flow)
        # With no vector, an angle that never wraps is a shift.
        wraps = (np.abs(real.change[:, flow.angles]) > math.pi).any()
        if angles.size and (len(flow.pairs) or wraps):
            yield _declare_flow(real, flow, wrap=bool(np.abs(angles).max() < math.pi + 1e-3))


def _declare_flow(real: Sample, flow: Flow, wrap: bool = False) -> dict[str, Any]:
    kinds = {"vectors": flow.pairs, "angles": flow.angles, "quaternions": flow.quaternions}
    declared, start = [], 0
    for leaf in (each for space in real.spaces for each in leaves(space).values()):
        size, fields = math.prod(leaf.shape), {}
        for kind, columns in kinds.items():
            if inside := sorted(
                (x - start).tolist() for x in columns if 0 <= x.min() - start < size
            ):
                fields[kind] = inside
        options: dict[str, Any] = {"wrap": True} if wrap and "angles" in fields else {}
        options |= {"axis": "flat"} if fields and len(leaf.shape) > 1 else {}
        plain = fields.keys() <= {"vectors"} and not options
        declared.append(fields.get("vectors", []) if plain else fields | options)
        start += size
    parts = iter(declared)
    return {"obs": join(real.spaces[0], parts), "action": join(real.spaces[1], parts)}


def _half_turns(turn: Any, spaces: Spaces) -> list[JointMap]:
    """These move and negate the entries of quaternions, so the search for generators finds them."""
    if not isinstance(turn, PlaneTurn):
        return [to_joint(turn.matrix(each), spaces) for each in torch.eye(4).double()[1:3]]
    half = torch.tensor([math.pi], dtype=torch.float64)
    return [] if len(turn.angles) else [to_joint(turn.matrix(half), spaces)]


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


def _admit(search: Search, declared: dict[str, Any]) -> bool:
    # A cosine and a sine are bounded, though no turn takes them out of their bounds.
    options = {} if search.load({"rotation": declared}) else {"check_bounds": False}
    part = search.load({"rotation": declared, "check_bounds": False})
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
