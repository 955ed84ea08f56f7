"""DQN's saved policy."""

from typing import Any

import torch
from torch import Tensor

from symtorch.dqn.qfunction import QFunction
from symtorch.dqn.settings import DQNSettings
from symtorch.rl import policy
from symtorch.rl.networks.mlp import Network


def untrained_q(record: dict[str, Any], network: Network | None) -> QFunction:
    """A Q-function of the kind that a record describes."""
    return policy.untrained(QFunction, DQNSettings, record, network)


class Policy(policy.Policy):
    """The greedy policy of a Q-function.

    Args:
        network: The user's own module, or a function that builds it, if one was trained.
    """

    def __init__(self, record: dict[str, Any], network: Network | None = None) -> None:
        super().__init__(record, untrained_q(record, network))
        self.actor.accelerate()

    @torch.no_grad()
    def q_values(self, obs: Any) -> Tensor:
        """`(*batch, actions)`, for observations as arrays or tensors."""
        rows, batch = self.rows_of(obs)
        return self.actor(rows).reshape(*batch, -1)
