"""The update rule, which every method and every network shares."""

from typing import Any

from torch import Tensor

from symtorch.dqn.optimiser import Optimiser
from symtorch.dqn.qfunction import QFunction
from symtorch.dqn.settings import DQNSettings


def td_target(reward: Tensor, discount: Tensor, terminated: Tensor, next_value: Tensor) -> Tensor:
    """r + γ^k V(s') after k steps, with no bootstrap past termination; all of one shape."""
    return reward + (discount * next_value).masked_fill_(terminated, 0)


class Learner:
    """Fits each seed's Q-function to the targets of its target network."""

    def __init__(self, q: QFunction, settings: DQNSettings) -> None:
        self.q, self.double = q, settings.double
        self.target = q.new_networks()
        self.optimiser = Optimiser(q.networks, settings.lr, settings.max_grad_norm)

    def update(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Learn from a burst of minibatches, whose targets are all computed first.

        Args:
            batch: `obs`, `action`, `reward`, `next_obs`, `terminated`, `discount` and `importance`,
                each `(seeds * updates, rows, ...)`.

        Returns:
            The predictions and their targets in the networks' units, each `(seeds, updates, rows)`.
        """
        q, seeds = self.q, len(self.q.seeds)
        shape = (seeds, len(batch["reward"]) // seeds, -1)
        reward, discount, terminated, importance = (
            batch[name].view(shape) for name in ("reward", "discount", "terminated", "importance")
        )
        next_value = self._next_scores(batch["next_obs"], shape[1]).view(shape)
        targets = q.to_values.invert(
            td_target(reward, discount, terminated, q.to_values(next_value))
        )
        actions = q.action_views(batch["action"]).unflatten(0, shape[:2])
        return self.optimiser.descend(q.inputs(batch["obs"]), actions, targets, importance), targets

    def _next_scores(self, next_obs: Any, updates: int) -> Tensor:
        """The target network's score for its best action or, in Double DQN, the online one's."""
        inputs = self.q.inputs(next_obs)
        scores = self.q.combine(self.target.values(inputs), updates)
        if not self.double:
            return scores.amax(-1)
        online = self.q.combine(self.q.networks.values(inputs), updates)
        return scores.gather(-1, online.argmax(-1, keepdim=True))

    def state(self, seed_index: int) -> dict[str, Tensor]:
        """Views of everything that one seed has learned."""
        target = {f"target.{name}": each for name, each in self.target.state(seed_index).items()}
        adam = {
            "adam.moments": self.optimiser.moments[seed_index],
            "adam.steps": self.optimiser.steps,
        }
        return self.q.state(seed_index) | target | adam
