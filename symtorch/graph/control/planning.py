"""Evaluating and improving policies on a graph whose rewards are paid on arrival."""

from collections.abc import Callable

from torch import Tensor

from symtorch.graph.adjacency import is_integral
from symtorch.graph.policy import greedy_policy
from symtorch.graph.successor.build import successor_representation


class Plan:
    """A fixed policy and its successor representation, which is factorised once.

    Args:
        edge_index: (2, edges).
        policy: (n,) each node's next node.
        gamma: The discount.
        edge_weight: (edges,); an edge of weight 0 is not a move.
    """

    def __init__(
        self,
        edge_index: Tensor,
        policy: Tensor,
        gamma: float = 0.99,
        edge_weight: Tensor | None = None,
    ) -> None:
        if not (isinstance(policy, Tensor) and policy.ndim == 1 and is_integral(policy)):
            raise ValueError("a plan's policy must be a tensor that lists each node's next node")
        self.policy = policy
        self.sr = successor_representation(
            edge_index, len(policy), gamma, edge_weight, policy=policy
        )

    def values(self, rewards: Tensor) -> Tensor:
        """The discounted return from each node, for any (n,) or (n, k) rewards, in their shape."""
        return (self.sr @ rewards)[self.policy]


def policy_iteration(
    edge_index: Tensor,
    rewards: Tensor,
    gamma: float = 0.99,
    edge_weight: Tensor | None = None,
    progress: Callable[[Plan], None] = lambda plan: None,
) -> Plan:
    """The optimal plan for (n,) rewards. It starts from acting greedily on the random walk.

    ``progress`` is called with each plan on the way, the first and the last included.
    """
    if not isinstance(rewards, Tensor) or rewards.ndim != 1:
        raise ValueError("rewards must be a tensor with one number for each node")
    rewards = rewards.detach().double()
    walk = successor_representation(edge_index, len(rewards), gamma, edge_weight)
    policy = greedy_policy(edge_index, walk @ rewards, edge_weight)
    while True:
        plan = Plan(edge_index, policy, gamma, edge_weight)
        progress(plan)
        worth = plan.sr @ rewards
        greedy = greedy_policy(edge_index, worth, edge_weight)
        # A gain within rounding is none, or equally good moves could take turns for ever.
        better = worth[greedy] - worth[policy] > 1e-14 / (1 - gamma) * worth.abs().max()
        if not better.any():
            return plan
        policy = greedy.where(better, policy)
