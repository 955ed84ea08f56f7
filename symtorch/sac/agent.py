"""SAC from Python."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from symtorch.rl.algorithm import Algorithm
from symtorch.rl.methods import choose_method
from symtorch.rl.networks.mlp import Network
from symtorch.sac.actions import keeps_the_cube
from symtorch.sac.learner import SACLearner
from symtorch.sac.policy import Policy
from symtorch.sac.settings import SACSettings
from symtorch.symmetry import Symmetry


class SAC(Algorithm):
    """Soft actor-critic on a task with a Box of actions, for one seed or several independent ones.

    Args:
        env, symmetry, method, seeds, num_envs: As for `DQN`.
        network: Your own actor, from float observations `(rows, ...)` to the means `(rows, size)`
            of actions before they are squashed, or to those and then their log standard deviations.
            It is copied; a function that builds it gives each seed its own initial weights.
        critic: Your own module from observations and actions in [-1, 1] to values `(rows,)`, or to
            logits `(rows, bins)`. Each critic after the first starts from new random weights.
        settings: Fields of `SACSettings`, such as `lr=1e-3`.
    """

    def __init__(
        self,
        env: Any,
        symmetry: Symmetry | None = None,
        *,
        method: str | None = None,
        network: Network | None = None,
        critic: Network | None = None,
        seeds: Sequence[int] = (0,),
        num_envs: int = 1,
        device: torch.device | str = "cpu",
        **settings: Any,
    ) -> None:
        self.network, learner = network, partial(SACLearner, network=network, critic=critic)
        method = sac_method(method, symmetry, network is not None)
        typed = SACSettings(**settings)
        super().__init__(env, learner, typed, symmetry, method, seeds, num_envs, device)

    def policy(self, seed_index: int = 0) -> Policy:
        """A copy of one seed's present policy, without its noise."""
        return Policy(self.agents[seed_index].policy_record(), self.network)


def sac_method(method: str | None, symmetry: Symmetry | None, own_network: bool) -> str:
    """`choose_method`, but that the default builds no small group into the actor.

    A symmetric actor can only act symmetrically in a state that is its own image, so a biped that
    starts with its feet together may learn to hop. Nor can every group be built in.
    """
    chosen = choose_method(method, symmetry, own_network)
    if symmetry is None or method not in (None, "auto"):
        return chosen
    averaged = chosen == "equivariant" and not symmetry.permutes_rows
    return "random" if averaged or not keeps_the_cube(symmetry) else chosen
