"""Symmetry of transition graphs, and successor representations that use it."""

from typing import TYPE_CHECKING, Any

from symtorch.graph.control.mdp import FiniteMDP
from symtorch.graph.control.mdp_symmetry import MDPOrbits, mdp_orbits
from symtorch.graph.control.options import Option, OptionsAgent
from symtorch.graph.control.plan import Plan
from symtorch.graph.control.planning import policy_iteration
from symtorch.graph.control.transfer import SuccessorFeatures, eigenoptions
from symtorch.graph.files import read_graph
from symtorch.graph.greedy import greedy_policy
from symtorch.graph.inputs import Graph, as_graph
from symtorch.graph.structure.collapse import CollapsedGraph, collapse_motifs
from symtorch.graph.structure.decomposition import Decomposition, decompose
from symtorch.graph.successor.build import successor_representation
from symtorch.graph.successor.learned import LearnedSR, sample_walk
from symtorch.graph.successor.operator import SuccessorRepresentation
from symtorch.graph.successor.two_level import TwoLevelSR

if TYPE_CHECKING:
    from symtorch.graph.structure.transform import CollapseMotifs

__all__ = [
    "CollapseMotifs",
    "CollapsedGraph",
    "Decomposition",
    "FiniteMDP",
    "Graph",
    "LearnedSR",
    "MDPOrbits",
    "Option",
    "OptionsAgent",
    "Plan",
    "SuccessorFeatures",
    "SuccessorRepresentation",
    "TwoLevelSR",
    "as_graph",
    "collapse_motifs",
    "decompose",
    "eigenoptions",
    "greedy_policy",
    "mdp_orbits",
    "policy_iteration",
    "read_graph",
    "sample_walk",
    "successor_representation",
]


def __getattr__(name: str) -> Any:
    """Load the PyG transform on first use, since importing PyG takes seconds."""
    if name == "CollapseMotifs":
        from symtorch.graph.structure.transform import CollapseMotifs

        return CollapseMotifs
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
