"""A symmetry as it lies in a saved model: plain records, so that its classes are free to move."""

import inspect
import math
import traceback
from collections.abc import Callable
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


def calling_model(owns: Callable[[Any], bool]) -> Any:
    """The model that `owns` a policy or a buffer, if one of its methods has led to this call.

    SB3 gives those only their spaces and keyword arguments, and has no hook that a policy can use.
    The algorithm, its wrappers and what it will save can be reached only through the call stack.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        model = frame.f_locals.get("self") if "self" in frame.f_code.co_varnames else None
        if isinstance(model, BaseAlgorithm) and owns(model):
            return model
    return None


def model_passing(symmetry: Stored, kwargs_name: str) -> Any:
    """The calling model whose `policy_kwargs` or `replay_buffer_kwargs` hold this very object."""
    return calling_model(lambda model: getattr(model, kwargs_name, {}).get("symmetry") is symmetry)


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
