"""The update rule, which every method and every network shares."""

from typing import Any

from torch import Tensor

from symtorch.dqn.optimiser import Optimiser
from symtorch.dqn.qfunction import QFunction
from symtorch.dqn.settings import DQNSettings


def td_target(
    reward: Tensor, discount: Tensor, terminated: Tensor, next_q: Tensor, selector: Tensor
) -> Tensor:
    """r + γ^k Q'(s', argmax_a selector(s', a)), with no bootstrap after termination.

    The selector is Q' itself in DQN, and the online network in Double DQN (van Hasselt et al.,
    2016). `next_q` and `selector` are `(*batch, actions)`, and the rest are `(*batch,)`.
    """
    value = next_q.gather(-1, selector.argmax(-1, keepdim=True)).squeeze(-1)
    return reward + (discount * value).masked_fill_(terminated, 0)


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
            The predictions and their targets, each `(seeds, updates, rows)`.
        """
        q, seeds = self.q, len(self.q.seeds)
        updates = len(batch["reward"]) // seeds
        next_inputs = q.inputs(batch["next_obs"])
        next_q = q.combine(self.target.values(next_inputs), updates)
        selector = q.combine(q.networks.values(next_inputs), updates) if self.double else next_q
        targets = td_target(
            batch["reward"], batch["discount"], batch["terminated"], next_q, selector
        )
        actions, targets, importance = (
            each.view(seeds, updates, *each.shape[1:])
            for each in (q.action_views(batch["action"]), targets, batch["importance"])
        )
        return self.optimiser.descend(q.inputs(batch["obs"]), actions, targets, importance), targets

    def state(self, seed_index: int) -> dict[str, Tensor]:
        """Views of everything that one seed has learned."""
        target = {f"target.{name}": each for name, each in self.target.state(seed_index).items()}
        adam = {
            "adam.moments": self.optimiser.moments[seed_index],
            "adam.steps": self.optimiser.steps,
        }
        return self.q.state(seed_index) | target | adam
