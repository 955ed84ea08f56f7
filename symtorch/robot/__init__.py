"""A robot's mirrors, from its model. This needs MuJoCo: see docs/robots.md."""

from symtorch.robot.asymmetries import Asymmetry
from symtorch.robot.description import describe
from symtorch.robot.mirror import Mirror
from symtorch.robot.models import load_model, load_spec
from symtorch.robot.search import find_mirrors, nearest_mirror

__all__ = [
    "Asymmetry",
    "Mirror",
    "describe",
    "find_mirrors",
    "load_model",
    "load_spec",
    "nearest_mirror",
]
