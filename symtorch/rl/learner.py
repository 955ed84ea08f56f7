"""What a learner with replay has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from symtorch.rl.replay.buffer import Batch, Replay
from symtorch.rl.tensors import host_copy, map_tensors
from symtorch.symmetry import Spaces
from symtorch.symmetry.records import space_record


class Learner(nn.Module, ABC):
    """Networks, and the rule that fits them. Stepping, replay and the rest are done for it.

    Its `state_dict` includes each optimiser that is one of its attributes.

    Attributes:
        explore_one: Optional: `explore` from one array with no mask to one action, without tensors.
    """

    explore_one: Callable[[Any], Any] | None = None

    @abstractmethod
    def act(self, obs: Any, mask: Tensor | None) -> Tensor:
        """The best actions `(rows, ...)` for observations `(rows, ...)`, among the legal ones."""

    @abstractmethod
    def update(self, batch: Batch) -> Mapping[str, Tensor]:
        """Learn from one minibatch, and return values whose means are logged under `train/`.

        For prioritised replay, one of them is each row's `error`.

        Args:
            batch: `obs`, `action`, `reward`, `next_obs`, `terminated`, `discount` (γ^k) and
                `importance`, each `(rows, ...)`; and, where the task gives masks, `action_mask`
                and `next_action_mask`.
        """

    def explore(self, obs: Any, mask: Tensor | None) -> Tensor:
        """The actions to train with, on the steps that are not random."""
        return self.act(obs, mask)

    def prepare(self, replay: Replay) -> None:
        """Called before each burst of updates; the place to keep statistics of the data."""

    def update_burst(self, batches: Batch) -> Mapping[str, Tensor]:
        """Learn from minibatches `(updates, rows, ...)` in turn; override it to share work."""
        with torch.enable_grad():
            results = [
                self.update(map_tensors(batches, lambda x: x[index]))  # noqa: B023
                for index in range(len(batches["reward"]))
            ]
        return {
            name: torch.stack([torch.as_tensor(each[name]).detach() for each in results])
            for name in results[0] or ()
        }

    def diagnostics(self, replay: Replay) -> dict[str, float]:
        """Further figures for the log, by their tags."""
        return {}

    def policy_record(self, spaces: Spaces) -> dict[str, Any]:
        """A copy of what `act` needs, in tensors and primitives."""
        state = {k: v for k, v in self.state_dict().items() if k != "_extra_state"}
        return {
            "kind": "learner",
            "spaces": [*map(space_record, spaces)],
            "state": host_copy(state),
        }

    def get_extra_state(self) -> dict[str, Any]:
        return {name: each.state_dict() for name, each in self._optimisers().items()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        for name, optimiser in self._optimisers().items():
            optimiser.load_state_dict(state[name])

    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {k: v for k, v in vars(self).items() if isinstance(v, torch.optim.Optimizer)}
