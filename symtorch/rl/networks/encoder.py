"""From raw observations to a network's inputs: where a symmetry enters a network."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from symtorch.nn import EquivariantMLP, SetNetwork
from symtorch.rl.accelerator.inputs import input_tables, inputs_of
from symtorch.rl.methods import quotient_for
from symtorch.rl.networks.scaling import Scaler, commutes_with_scaling
from symtorch.rl.settings import ValueSettings
from symtorch.rl.tensors import map_tensors
from symtorch.symmetry import FiniteSymmetry, Spaces, Symmetry


class Encoder(Scaler):
    """Takes an observation s to its scaled *views*: gs for each g of a small group.

    The mean of any network over the views is equivariant. With a `quotient`, s is the
    representative of the raw observation's orbit, and the group is what remains.

    Args:
        own: For each network that will take the inputs, the user's module, or None for one that
            may be built in.

    Attributes:
        spaces: The task's, or the quotient's.
        averaged: The group of the views; of order 1 if there is one view.
        needs_set_network: Whether the built-in networks must share weights across rows.
    """

    elements: Tensor

    def __init__(
        self,
        spaces: Spaces,
        settings: ValueSettings,
        symmetry: Symmetry | None,
        method: str,
        own: Sequence[nn.Module | None],
        device: torch.device,
    ) -> None:
        tied_by_user = all(isinstance(each, EquivariantMLP | SetNetwork) for each in own)
        quotient = None
        if symmetry is not None and method == "quotient":
            quotient = quotient_for(
                symmetry, any(each is not None for each in own), settings.quotient_views
            )
            symmetry, spaces = quotient.remaining, Spaces.of(quotient)
        no_group = FiniteSymmetry(spaces)
        group = symmetry if symmetry and (method != "none" or tied_by_user) else no_group
        ties = method in ("equivariant", "quotient") and not tied_by_user
        sets = ties and group.permutes_rows
        if sets and not all(each is None or isinstance(each, SetNetwork) for each in own):
            raise ValueError("your network cannot be tied over a permutation: use method=quotient")
        safe = not tied_by_user or (symmetry is not None and commutes_with_scaling(symmetry))
        standardise, robust = settings.scale_inputs and safe, settings.robust_inputs
        super().__init__(group, standardise, robust, sets or tied_by_user, device)
        self.spaces, self.quotient, self.needs_set_network = spaces, quotient, sets
        self.averaged = cast(FiniteSymmetry, group if ties and not sets else no_group)
        elements = torch.arange(self.averaged.order, device=device)[None]
        self.register_buffer("elements", elements, persistent=False)
        self.tables: Any = None

    def accelerate(self) -> None:
        """Use compiled code where there is some, for an MLP, which takes flat inputs."""
        self.tables = input_tables(self, self.averaged)

    def forward(self, obs: Any) -> list[Tensor]:
        """From representatives `(rows, ...)` to a tensor `(rows * views, ...)` for each leaf."""
        if self.tables is not None and not is_compiling():
            return [torch.from_numpy(self.flat(obs.numpy()))]
        if self.averaged.order > 1:
            views = self.averaged.map_obs(self.elements, map_tensors(obs, lambda x: x[:, None]))
            obs = map_tensors(views, lambda x: x.flatten(0, 1))
        return super().forward(obs)

    def flat(self, obs: np.ndarray) -> np.ndarray:
        """`forward` without tensors, where there are `tables`."""
        return inputs_of(np.ascontiguousarray(obs).reshape(len(obs), -1), *self.tables)

    def in_frames(self, rows: dict[str, Any]) -> dict[str, Any]:
        """Transitions as the networks see them: each end in the frame of its own observation."""
        if (quotient := self.quotient) is None:
            return rows
        (obs, frame), (next_obs, next_frame) = quotient(rows["obs"]), quotient(rows["next_obs"])
        seen = {"obs": obs, "action": quotient.action_to_frame(frame, rows["action"])}
        if (mask := rows.get("next_action_mask")) is not None:
            seen["next_action_mask"] = quotient.mask_to_frame(next_frame, mask)
        return rows | seen | {"next_obs": next_obs}

    def take_in(self, obs: Any) -> None:
        """Add raw observations to the statistics that scale the inputs."""
        if self.norm is not None:
            self.norm.update(obs if self.quotient is None else self.quotient(obs)[0])


def set_network(
    symmetry: Symmetry, outputs: Any, settings: ValueSettings, **more: Any
) -> SetNetwork:
    """The built-in network for an encoder that `needs_set_network`."""
    more |= {"pooling": settings.pooling, "layer_norm": settings.layer_norm}
    widths = settings.widths(for_each_row=True)
    return SetNetwork(symmetry, outputs, widths, partial(nn.ReLU, True), **more)
