"""Rotations, translations and scalings, from their declarations."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from symtorch.symmetry.composed.euler import BODIES
from symtorch.symmetry.composed.factors import Scaling, Shift
from symtorch.symmetry.composed.turns import PlaneTurn, SpaceTurn, Turn
from symtorch.symmetry.declaration.notation import ROLES, as_list, keyed, number
from symtorch.symmetry.declaration.selections import Selection, selections
from symtorch.symmetry.spaces import Spaces, SymmetryError

UNBOUNDED = 1e30
# A little short, since bounds are often written as 3.14 and 1.57.
_HALF_TURN = 3.13
_EULER_REACH = (_HALF_TURN, 1.56, _HALF_TURN)
_WIDTHS = {"angles": 1, "pairs": 2, "triples": 3, "quaternions": 4, "euler": 3}


def parse_translation(
    declared: Any, where: str, spaces: Spaces, names: Mapping[str, Any], check_bounds: bool
) -> Shift:
    fields = keyed(declared, where, (*ROLES, "limit"), ["obs"])
    limit = number(fields["limit"], f"{where}.limit") if "limit" in fields else None
    entries = _entries(selections(spaces, fields, names, where), check_bounds, may_end_at_0=False)
    return Shift(where, sum(map(flatdim, spaces)), entries, limit)


def parse_scaling(
    declared: Any, where: str, spaces: Spaces, names: Mapping[str, Any], check_bounds: bool
) -> Scaling:
    keys = (*ROLES, "limit", "eta_power")
    fields = keyed(declared, where, keys, keys)
    limit, power = (number(fields[key], f"{where}.{key}") for key in keys[2:])
    if not limit > 0:
        raise SymmetryError(f"the limit of a scaling must be positive, not {limit}")
    entries = _entries(selections(spaces, fields, names, where), check_bounds, may_end_at_0=True)
    return Scaling(where, sum(map(flatdim, spaces)), entries, math.log(limit), power)


def parse_rotation(
    declared: Any, where: str, spaces: Spaces, names: Mapping[str, Any], check_bounds: bool
) -> Turn:
    found: dict[str, list[np.ndarray]] = {kind: [] for kind in _WIDTHS}
    wraps, bodies = [np.zeros(0)], []
    for selection in selections(spaces, keyed(declared, where, ROLES, ROLES), names, where):
        ends = selection.real_bounds()
        fields = selection.fields("vectors", "angles", "quaternions", "euler", "wrap", "body")
        turned = _turned(selection, fields)
        wraps.append(_wraps(selection, fields, ends[:, turned["angles"][:, 0]], check_bounds))
        bodies += [_body(selection, fields)] * len(turned["euler"])
        for kind, tuples in turned.items():
            found[kind].append(tuples + selection.start)
            if check_bounds and kind == "euler":
                low, high = ends[:, tuples]
                _require_room(selection, np.minimum(-low, high) > _EULER_REACH)
            elif check_bounds and kind != "angles":
                _require_room(selection, _can_turn(selection, ends[:, tuples]))
    angles, pairs, triples, quaternions, eulers = (
        np.concatenate([np.zeros((0, _WIDTHS[kind]), int), *each]) for kind, each in found.items()
    )
    size, planar = sum(map(flatdim, spaces)), len(pairs) or len(angles) or len(eulers)
    if planar and len(triples):
        raise SymmetryError(
            f"{where} mixes triples, which turn every way in space, with pairs or angles, which "
            "turn in a plane. For turns about z, give the x and y of each vector"
        )
    if not planar and (len(triples) or len(quaternions)):
        return SpaceTurn(where, size, triples, quaternions)
    about_z = angles[:, 0], np.concatenate(wraps), eulers, np.array(bodies, int)
    return PlaneTurn(where, size, pairs, quaternions, *about_z)


def _turned(selection: Selection, fields: dict[str, Any]) -> dict[str, np.ndarray]:
    """The leaf's entries `(count, width)` of each kind in `_WIDTHS`, with pairs or triples."""
    layout, vectors = selection.layout(fields), as_list(fields.get("vectors", []))
    first = as_list(vectors[0]) if vectors and len(as_list(vectors[0])) > 1 else vectors
    if len(first) == 4:
        raise SymmetryError(
            f"{selection.where}: a vector has 2 or 3 entries. Write [[a, b], [c, d]] for two "
            "pairs, or {quaternions: [[w, x, y, z]]}"
        )
    axis, vector_kind = layout.axis, "triples" if len(first) == 3 else "pairs"
    listed: dict[str, Any] = {
        "angles": axis.entries(fields.get("angles", [])),
        vector_kind: axis.groups(vectors, _WIDTHS[vector_kind]),
        "quaternions": axis.groups(fields.get("quaternions", []), 4),
        "euler": axis.groups(fields.get("euler", []), 3),
    }
    arrays = {kind: np.array(x, int).reshape(-1, _WIDTHS[kind]) for kind, x in listed.items()}
    axis.distinct([int(index) for each in arrays.values() for index in each.flat])
    return {kind: layout.tuples(each) for kind, each in arrays.items()}


def _body(selection: Selection, fields: dict[str, Any]) -> int:
    if (body := fields.get("body", "any")) not in BODIES:
        raise SymmetryError(f"{selection.where}.body is one of {', '.join(BODIES)}, not {body!r}")
    if "body" in fields and "euler" not in fields:
        raise SymmetryError(f"{selection.where}.body needs `euler`, the angles of that body")
    return BODIES.index(body)


def _wraps(selection: Selection, fields: dict, ends: np.ndarray, check_bounds: bool) -> np.ndarray:
    """For each angle, the low end of the range that it wraps into, or else NaN."""
    if not isinstance(wrap := fields.get("wrap", False), bool):
        raise SymmetryError(f"{selection.where}.wrap must be true or false, not {wrap!r}")
    unbounded, (low, high) = (np.abs(ends) > UNBOUNDED).all(0), ends.clip(-UNBOUNDED, UNBOUNDED)
    one_turn = np.abs(high - low - math.tau) < 0.02
    if check_bounds:
        holds_a_turn = np.minimum(-low, high) > _HALF_TURN
        _require_room(selection, unbounded | one_turn | (wrap & holds_a_turn))
    return np.where(one_turn, (low + high) / 2 - math.pi, -math.pi if wrap else np.nan)


def _can_turn(selection: Selection, ends: np.ndarray) -> np.ndarray:
    """Actions may also fill a square or a cube about 0, as the bounds of a force usually do."""
    low, high = ends
    centred = (low == -high) & (high == high[:, :1]) & (selection.role == "action")
    return (np.abs(ends) > UNBOUNDED).all(0) | centred


def _entries(selected: Iterable[Selection], check_bounds: bool, may_end_at_0: bool) -> np.ndarray:
    found = [np.zeros(0, int)]
    for selection in selected:
        ends = selection.real_bounds()[:, entries := selection.entries()]
        if check_bounds:
            _require_room(selection, (np.abs(ends) > UNBOUNDED) | ((ends == 0) & may_end_at_0))
        found.append(entries + selection.start)
    return np.concatenate(found)


def _require_room(selection: Selection, has_room: np.ndarray) -> None:
    if not has_room.all():
        raise SymmetryError(
            f"the map leaves the space: {selection.where} is bounded in the entries that it moves. "
            "`check_bounds: false` is for a task that never comes near its bounds"
        )
