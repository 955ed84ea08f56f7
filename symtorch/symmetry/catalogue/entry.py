"""What the catalogue's entries are written with."""

from collections.abc import Callable
from typing import Any, cast

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.declaration import load_symmetry
from symtorch.symmetry.finite import FiniteSymmetry
from symtorch.symmetry.spaces import SymmetryError

# A function of the unwrapped environment, or the reason why its class has no symmetry.
Entry = Callable[[Any], Symmetry] | str


class NoKnownSymmetry(SymmetryError):
    """The catalogue has no symmetry for an environment as it was built."""


def group(env: Any, *generators: tuple[Any, Any], tolerance: float | None = None) -> FiniteSymmetry:
    """The group of some `(obs, action)` maps, each written as in a symmetry file."""
    maps = [{"obs": obs, "action": action} for obs, action in generators]
    symmetry = cast(FiniteSymmetry, declared(env, {"generators": maps}))
    symmetry.tolerance = tolerance
    return symmetry


def declared(env: Any, declaration: dict[str, Any]) -> Symmetry:
    """The group of anything that a symmetry file can hold."""
    try:
        return load_symmetry(declaration, env)
    except SymmetryError as error:
        raise NoKnownSymmetry(f"the known symmetry does not fit these spaces: {error}") from None


def class_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
