"""Linear systems of walks, solved to a small relative error in every entry."""

from symtorch.graph.successor.solvers.solver import Solver
from symtorch.graph.successor.solvers.system import System

__all__ = ["Solver", "System"]
