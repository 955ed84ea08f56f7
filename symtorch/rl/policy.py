"""A trained policy, apart from the agent that trained it."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Env
from torch import Tensor, nn

from symtorch.masks import MASK_KEY
from symtorch.rl.collecting.episode import Ongoing, as_actions
from symtorch.rl.collecting.normalisers import freeze, normalisers, without
from symtorch.rl.networks.mlp import Network
from symtorch.rl.tensors import HOST, Batcher
from symtorch.symmetry import FiniteSymmetry, Spaces
from symtorch.symmetry.records import space_from_record, symmetry_from_record
from symtorch.symmetry.spaces import join, leaves, split, to_tensors


def spaces_of(record: dict[str, Any]) -> Spaces:
    return Spaces(*map(space_from_record, record["spaces"]))


def untrained(actor: Any, settings: Any, record: dict[str, Any], network: Network | None) -> Any:
    """The `actor` of a `ValueLearner`'s record, built with its class of `settings`."""
    if record["own_network"] != (network is not None):
        raise ValueError(
            "this policy has a user's own network: pass it as network="
            if network is None
            else "this policy has the built-in network: leave network= out"
        )
    spaces, declared = spaces_of(record), record["symmetry"]
    group = symmetry_from_record(declared) if declared else FiniteSymmetry(spaces)
    with torch.random.fork_rng(devices=[]):
        return actor(spaces, settings(**record["settings"]), group, record["method"], network, HOST)


class Policy(nn.Module):
    """Greedy actions for raw observations, on the CPU.

    Args:
        record: What an agent's `policy_record` gave; it stays here as `record`.
        actor: A module of the kind that was trained, with `act(obs, mask)` for rows.
    """

    def __init__(self, record: dict[str, Any], actor: Any) -> None:
        super().__init__()
        self.record, self.actor = record, actor.eval().requires_grad_(False)
        self.observation_space, self.action_space = spaces_of(record)
        self._batch = Batcher(self.observation_space, HOST)
        self._first_rank = len(next(iter(leaves(self.observation_space).values())).shape)
        wanted, saved = self.actor.state_dict(), record["state"]
        shapes = [
            {k: v.shape for k, v in x.items() if isinstance(v, Tensor)} for x in (wanted, saved)
        ]
        if shapes[0] != shapes[1]:
            raise ValueError(
                "the saved weights do not fit this network: pass the one that was trained"
            )
        self.actor.load_state_dict(wanted | saved)

    @torch.no_grad()
    def forward(self, obs: Any, action_mask: Any = None) -> Tensor:
        """Actions `(*batch, ...)` for observations `(*batch, ...)`; of tied actions, the first.

        An action is legal where `action_mask` `(*batch, actions)` is true, or else where the
        observation's own key `action_mask` is.
        """
        if action_mask is None and isinstance(obs, dict):
            action_mask = obs.get(MASK_KEY)
        rows, batch = self.rows_of(obs)
        actions = self.actor.act(rows, _rows_of_mask(action_mask))
        return actions.reshape((*batch, *actions.shape[1:]))

    def choose(self, episodes: Sequence[Ongoing]) -> list[Any]:
        return as_actions(self(*self._batch(episodes)))

    def prepare(self, env: Env[Any, Any]) -> Env[Any, Any]:
        """An environment with training's wrappers, made fit for this policy to play.

        A `NormalizeObservation` gets training's statistics, or is left out if the policy
        applies it itself.
        """
        if "normalisers" not in self.record:
            return env
        env = freeze(env, self.record["normalisers"])
        return env if self.record["epsilon"] is None else without(env, normalisers(env)[:1])

    def rows_of(self, obs: Any) -> tuple[Any, torch.Size]:
        """Arrays or tensors `(*batch, ...)` as the actor takes them, and that batch shape."""
        space = self.observation_space
        parts = split(space, to_tensors(space, obs, "cpu"))
        if (dimensions := parts[0].ndim - self._first_rank) < 0:
            raise ValueError(f"expected observations of {space}, not of shape {(*parts[0].shape,)}")
        rows = [part.detach().reshape(-1, *part.shape[dimensions:]) for part in parts]
        if (epsilon := self.record.get("epsilon")) is not None:
            seen = self.record["normalisers"][0]
            rows = [((rows[0] - seen["mean"]) / (seen["var"] + epsilon).sqrt()).float()]
        return join(space, rows), parts[0].shape[:dimensions]


def require_policy(policy: Any) -> None:
    if not isinstance(policy, Policy):
        raise ValueError(f"expected a policy, as from agent.policy(), not {type(policy).__name__}")


def _rows_of_mask(mask: Any) -> Tensor | None:
    if mask is None:
        return None
    if isinstance(mask, tuple) and torch.as_tensor(mask[0]).ndim:
        mask = torch.cat([*map(torch.as_tensor, mask)], -1)
    mask = torch.as_tensor(mask, device="cpu")
    return mask.bool().reshape(-1, mask.shape[-1])
