"""A symmetry as it lies in a saved model: plain records, so that its classes are free to move."""

import inspect
import math
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from symtorch.symmetry import Spaces, Symmetry, load_symmetry
from symtorch.symmetry.records import symmetry_from_record, symmetry_record
from symtorch.symmetry.spaces import join

# A symmetry made of a user's functions has no record, and is pickled with them.
Stored = dict[str, Any] | Symmetry


def stored(symmetry: Stored) -> Stored:
    """The form to save. It also migrates the objects that version 0.1 pickled."""
    if isinstance(symmetry, dict):
        return symmetry
    declared = _declared_family(symmetry) or symmetry
    if declared.finite_part is None:
        return symmetry
    return {"group": symmetry_record(declared), "relabel": tuple(symmetry.relabel or ())}


def restored(saved: Stored) -> Symmetry:
    """The symmetry of any stored form, built by today's classes."""
    if not isinstance(record := stored(saved), dict):
        return record
    symmetry = symmetry_from_record(record["group"])
    return symmetry.dynamics_only(*record["relabel"]) if record["relabel"] else symmetry


def calling_model(method: str) -> Any:
    """The model whose `method` has led to this call, if any.

    SB3 gives a policy or a buffer only its spaces and keyword arguments. What the model will save
    for it, and the environment's wrappers, can be reached in no other way.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == method and isinstance(frame.f_locals.get("self"), BaseAlgorithm):
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


def _declared_family(old: Any) -> Symmetry | None:
    """Version 0.1 held a declared rotation, translation or scaling as functions on entries."""
    if type(getattr(old, "obs_map", None)).__name__ != "_SelectedEntries":
        return None
    move, limit = old.obs_map.move.__name__, float(old.high)

    def selection(selected: Any) -> Any:
        pairs = [[at[i : i + 2] for i in range(0, len(at), 2)] for at in selected.indices]
        return join(selected.space, pairs if move == "_rotate" else selected.indices)

    entries = {"obs": selection(old.obs_map), "action": selection(old.action_map)}
    if move == "_rotate":
        declared = {"rotation": entries}
    elif move == "_scale":
        declared = {"scaling": entries | {"limit": math.exp(limit), "eta_power": old.eta.args[0]}}
    else:
        declared = {"translation": entries | {"limit": limit}}
    symmetry = load_symmetry(declared | {"check_bounds": False}, Spaces.of(old))
    symmetry.tolerance = old.tolerance
    return symmetry
