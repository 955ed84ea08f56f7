"""rsl_rl, and so Isaac Lab and mjlab: its symmetry callback, and equivariant networks."""

from symtorch.integrations.rsl_rl.augmentation import Augmentation
from symtorch.integrations.rsl_rl.callback import symmetry_cfg
from symtorch.integrations.rsl_rl.models import EquivariantMLPModel, EquivariantRNNModel
from symtorch.integrations.rsl_rl.ppo import EquivariantPPO
from symtorch.integrations.rsl_rl.simulator import spaces_of

__all__ = [
    "Augmentation",
    "EquivariantMLPModel",
    "EquivariantPPO",
    "EquivariantRNNModel",
    "spaces_of",
    "symmetry_cfg",
]
