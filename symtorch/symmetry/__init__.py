"""Symmetries of a task: how they are declared, and how they act on Gymnasium spaces."""

from symtorch.symmetry.base import MAX_ORDER, Element, Symmetry
from symtorch.symmetry.catalogue import NoKnownSymmetry, known_symmetry
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.continuous import rotation, scaling, translation
from symtorch.symmetry.custom import CallableSymmetry, ParameterisedSymmetry
from symtorch.symmetry.declaration import load_symmetry
from symtorch.symmetry.finite import FiniteSymmetry
from symtorch.symmetry.quotient import Quotient
from symtorch.symmetry.spaces import Spaces, SymmetryError

__all__ = [
    "MAX_ORDER",
    "CallableSymmetry",
    "ComposedSymmetry",
    "Element",
    "FiniteSymmetry",
    "NoKnownSymmetry",
    "ParameterisedSymmetry",
    "Quotient",
    "Spaces",
    "Symmetry",
    "SymmetryError",
    "known_symmetry",
    "load_symmetry",
    "rotation",
    "scaling",
    "translation",
]
