"""Rotation, translation and scaling of chosen entries of observations and actions.

Each takes `obs` and `action` selections as a symmetry file does, nested as the space is. An empty
one leaves its part unchanged.
"""

from typing import Any

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.declaration import load_symmetry


def rotation(
    env: Any, obs: Any, action: Any, *, names: Any = None, check_bounds: bool = True
) -> Symmetry:
    """Turn each pair `[x, y]` of entries anticlockwise, by one angle; the element is the angle."""
    return _load(env, names, check_bounds, rotation={"obs": obs, "action": action})


def translation(
    env: Any, obs: Any, action: Any, limit: float, *, names: Any = None, check_bounds: bool = True
) -> Symmetry:
    """Add one shift of at most `limit` to the entries; the element is the shift."""
    declared = {"obs": obs, "action": action, "limit": limit}
    return _load(env, names, check_bounds, translation=declared)


def scaling(
    env: Any,
    obs: Any,
    action: Any,
    limit: float,
    eta_power: float,
    *,
    names: Any = None,
    check_bounds: bool = True,
) -> Symmetry:
    """Multiply the entries by one `c` between `1 / limit` and `limit`; the element is `log c`.

    Rewards scale by `c ** eta_power`, which is 2 for a quadratic cost.
    """
    declared = {"obs": obs, "action": action, "limit": limit, "eta_power": eta_power}
    return _load(env, names, check_bounds, scaling=declared)


def _load(env: Any, names: Any, check_bounds: bool, **kind: Any) -> Symmetry:
    return load_symmetry({**kind, "names": names or {}, "check_bounds": check_bounds}, env)


# Stable-Baselines3 models of version 0.1 pickle these names. Loading one turns what they mark into
# a declaration, so they are never called.
class _SelectedEntries: ...


def _rotate() -> None: ...
def _scale() -> None: ...
def _power_of_scale() -> None: ...
