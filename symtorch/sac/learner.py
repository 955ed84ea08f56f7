"""SAC's update rule, which every method and every network shares."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from symtorch.rl.losses import td_target
from symtorch.rl.networks.encoder import Encoder
from symtorch.rl.networks.mlp import Network
from symtorch.rl.networks.trailing import Trailing, optimiser_of
from symtorch.rl.replay.buffer import Batch
from symtorch.rl.value_learner import ValueLearner
from symtorch.sac.actor import Actor
from symtorch.sac.critic import critics_for
from symtorch.sac.losses import soft_value, squashed_sample
from symtorch.sac.settings import SACSettings
from symtorch.symmetry import Spaces, Symmetry


class SACLearner(ValueLearner):
    """Fits each critic to y = r + γ^k V⁻(s'), and moves the actor up V(s) = Q(s, a) - α log π(a).

    Attributes:
        actor: The policy that is trained, and that explores.
        critics, targets: Q, and Q⁻, which trails it.
        log_temperature: log α, with α in the critics' scores, so that rewards may have any scale.
    """

    log_temperature: Tensor

    def __init__(
        self,
        spaces: Spaces,
        settings: SACSettings,
        symmetry: Symmetry | None = None,
        method: str = "none",
        network: Network | None = None,
        critic: Network | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__(settings, symmetry, method, network is not None, device)
        self.actor = Actor(spaces, settings, symmetry, method, network, self.device)
        self.adam = optimiser_of(self.actor, settings)
        self.keep_average(self.actor, self.adam)
        critics = critics_for(self.encoder, settings, critic)
        self.target_networks = [Trailing(each, optimiser_of(each, settings)) for each in critics]
        self.critics: Any = nn.ModuleList(critics)
        self.critic_adams = nn.ModuleList(each.adam for each in self.target_networks)
        self.targets: Any = nn.ModuleList(each.copy for each in self.target_networks)
        for each in (self.actor, self.average, *self.critics, *self.targets):
            each.accelerate()
        if self.encoder.tables and self.encoder.quotient is None:
            self.explore_one = self.actor.draw_one
        start = torch.tensor(math.log(settings.temperature), device=self.device)
        self.register_buffer("log_temperature", start)
        self.target_entropy = settings.target_entropy * self.actor.size

    @property
    def encoder(self) -> Encoder:
        return self.actor.encoder

    def explore(self, obs: Any, mask: Tensor | None) -> Tensor:
        return self.actor.act(obs, explore=True)

    def fit(self, rows: Batch, importance: Tensor) -> dict[str, Tensor]:
        q, shape, inputs = self.critics[0], importance.shape, self.encoder(rows["obs"])
        targets = q.to_scores(self.target_values(rows)).view(shape)
        taken = [*inputs, self.actor.views_of(self.actor.scale.to_unit(rows["action"]))]
        batches = targets.new_zeros((*shape, 1), dtype=torch.int64), q.labels(targets), importance
        fitted = [each.leader.descend(each.adam, taken, *batches) for each in self.target_networks]
        losses, scores = (torch.stack(each).mean(0) for each in zip(*fitted, strict=True))
        results = {"loss": losses, "q_value": q.to_values(scores), "error": scores - targets}
        for each in self.target_networks:
            each.adam.decay(self.settings.weight_decay, shape[0])
        delay = self.settings.policy_delay
        if due := len(range(first := -(self.clock.updates + 1) % delay, shape[0], delay)):
            chosen = [x.unflatten(0, (shape[0], -1))[first::delay].flatten(0, 1) for x in inputs]
            results |= self.improve_actor(
                chosen, targets.new_empty(due, shape[1], self.actor.size).normal_()
            )
        return results

    def target_values(self, rows: Batch) -> Tensor:
        """y for each row.

        The entropy counts from its target, so that it neither shifts the values nor pays for
        ending an episode, or for not ending it.
        """
        inputs = self.encoder(rows["next_obs"])
        mean, log_std = self.actor.gaussian(inputs)
        action, log_prob = squashed_sample(mean, log_std, torch.randn_like(mean))
        score = self.score(self.targets, inputs, action)
        if self.settings.entropy_in_target:
            score = soft_value(score, log_prob + self.target_entropy, self.log_temperature.exp())
        next_value = self.targets[0].to_values(score)
        return td_target(rows["reward"], rows["discount"], rows["terminated"], next_value)

    def improve_actor(self, inputs: Sequence[Tensor], noise: Tensor) -> dict[str, Tensor]:
        """Take a step on each minibatch; then move α so that the entropy nears its target.

        Args:
            inputs, noise: `(updates * rows * views, ...)` for each leaf; `(updates, rows, size)`.
        """
        actor, temperature = self.actor, self.log_temperature.exp()
        if actor.accelerator and self.critics[0].accelerator:
            judges = self.critics, self.settings.critic_value == "min", temperature
            gaussians = actor.accelerator.ascend(actor.head, self.adam, inputs, noise, *judges)
            mean, log_std = gaussians.chunk(2, -1)
            log_probs = squashed_sample(mean, log_std, noise)[1]
        else:
            by_update = zip(*(each.chunk(len(noise)) for each in inputs), strict=True)
            actor.network.train()
            log_probs = torch.stack([*map(self._step_actor, by_update, noise, strict=True)])
            actor.network.eval()
        self.adam.decay(self.settings.weight_decay, len(noise))
        entropy = -log_probs.mean(1)
        lacking = ((self.target_entropy - entropy) / actor.size).clamp(-1, 1)
        self.log_temperature += self.settings.temperature_lr * lacking.sum()
        return {"entropy": entropy, "temperature": temperature[None]}

    def score(self, critics: Iterable[Any], inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        """The least or the mean of some critics' scores `(rows,)`, for actions in the cube."""
        inputs = [*inputs, self.actor.views_of(action)]
        scores = [each.scores(inputs) for each in critics]
        if self.settings.critic_value == "min" or len(scores) == 1:
            return reduce(torch.minimum, scores)[:, 0]
        return torch.cat(scores, 1).mean(1)

    def symmetry_gaps(self, symmetry: Symmetry, element: Tensor, obs: Any) -> dict[str, Tensor]:
        """π(gs) - g π(s), for the actions that the policy would take."""
        expected = symmetry.map_action(element, self.actor.act(obs), obs)
        return {"action_gap": self.actor.act(symmetry.map_obs(element, obs)) - expected}

    def policy_record(self, spaces: Spaces) -> dict[str, Any]:
        return super().policy_record(spaces) | {"kind": "sac"}

    @torch.enable_grad()
    def _step_actor(self, inputs: Sequence[Tensor], noise: Tensor) -> Tensor:
        action, log_prob = squashed_sample(*self.actor.gaussian(inputs), noise)
        q = self.score(self.critics, inputs, action)
        self.adam.descend(-soft_value(q, log_prob, self.log_temperature.exp()).mean())
        return log_prob.detach()
