"""SAC's saved policy."""

from typing import Any

from symtorch.rl import policy
from symtorch.rl.networks.mlp import Network
from symtorch.sac.actor import Actor
from symtorch.sac.settings import SACSettings


class Policy(policy.Policy):
    """An actor's actions without their noise, within the task's bounds.

    Args:
        network: The user's own actor, or a function that builds it, if one was trained.
    """

    def __init__(self, record: dict[str, Any], network: Network | None = None) -> None:
        super().__init__(record, policy.untrained(Actor, SACSettings, record, network))
        self.actor.accelerate()
