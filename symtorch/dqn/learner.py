"""DQN's update rule, which every method and every network shares."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from symtorch.dqn.cnn import CNN
from symtorch.dqn.networks import Network
from symtorch.dqn.policy import policy_record
from symtorch.dqn.qfunction import QFunction
from symtorch.dqn.settings import DQNSettings
from symtorch.rl import Learner
from symtorch.rl.adam import Adam, as_vector
from symtorch.rl.losses import cross_entropy, hl_gauss, huber, td_target
from symtorch.rl.replay import Batch, Replay
from symtorch.rl.tensors import map_tensors, to_device
from symtorch.rl.value_range import ValueRange, scalar_units
from symtorch.symmetry import Spaces, Symmetry

RESCALE_EVERY = 250
UPDATES_TO_SETTLE = 100
OUTGROWN = 10  # a reward of so many units gives a plain value new ones
# Until the set rate takes over, the policy averages about this share of the updates so far.
AVERAGED_SHARE = 0.2
ROWS_FOR_THE_GAP = 64


@dataclass
class _Clock:
    burst: int = 0  # the environment step of the last burst
    rescale: int = 0  # and of the last look at the data's scale
    updates: int = 0
    settling: int = 0  # updates until the online network has learned its new units


class DQNLearner(Learner):
    """Fits Q(s, a) to y = r + γ^k Q⁻(s', a'), where a' is the best legal action at s'.

    Attributes:
        online: The Q-function that is trained, and that explores.
        target: Q⁻, which trails it.
        average: The one that is evaluated and saved, whose weights are a slow average of its own.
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
        super().__init__()
        self.settings, self.symmetry, self.device = settings, symmetry, torch.device(device)
        self.method, self.own_network = method, network is not None
        self.online = QFunction(spaces, settings, symmetry, method, network, self.device)
        self.target = self.online.twin()
        self.average = self.online if settings.policy_tau == 1 else self.online.twin()
        trailers = [q for q in (self.target, self.average) if q is not self.online]
        online, *trailing = (
            [each for name, each in q.network.named_parameters() if name in q.trained]
            for q in (self.online, *trailers)
        )
        self.adam = Adam(online, settings.lr, settings.max_grad_norm)
        self._weights = dict(zip(trailers, map(as_vector, trailing), strict=True))
        self._buffers_of = {q: [*q.network.buffers()] for q in (self.online, *self._weights)}
        self.range, self.clock = ValueRange(), _Clock()
        for q in self._buffers_of:
            q.accelerate()
            if isinstance(q.network, CNN) and q in (self.online, self.target):
                q.network.train_in_bfloat16(settings.bfloat16)
        fast = self.online.accelerator
        if fast and fast.tables and self.online.choices.plain and self.online.quotient is None:
            self.explore_one = fast.best

    def act(self, obs: Any, mask: Tensor | None) -> Tensor:
        return self.average.act(obs, mask)

    def explore(self, obs: Any, mask: Tensor | None) -> Tensor:
        return self.online.act(obs, mask)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        return self.update_burst(map_tensors(batch, lambda x: x[None]))

    @torch.no_grad()
    def update_burst(self, batches: Batch) -> dict[str, Tensor]:
        """All the targets are computed first, and then one step is taken for each minibatch."""
        q, shape = self.online, batches["reward"].shape
        rows = q.in_frames(map_tensors(batches, lambda x: x.flatten(0, 1)))
        targets = q.to_scores(self.targets(rows)).view(shape)
        labels = targets[..., None] if q.bins == 1 else hl_gauss(targets, q.centres)
        columns = q.choices.columns(rows["action"]).unflatten(0, shape)
        losses, scores = self.descend(
            q.engine.inputs(rows["obs"]), columns, labels, batches["importance"]
        )
        self._after(len(targets))
        return {"loss": losses, "q_value": q.to_values(scores), "error": scores - targets}

    def targets(self, rows: Batch) -> Tensor:
        """y for each row. In Double DQN the online network picks a'."""
        q, inputs = self.target, self.target.engine.inputs(rows["next_obs"])
        scores = q.engine.scores(inputs)
        judged = self.online.engine.scores(inputs) if self.settings.double else scores
        best = q.choices.best(judged, rows.get("next_action_mask"))
        chosen = scores.gather(1, best)
        next_value = q.to_values(chosen.mean(1) if chosen.shape[1] > 1 else chosen[:, 0])
        return td_target(rows["reward"], rows["discount"], rows["terminated"], next_value)

    def descend(
        self, inputs: list[Tensor], columns: Tensor, labels: Tensor, importance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Take a step on each minibatch, and give the loss and the score `(updates, rows)`.

        Args:
            inputs: For each leaf, `(updates * rows * views, ...)`.
            columns, labels: `(updates, rows, branches)` and `(updates, rows, bins)`.
        """
        q, batches = self.online, (columns, labels, importance)
        if q.accelerator:
            return q.accelerator.descend(self.adam, inputs, *batches)
        by_update = zip(*(each.chunk(len(columns)) for each in inputs), strict=True)
        if self.own_network:
            q.network.train()
        results = [self._step([*x], *batch) for x, *batch in zip(by_update, *batches, strict=True)]
        if self.own_network:
            q.network.eval()
        losses, scores = map(torch.stack, zip(*results, strict=True))
        return losses, scores

    def prepare(self, replay: Replay) -> None:
        clock, steps, every = self.clock, replay.added, self.settings.target_every
        if not clock.burst or steps - clock.rescale >= RESCALE_EVERY:
            self._rescale_inputs(replay)
            self._rescale_values(replay)
            clock.rescale = steps
        # The online network has stood still since the last burst, so the target's moves merge.
        if (moves := steps // every - clock.burst // every) and not clock.settling:
            self._follow(self.target, 1 - (1 - self.settings.tau) ** moves)
        clock.burst = steps

    @torch.no_grad()
    def diagnostics(self, replay: Replay) -> dict[str, float]:
        """The mean |Q(gs, ga) - η Q(s, a)| on the latest states."""
        if (symmetry := self.symmetry) is None or not len(replay):
            return {}
        rows, q = replay.newest(ROWS_FOR_THE_GAP), self.online
        obs = to_device(replay.observations(rows), self.device)
        element = symmetry.draw(rows.shape, torch.Generator().manual_seed(0))
        if symmetry.can_list and len(others := symmetry.elements()[1:]):
            element = others[torch.arange(len(rows)) % len(others)]
        values = q(obs)
        columns = q.choices.best(torch.rand(values.shape, generator=torch.Generator()).to(values))
        images = q.choices.columns(symmetry.map_action(element, q.choices.actions(columns), obs))
        expected = symmetry.map_reward(element, values.gather(1, columns).mean(1))
        found = q(symmetry.map_obs(element, obs)).gather(1, images).mean(1)
        return {"symmetry/q_gap": (found - expected).abs().mean().item()}

    def policy_record(self, spaces: Spaces) -> dict[str, Any]:
        # A symmetry made of the user's functions has no record, and no part in the network.
        declared = self.symmetry if self.symmetry and self.symmetry.finite_part else None
        record = policy_record(
            self.average, spaces, self.settings, declared, self.method, self.own_network
        )
        if self.settings.wait_for_reward and not self.clock.updates:
            record["state"]["units"].zero_()  # Nothing has yet been seen to be worth anything.
        return record

    def get_extra_state(self) -> dict[str, Any]:
        return {"range": asdict(self.range), "clock": asdict(self.clock)}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.range, self.clock = ValueRange(**state["range"]), _Clock(**state["clock"])

    def _step(
        self, inputs: list[Tensor], columns: Tensor, label: Tensor, importance: Tensor
    ) -> tuple[Tensor, Tensor]:
        q, label = self.online, label[:, None]
        with torch.enable_grad():
            chosen = q.logits(inputs).take_along_dim(columns[..., None], 1)
            loss = (
                huber(chosen, label.expand_as(chosen))
                if q.bins == 1
                else cross_entropy(chosen, label)
            )
            loss = loss.flatten(1).mean(1)
            self.adam.descend((importance * loss).mean())
        return loss.detach(), q.score_of(chosen).mean(1)

    def _after(self, updates: int) -> None:
        clock = self.clock
        clock.updates += updates
        if clock.settling:
            clock.settling = max(0, clock.settling - updates)
            if not clock.settling:
                self._catch_up()
        elif self.average is not self.online:
            rate = min(1, max(self.settings.policy_tau, 1 / (AVERAGED_SHARE * clock.updates)))
            self._follow(self.average, 1 - (1 - rate) ** updates)

    def _rescale_inputs(self, replay: Replay) -> None:
        if (norm := (q := self.online).encoder.norm) is not None:
            obs = replay.observations(replay.newest(replay.added - self.clock.rescale))
            norm.update(obs if q.quotient is None else q.quotient(obs)[0])

    def _rescale_values(self, replay: Replay) -> None:
        """When the units change, the trailing networks keep the old ones until Q has settled."""
        q, first, new = self.online, not self.clock.burst, replay.added - self.clock.rescale
        rewards = replay.columns["reward"]
        outgrown = abs(rewards[replay.newest(new)]).max() > OUTGROWN * q.units[0].item()
        if q.bins > 1 and self.range.follow(replay, new):
            units = self.range.units
        elif q.bins == 1 and (first or outgrown) and self.settings.scale_values:
            units = scalar_units(rewards[: len(replay)], self.settings.gamma)
        else:
            return
        q.units.copy_(torch.tensor(units))
        if first:
            self._catch_up()
        else:
            self.clock.settling = UPDATES_TO_SETTLE

    def _catch_up(self) -> None:
        for trailing in self._weights:
            self._follow(trailing, 1.0)
            trailing.units.copy_(self.online.units)

    def _follow(self, trailing: QFunction, share: float) -> None:
        self._weights[trailing].lerp_(self.adam.weights, share)
        for ours, theirs in zip(
            self._buffers_of[trailing], self._buffers_of[self.online], strict=True
        ):
            ours.copy_(theirs)
