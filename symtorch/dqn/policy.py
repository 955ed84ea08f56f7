"""A trained policy, apart from the agent that trained it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from symtorch.dqn.networks import Network
from symtorch.dqn.qfunction import QFunction, copy_state
from symtorch.dqn.settings import DQNSettings
from symtorch.symmetry import Spaces
from symtorch.symmetry.records import (
    group_from_record,
    group_record,
    space_from_record,
    space_record,
)
from symtorch.symmetry.spaces import batch_shape, join, leaves, split, to_tensors

SETTINGS_KEPT = {"architecture", "hidden", "dueling", "scale_inputs"}


def policy_record(q: QFunction, seed_index: int) -> dict[str, Any]:
    """A copy of one seed's greedy policy, in tensors and primitives alone."""
    return {
        "spaces": [space_record(space) for space in q.spaces],
        "settings": q.settings.model_dump(mode="json", include=SETTINGS_KEPT),
        "own_network": q.network is not None,
        "averaged": q.averaged and group_record(q.averaged),
        "state": {name: each.to("cpu", copy=True) for name, each in q.state(seed_index).items()},
    }


class Policy(nn.Module):
    """Greedy actions for raw observations, with the input scaling included. It runs on the CPU.

    Args:
        record: From `DQN.policy_record`, or `policy.record`.
        network: The user's own module, or a function that builds it, if one was trained.
    """

    def __init__(self, record: dict[str, Any], network: Network | None = None) -> None:
        super().__init__()
        if record["own_network"] != (network is not None):
            raise ValueError(
                "this policy has a user's own network: pass it as network="
                if network is None
                else "this policy has the built-in network: leave network= out"
            )
        self.record = record
        spaces = Spaces(*map(space_from_record, record["spaces"]))
        self.observation_space, self.action_space = spaces
        averaged = record["averaged"] and group_from_record(record["averaged"], spaces)
        settings = DQNSettings(**record["settings"])
        self.q = QFunction(spaces, settings, averaged, network, [0], torch.device("cpu"))
        copy_state(self.q.state(0), record["state"])
        self._shapes = [leaf.shape for leaf in leaves(self.observation_space).values()]

    def forward(self, obs: Any) -> Tensor:
        """Actions `(*batch,)` for observations `(*batch, ...)`; of tied actions, the first."""
        return self._per_action(self.q.scores, obs).argmax(-1) + self.q.first_action

    def q_values(self, obs: Any) -> Tensor:
        """`(*batch, actions)`, for observations as arrays or tensors."""
        return self._per_action(self.q, obs)

    def _per_action(self, function: Callable[[Any], Tensor], obs: Any) -> Tensor:
        space = self.observation_space
        obs = to_tensors(space, obs, "cpu")
        parts = zip(split(space, obs), self._shapes, strict=True)
        batch = batch_shape(space, obs)
        rows = join(space, [part.detach().reshape(1, -1, *shape) for part, shape in parts])
        return function(rows).reshape(*batch, self.q.actions)
