"""Solvers for (I - gamma P) x = b, where P is sparse and its rows sum to at most 1."""

from symtorch.graph.successor.solvers.elimination import Elimination
from symtorch.graph.successor.solvers.matrix import Entries

__all__ = ["Elimination", "Entries"]
