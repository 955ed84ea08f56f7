"""Soft actor-critic, for continuous actions."""

from symtorch.sac.agent import SAC
from symtorch.sac.policy import Policy
from symtorch.sac.settings import SACSettings

__all__ = ["SAC", "Policy", "SACSettings"]
