"""Following speed commands, for any quadruped's model file."""

from symtorch.envs.quadruped.task import Quadruped

__all__ = ["Quadruped"]
