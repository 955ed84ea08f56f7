"""DQN's saved policy."""

from typing import Any

import torch
from torch import Tensor

from symtorch.dqn.networks import Network
from symtorch.dqn.qfunction import QFunction
from symtorch.dqn.settings import DQNSettings
from symtorch.rl import policy
from symtorch.rl.tensors import host_copy
from symtorch.symmetry import FiniteSymmetry, Spaces, Symmetry
from symtorch.symmetry.records import space_record, symmetry_from_record, symmetry_record

SETTINGS_KEPT = {
    *("architecture", "channel_axis", "pooling", "layer_norm", "dueling", "bins"),
    *("scale_inputs", "robust_inputs"),
}


def policy_record(
    q: QFunction,
    spaces: Spaces,
    settings: DQNSettings,
    symmetry: Symmetry | None,
    method: str,
    own_network: bool,
) -> dict[str, Any]:
    kept = settings.model_dump(mode="json", include=SETTINGS_KEPT)
    return {
        "kind": "dqn",
        "spaces": [space_record(space) for space in spaces],
        "settings": kept | {"hidden": [*q.widths], "scale_inputs": q.encoder.norm is not None},
        "own_network": own_network,
        "symmetry": symmetry and symmetry_record(symmetry),
        "method": method,
        "state": host_copy(q.state_dict()),
    }


def untrained_q(record: dict[str, Any], network: Network | None) -> QFunction:
    """A Q-function of the kind that a record describes."""
    if record["own_network"] != (network is not None):
        raise ValueError(
            "this policy has a user's own network: pass it as network="
            if network is None
            else "this policy has the built-in network: leave network= out"
        )
    spaces, settings = policy.spaces_of(record), DQNSettings(**record["settings"])
    group = (
        symmetry_from_record(record["symmetry"]) if record["symmetry"] else FiniteSymmetry(spaces)
    )
    with torch.random.fork_rng(devices=[]):
        return QFunction(spaces, settings, group, record["method"], network, torch.device("cpu"))


class Policy(policy.Policy):
    """The greedy policy of a Q-function.

    Args:
        network: The user's own module, or a function that builds it, if one was trained.
    """

    def __init__(self, record: dict[str, Any], network: Network | None = None) -> None:
        super().__init__(record, untrained_q(record, network).requires_grad_(False))
        self.actor.accelerate()

    @torch.no_grad()
    def q_values(self, obs: Any) -> Tensor:
        """`(*batch, actions)`, for observations as arrays or tensors."""
        rows, batch = self.rows_of(obs)
        return self.actor(rows).reshape(*batch, -1)
