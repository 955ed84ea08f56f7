"""From raw observations to Q-values."""

import copy
from functools import partial
from typing import Any, Self

import torch
from gymnasium.spaces import flatdim
from torch import Tensor, nn
from torch.compiler import is_compiling

from symtorch.dqn.accelerator import Accelerator
from symtorch.dqn.cnn import CNN, has_pixels
from symtorch.dqn.networks import MLP, Nested, Network
from symtorch.dqn.settings import DQNSettings
from symtorch.nn import EquivariantMLP, SetNetwork
from symtorch.rl.choices import Choices
from symtorch.rl.losses import bin_centres, expected_value
from symtorch.rl.methods import quotient_for
from symtorch.rl.scaling import Encoder, commutes_with_scaling
from symtorch.rl.tensors import example_batch, to_device
from symtorch.rl.views import Views
from symtorch.symmetry import FiniteSymmetry, Spaces, Symmetry


class QFunction(nn.Module):
    """Q(s, ·) for observations `(rows, ...)`.

    An observation goes to its orbit's representative, if there is a `quotient`; that to its views;
    and those through the `encoder` to the `network`. This gives `bins` logits for each action, over
    values from -1 to 1, whose expectation is the action's *score*; with one bin it gives the score
    itself. `units` takes scores to values.
    """

    units: Tensor
    centres: Tensor

    def __init__(
        self,
        spaces: Spaces,
        settings: DQNSettings,
        symmetry: Symmetry | None,
        method: str,
        network: Network | None,
        device: torch.device,
    ) -> None:
        super().__init__()
        own = network if network is None or isinstance(network, nn.Module) else network()
        own = copy.deepcopy(own)
        tied_by_user = isinstance(own, EquivariantMLP | SetNetwork)
        self.quotient = None
        if symmetry is not None and method == "quotient":
            self.quotient = quotient_for(symmetry, own is not None)
            symmetry, spaces = self.quotient.remaining, Spaces.of(self.quotient)
        no_group = FiniteSymmetry(spaces)
        group = symmetry if symmetry and (method != "none" or tied_by_user) else no_group
        tied: Any = (
            group if method in ("equivariant", "quotient") and not tied_by_user else no_group
        )
        sets = tied.permutes_rows
        if sets and own is not None:
            raise ValueError("your network cannot be tied over a permutation: use method=quotient")

        apart = sets or isinstance(own, SetNetwork) or self.quotient is not None
        choices = Choices(spaces.action_space, combine=not apart)
        self.views = Views(no_group if sets else tied, choices).to(device)
        self.choices = choices.to(device)
        safe = not tied_by_user or (symmetry is not None and commutes_with_scaling(symmetry))
        standardise, raw = settings.scale_inputs and safe, sets or tied_by_user
        self.encoder = Encoder(group, standardise, settings.robust_inputs, raw, device)
        self.widths = settings.widths(for_each_row=sets)
        if sets:
            own = _set_network(self.encoder.output_symmetry(), settings)
        self.network = _network(spaces, choices.outputs, settings, own).to(device).eval()
        self.trained = {k for k, each in self.network.named_parameters() if each.requires_grad}
        self.accelerator: Accelerator | None = None
        self.bins = self._count_bins(to_device(example_batch(spaces.observation_space), device))
        self.register_buffer("units", torch.tensor([1.0, 0.0], device=device))
        self.register_buffer("centres", bin_centres(self.bins).to(device), persistent=False)

    def twin(self) -> Self:
        """A copy with its own network and units, which shares the scaling of the inputs."""
        shared = self.quotient, self.views, self.choices, self.encoder
        return copy.deepcopy(self, {id(each): each for each in shared}).requires_grad_(False)

    def accelerate(self) -> None:
        """Use compiled code where there is some. Call this once the weights lie where they stay."""
        if isinstance(self.network, MLP) and self.network.weights.is_cpu:
            self.accelerator = Accelerator(self, self.network)

    def forward(self, obs: Any) -> Tensor:
        """Q-values `(rows, outputs)`."""
        if self.quotient is None:
            return self.to_values(self.scores_at(obs))
        shown, frame = (quotient := self.quotient.for_obs(obs))(obs)
        return quotient.mask_from_frame(frame, self.to_values(self.scores_at(shown)))

    def act(self, obs: Any, mask: Tensor | None = None) -> Tensor:
        if self.quotient is None:
            return self.choices.greedy(self.scores_at(obs), mask)
        shown, frame = (quotient := self.quotient.for_obs(obs))(obs)
        mask = None if mask is None else quotient.mask_to_frame(frame, mask)
        best = self.choices.greedy(self.scores_at(shown), mask)
        return quotient.action_from_frame(frame, best)

    def in_frames(self, rows: dict[str, Any]) -> dict[str, Any]:
        """Transitions as the network sees them: each end in the frame of its own observation."""
        if (quotient := self.quotient) is None:
            return rows
        (obs, frame), (next_obs, next_frame) = quotient(rows["obs"]), quotient(rows["next_obs"])
        seen = {"obs": obs, "action": quotient.action_to_frame(frame, rows["action"])}
        if (mask := rows.get("next_action_mask")) is not None:
            seen["next_action_mask"] = quotient.mask_to_frame(next_frame, mask)
        return rows | seen | {"next_obs": next_obs}

    def scores_at(self, shown: Any) -> Tensor:
        engine = self.engine
        return engine.scores(engine.inputs(shown))

    @property
    def engine(self) -> Any:
        """What computes `inputs` and `scores`."""
        return self if self.accelerator is None or is_compiling() else self.accelerator

    def inputs(self, shown: Any) -> list[Tensor]:
        """What the network takes: each leaf of each view, `(rows * views, ...)`."""
        return self.encoder(self.views(shown))

    def logits(self, inputs: list[Tensor]) -> Tensor:
        """`(rows, outputs, bins)`."""
        return self.views.mean(self.network(inputs))

    def scores(self, inputs: list[Tensor]) -> Tensor:
        return self.score_of(self.logits(inputs))

    def score_of(self, logits: Tensor) -> Tensor:
        return logits[..., 0] if self.bins == 1 else expected_value(logits, self.centres)

    def to_values(self, scores: Tensor) -> Tensor:
        scale, centre = self.units
        return torch.addcmul(centre, scores, scale)

    def to_scores(self, values: Tensor) -> Tensor:
        scale, centre = self.units
        return (values - centre) / scale

    @torch.no_grad()
    def _count_bins(self, example: Any) -> int:
        shape, outputs = self.network(self.encoder(example)).shape, self.choices.outputs
        if len(shape) != 3 or shape[1] != outputs:
            raise ValueError(
                f"the network must return (rows, {outputs}) Q-values, or (rows, {outputs}, bins) "
                f"logits, not {(*shape[:2], *shape[2:][shape[-1] == 1 :])}"
            )
        return DQNSettings(bins=shape[2]).bins


def _set_network(symmetry: Symmetry, settings: DQNSettings) -> SetNetwork:
    options: Any = {"pooling": settings.pooling, "layer_norm": settings.layer_norm}
    return SetNetwork(
        symmetry,
        "logits",
        settings.widths(for_each_row=True),
        partial(nn.ReLU, True),
        channels=settings.bins,
        **options,
    )


def _network(spaces: Spaces, outputs: int, settings: DQNSettings, module: Any) -> nn.Module:
    space, architecture = spaces.observation_space, settings.architecture
    if module is not None:
        return Nested(module, space)
    if architecture == "cnn" or (architecture == "auto" and has_pixels(space)):
        return CNN(space, outputs, settings)
    return MLP(flatdim(space), outputs, settings)
