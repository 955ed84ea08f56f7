"""What the catalogue's entries are written with."""

from collections.abc import Callable
from typing import Any

from symtorch.symmetry.declaration import load_finite_symmetry
from symtorch.symmetry.finite import FiniteSymmetry
from symtorch.symmetry.spaces import SymmetryError

# A function of the unwrapped environment, or the reason why its class has no symmetry.
Entry = Callable[[Any], FiniteSymmetry] | str


class NoKnownSymmetry(SymmetryError):
    """The catalogue has no symmetry for an environment as it was built."""


def group(env: Any, *generators: tuple[Any, Any], tolerance: float | None = None) -> FiniteSymmetry:
    """The group of some `(obs, action)` maps, each written as in a symmetry file."""
    declared = [{"obs": obs, "action": action} for obs, action in generators]
    try:
        symmetry = load_finite_symmetry({"generators": declared}, env)
    except SymmetryError as error:
        raise NoKnownSymmetry(f"the known symmetry does not fit these spaces: {error}") from None
    symmetry.tolerance = tolerance
    return symmetry


def class_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
