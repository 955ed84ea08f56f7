"""Stable-Baselines3: symmetric replay for DQN, SAC and TD3, and an equivariant policy for PPO."""

from symtorch.integrations.sb3.normalise import SymmetricVecNormalize
from symtorch.integrations.sb3.policy import EquivariantPolicy
from symtorch.integrations.sb3.replay import augment_replay

__all__ = ["EquivariantPolicy", "SymmetricVecNormalize", "augment_replay"]
