"""DQN from Python."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from symtorch.dqn.learner import DQNLearner
from symtorch.dqn.policy import Policy
from symtorch.dqn.settings import DQNSettings
from symtorch.rl.algorithm import Algorithm
from symtorch.rl.methods import choose_method
from symtorch.rl.networks.mlp import Network
from symtorch.symmetry import Symmetry


class DQN(Algorithm):
    """Deep Q-learning on a task with discrete actions, for one seed or several independent ones.

    Args:
        env: A Gymnasium id, an environment (which is copied), a vector environment in any
            autoreset mode, or a function that makes either.
        symmetry: The task's symmetry, if it has one.
        method: "none", "random", "orbit", "equivariant" or "quotient"; by default the best.
        network: Your own module from float observations `(rows, ...)` to `(rows, actions)`, which
            is copied; or a function that builds it, which gives each seed its own initial weights.
            It may return logits `(rows, actions, bins)` instead, which learn more steadily.
        seeds: One agent is trained for each.
        num_envs: Plain environments for each seed.
        settings: Fields of `DQNSettings`, such as `lr=1e-3`.
    """

    def __init__(
        self,
        env: Any,
        symmetry: Symmetry | None = None,
        *,
        method: str | None = None,
        network: Network | None = None,
        seeds: Sequence[int] = (0,),
        num_envs: int = 1,
        device: torch.device | str = "cpu",
        **settings: Any,
    ) -> None:
        self.network, learner = network, partial(DQNLearner, network=network)
        method = choose_method(method, symmetry, network is not None)
        typed = DQNSettings(**settings)
        super().__init__(env, learner, typed, symmetry, method, seeds, num_envs, device)

    def policy(self, seed_index: int = 0) -> Policy:
        """A copy of one seed's present greedy policy."""
        return Policy(self.agents[seed_index].policy_record(), self.network)
