"""DQN's update rule, which every method and every network shares."""

from typing import Any

import torch
from torch import Tensor

from symtorch.dqn.qfunction import QFunction
from symtorch.dqn.settings import DQNSettings
from symtorch.rl.losses import td_target
from symtorch.rl.networks.cnn import CNN
from symtorch.rl.networks.encoder import Encoder
from symtorch.rl.networks.mlp import Network
from symtorch.rl.networks.trailing import Trailing, optimiser_of
from symtorch.rl.replay.buffer import Batch
from symtorch.rl.value_learner import ValueLearner
from symtorch.symmetry import Spaces, Symmetry


class DQNLearner(ValueLearner):
    """Fits Q(s, a) to y = r + γ^k Q⁻(s', a'), where a' is the best legal action at s'.

    Attributes:
        online: The Q-function that is trained, and that explores.
        target: Q⁻, which trails it.
    """

    def __init__(
        self,
        spaces: Spaces,
        settings: DQNSettings,
        symmetry: Symmetry | None = None,
        method: str = "none",
        network: Network | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__(settings, symmetry, method, network is not None, device)
        self.online = q = QFunction(spaces, settings, symmetry, method, network, self.device)
        self.adam = optimiser_of(q, settings)
        self.target_networks = [Trailing(q, self.adam)]
        self.target = self.target_networks[0].copy
        self.keep_average(q, self.adam)
        for each in (q, self.target, self.average):
            each.accelerate()
        for each in (q, self.target):
            if isinstance(each.network, CNN):
                each.network.train_in_bfloat16(settings.bfloat16)
        if q.encoder.tables and q.choices.plain and q.encoder.quotient is None:
            self.explore_one = q.best

    @property
    def encoder(self) -> Encoder:
        return self.online.encoder

    def explore(self, obs: Any, mask: Tensor | None) -> Tensor:
        return self.online.act(obs, mask)

    def fit(self, rows: Batch, importance: Tensor) -> dict[str, Tensor]:
        q, shape = self.online, importance.shape
        targets = q.to_scores(self.targets(rows)).view(shape)
        columns = q.choices.columns(rows["action"]).unflatten(0, shape)
        inputs = q.encoder(rows["obs"])
        losses, scores = q.descend(self.adam, inputs, columns, q.labels(targets), importance)
        return {"loss": losses, "q_value": q.to_values(scores), "error": scores - targets}

    def targets(self, rows: Batch) -> Tensor:
        """y for each row. In Double DQN the online network picks a'."""
        q, inputs = self.target, self.encoder(rows["next_obs"])
        scores = q.scores(inputs)
        judged = self.online.scores(inputs) if self.settings.double else scores
        best = q.choices.best(judged, rows.get("next_action_mask"))
        chosen = scores.gather(1, best)
        next_value = q.to_values(chosen.mean(1) if chosen.shape[1] > 1 else chosen[:, 0])
        return td_target(rows["reward"], rows["discount"], rows["terminated"], next_value)

    def symmetry_gaps(self, symmetry: Symmetry, element: Tensor, obs: Any) -> dict[str, Tensor]:
        """Q(gs, ga) - η Q(s, a), for a random action."""
        q, values = self.online, self.online(obs)
        columns = q.choices.best(torch.rand(values.shape, generator=torch.Generator()).to(values))
        images = q.choices.columns(symmetry.map_action(element, q.choices.actions(columns), obs))
        expected = symmetry.map_reward(element, values.gather(1, columns).mean(1))
        found = q(symmetry.map_obs(element, obs)).gather(1, images).mean(1)
        return {"q_gap": found - expected}

    def policy_record(self, spaces: Spaces) -> dict[str, Any]:
        record = super().policy_record(spaces)
        if self.settings.wait_for_reward and not self.clock.updates:
            record["state"]["units"].zero_()  # Nothing has yet been seen to be worth anything.
        return record | {"kind": "dqn"}
