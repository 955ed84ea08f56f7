"""What `EquivariantPolicy` becomes under sb3-contrib's MaskablePPO."""

from typing import Any

from gymnasium.spaces import MultiBinary
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from symtorch.integrations.sb3.policy import Equivariant
from symtorch.symmetry import SymmetryError


class MaskableEquivariantPolicy(Equivariant, MaskableActorCriticPolicy):
    """π(ga | gs, gm) = π(a | s, m) for a mask m, since each logit moves with its action."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(self.action_space, MultiBinary):
            raise SymmetryError("to mask MultiBinary actions, make them MultiDiscrete([2, ...])")

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        distribution = super().get_distribution(obs)
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution
