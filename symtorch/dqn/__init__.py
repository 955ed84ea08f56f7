"""Deep Q-learning with symmetric minibatches, for one seed or a stack of them."""

from symtorch.dqn.agent import DQN, Progress
from symtorch.dqn.policy import Policy
from symtorch.dqn.settings import DQNSettings

__all__ = ["DQN", "DQNSettings", "Policy", "Progress"]
