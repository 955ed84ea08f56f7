"""What every learner shares: collecting, replay, scaling, evaluating and losses."""

from symtorch.rl.agent import Agent
from symtorch.rl.learner import Learner
from symtorch.rl.replay_agent import ReplayAgent
from symtorch.rl.settings import LoopSettings

__all__ = ["Agent", "Learner", "LoopSettings", "ReplayAgent"]
