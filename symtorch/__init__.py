"""Reinforcement learning that needs less data, by exploiting symmetry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gymnasium import register

if TYPE_CHECKING:
    from symtorch.augment import OrbitAugment as OrbitAugment
    from symtorch.augment import RandomAugment as RandomAugment
    from symtorch.diagnose import discover as discover
    from symtorch.diagnose import verify as verify
    from symtorch.dqn import DQN as DQN
    from symtorch.experiment.policies.export import export_policy as export_policy
    from symtorch.experiment.policies.files import load_policy as load_policy
    from symtorch.experiment.policies.files import save_policy as save_policy
    from symtorch.experiment.run import train as train
    from symtorch.sac import SAC as SAC
    from symtorch.symmetry import CallableSymmetry as CallableSymmetry
    from symtorch.symmetry import FiniteSymmetry as FiniteSymmetry
    from symtorch.symmetry import ParameterisedSymmetry as ParameterisedSymmetry
    from symtorch.symmetry import Quotient as Quotient
    from symtorch.symmetry import Spaces as Spaces
    from symtorch.symmetry import Symmetry as Symmetry
    from symtorch.symmetry import SymmetryError as SymmetryError
    from symtorch.symmetry import known_symmetry as known_symmetry
    from symtorch.symmetry import load_symmetry as load_symmetry

# Names load on first use, so that `symtorch --help` does not wait for torch.
_HOMES = {
    "OrbitAugment": "augment",
    "RandomAugment": "augment",
    "DQN": "dqn",
    "SAC": "sac",
    "train": "experiment.run",
    "export_policy": "experiment.policies.export",
    "load_policy": "experiment.policies.files",
    "save_policy": "experiment.policies.files",
    "discover": "diagnose",
    "verify": "diagnose",
    "CallableSymmetry": "symmetry",
    "FiniteSymmetry": "symmetry",
    "ParameterisedSymmetry": "symmetry",
    "Quotient": "symmetry",
    "Spaces": "symmetry",
    "Symmetry": "symmetry",
    "SymmetryError": "symmetry",
    "known_symmetry": "symmetry",
    "load_symmetry": "symmetry",
}
_PACKAGES = ("diagnose", "dqn", "graph", "integrations", "nn", "rl", "sac", "symmetry", "tabular")
__all__ = list(_HOMES)

register(
    "symtorch/GridGoal-v0",
    "symtorch.envs.grid_goal:GridGoal",
    max_episode_steps=30,
    reward_threshold=0.9,
)
register(
    "symtorch/PaperCartPole-v0",
    "symtorch.envs.paper_cartpole:PaperCartPole",
    max_episode_steps=1000,
)
# These two thresholds lie within a tenth of the returns of the policies in tests/envs.
register(
    "symtorch/Dispatch-v0",
    "symtorch.envs.dispatch:Dispatch",
    max_episode_steps=50,
    reward_threshold=-60.0,
)
register(
    "symtorch/Reach-v0", "symtorch.envs.reach:Reach", max_episode_steps=30, reward_threshold=-7.0
)
register("symtorch/Quadruped-v0", "symtorch.envs.quadruped:Quadruped", max_episode_steps=100)
register("symtorch/Graph-v0", "symtorch.envs.graph_mdp:GraphMDP", max_episode_steps=100)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"symtorch.{name}")
    if name in _HOMES:
        return getattr(import_module(f"symtorch.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'symtorch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
