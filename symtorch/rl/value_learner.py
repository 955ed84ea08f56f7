"""What DQN and SAC share: scales that follow the data, target networks and an averaged policy."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from symtorch.rl.learner import Learner
from symtorch.rl.networks.adam import Adam
from symtorch.rl.networks.encoder import Encoder
from symtorch.rl.networks.trailing import Trailing
from symtorch.rl.replay.buffer import Batch, Replay
from symtorch.rl.settings import ValueSettings
from symtorch.rl.tensors import host_copy, map_tensors, to_device
from symtorch.rl.value_range import ValueRange, scalar_units
from symtorch.symmetry import Spaces, Symmetry
from symtorch.symmetry.records import space_record, symmetry_record

RESCALE_EVERY = 250
UPDATES_TO_SETTLE = 100
OUTGROWN = 10  # a reward of so many units gives a plain value new ones
# Until the set rate takes over, the policy averages about this share of the updates so far.
AVERAGED_SHARE = 0.2
ROWS_FOR_THE_GAP = 64
# A saved policy needs these settings to be built again.
SETTINGS_KEPT = {
    *("architecture", "channel_axis", "pooling", "layer_norm", "dueling", "bins", "robust_inputs"),
    "quotient_views",
}


@dataclass
class _Clock:
    burst: int = 0  # the environment step of the last burst
    rescale: int = 0  # and of the last look at the data's scale
    updates: int = 0
    settling: int = 0  # updates until the online network has learned its new units


class ValueLearner(Learner):
    """Fits values to targets from networks that trail them.

    Attributes:
        target_networks: Trail each network of values; a subclass sets them.
        average: The policy that is evaluated and saved, whose weights are a slow average of those
            of the one that explores.
    """

    target_networks: Sequence[Trailing]

    def __init__(
        self,
        settings: ValueSettings,
        symmetry: Symmetry | None,
        method: str,
        own_network: bool,
        device: torch.device | str,
    ) -> None:
        super().__init__()
        self.settings: Any = settings
        self.symmetry, self.method, self.device = symmetry, method, torch.device(device)
        self.own_network, self.range, self.clock = own_network, ValueRange(), _Clock()

    def keep_average(self, policy: nn.Module, adam: Adam) -> None:
        self._averaging = Trailing(policy, adam) if self.settings.policy_tau < 1 else None
        self.average: Any = self._averaging.copy if self._averaging else policy

    @property
    @abstractmethod
    def encoder(self) -> Encoder:
        """The one that all its networks share."""

    def act(self, obs: Any, mask: Tensor | None) -> Tensor:
        return self.average.act(obs, mask)

    @abstractmethod
    def fit(self, rows: Batch, importance: Tensor) -> dict[str, Tensor]:
        """`update_burst`, for transitions `(updates * rows, ...)` in their frames."""

    @abstractmethod
    def symmetry_gaps(self, symmetry: Symmetry, element: Tensor, obs: Any) -> dict[str, Tensor]:
        """How far each row is from what the symmetry implies, by the tag to log its mean under."""

    def update(self, batch: Batch) -> dict[str, Tensor]:
        return self.update_burst(map_tensors(batch, lambda x: x[None]))

    @torch.no_grad()
    def update_burst(self, batches: Batch) -> dict[str, Tensor]:
        """All the targets are computed first, and then one step is taken for each minibatch."""
        rows = self.encoder.in_frames(map_tensors(batches, lambda x: x.flatten(0, 1)))
        results = self.fit(rows, batches["importance"])
        self._after(len(batches["importance"]))
        return results

    def prepare(self, replay: Replay) -> None:
        clock, steps, every = self.clock, replay.added, self.settings.target_every
        if not clock.burst or steps - clock.rescale >= RESCALE_EVERY:
            if self.encoder.norm is not None:
                self.encoder.take_in(replay.observations(replay.newest(steps - clock.rescale)))
            self._rescale_values(replay)
            clock.rescale = steps
        # The online network has stood still since the last burst, so the target's moves merge.
        if (moves := steps // every - clock.burst // every) and not clock.settling:
            for target in self.target_networks:
                target.follow(1 - (1 - self.settings.tau) ** moves)
        clock.burst = steps

    @torch.no_grad()
    def diagnostics(self, replay: Replay) -> dict[str, float]:
        """The symmetry gaps on the latest states."""
        if (symmetry := self.symmetry) is None or not len(replay):
            return {}
        rows = replay.newest(ROWS_FOR_THE_GAP)
        obs = to_device(replay.observations(rows), self.device)
        element = symmetry.draw(rows.shape, torch.Generator().manual_seed(0))
        if symmetry.can_list and len(others := symmetry.elements()[1:]):
            element = others[torch.arange(len(rows)) % len(others)]
        gaps = self.symmetry_gaps(symmetry, element, obs)
        return {f"symmetry/{name}": gap.abs().mean().item() for name, gap in gaps.items()}

    def policy_record(self, spaces: Spaces) -> dict[str, Any]:
        encoder, symmetry = self.encoder, self.symmetry
        widths = self.settings.widths(for_each_row=encoder.needs_set_network)
        kept = self.settings.model_dump(mode="json", include=SETTINGS_KEPT)
        return {
            "spaces": [*map(space_record, spaces)],
            "settings": kept | {"hidden": [*widths], "scale_inputs": encoder.norm is not None},
            # A symmetry made of the user's functions has no record, and no part in the network.
            "symmetry": symmetry_record(symmetry) if symmetry and symmetry.finite_part else None,
            "method": self.method,
            "state": host_copy(self.average.state_dict()),
            "own_network": self.own_network,
        }

    def get_extra_state(self) -> dict[str, Any]:
        return {"range": asdict(self.range), "clock": asdict(self.clock)}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.range, self.clock = ValueRange(**state["range"]), _Clock(**state["clock"])

    def _after(self, updates: int) -> None:
        clock = self.clock
        clock.updates += updates
        if clock.settling:
            clock.settling = max(0, clock.settling - updates)
            if not clock.settling:
                self._catch_up()
        elif self._averaging:
            rate = min(1, max(self.settings.policy_tau, 1 / (AVERAGED_SHARE * clock.updates)))
            self._averaging.follow(1 - (1 - rate) ** updates)

    def _rescale_values(self, replay: Replay) -> None:
        """When the units change, the trailing networks keep the old ones until Q has settled."""
        q, first = self.target_networks[0].leader, not self.clock.burst
        rewards, new = replay.columns["reward"], replay.added - self.clock.rescale
        outgrown = abs(rewards[replay.newest(new)]).max() > OUTGROWN * q.units[0].item()
        if q.bins > 1 and self.range.follow(replay, new):
            units = self.range.units
        elif q.bins == 1 and (first or outgrown) and self.settings.scale_values:
            units = scalar_units(rewards[: len(replay)], self.settings.gamma)
        else:
            return
        for target in self.target_networks:
            target.leader.units.copy_(torch.tensor(units))
        if first:
            self._catch_up()
        else:
            self.clock.settling = UPDATES_TO_SETTLE

    def _catch_up(self) -> None:
        for trailing in filter(None, (*self.target_networks, self._averaging)):
            trailing.catch_up()
