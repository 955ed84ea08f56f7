"""Deep Q-learning with symmetric minibatches."""

from symtorch.dqn.agent import DQN
from symtorch.dqn.policy import Policy
from symtorch.dqn.settings import DQNSettings
from symtorch.rl.algorithm import Progress

__all__ = ["DQN", "DQNSettings", "Policy", "Progress"]
