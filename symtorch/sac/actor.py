"""From raw observations to continuous actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor, nn
from torch.compiler import is_compiling

from symtorch.nn.features import linear_part
from symtorch.rl.accelerator import Accelerator
from symtorch.rl.collecting.episode import as_actions
from symtorch.rl.networks.cnn import built_in_network
from symtorch.rl.networks.encoder import Encoder, set_network
from symtorch.rl.networks.mlp import Nested, Network, own_copy
from symtorch.rl.tensors import example_batch, to_device
from symtorch.sac.actions import ActionScale, keeps_the_cube
from symtorch.sac.losses import LOG_STD_BOUNDS, draw
from symtorch.sac.settings import SACSettings
from symtorch.symmetry import ComposedSymmetry, Spaces, Symmetry
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.composed.sizes import OtherSizes


class Actor(nn.Module):
    """A squashed Gaussian whose μ(s) is the mean over g of g⁻¹ f(gs), for a network f; and so is σ.

    Attributes:
        size: The number of entries in an action.
        to_views, pool: Matrices from an action in the cube to its views, and from the outputs for
            those views to their mean.
    """

    to_views: Tensor
    pool: Tensor

    def __init__(
        self,
        spaces: Spaces,
        settings: SACSettings,
        symmetry: Symmetry | None,
        method: str,
        network: Network | None,
        device: torch.device,
    ) -> None:
        super().__init__()
        own = own_copy(network)
        self.encoder = encoder = Encoder(spaces, settings, symmetry, method, [own, None], device)
        space, actions = encoder.spaces
        self.scale, size = ActionScale(actions, device), flatdim(actions)
        self._other_sizes: OtherSizes[ActionScale] = OtherSizes(encoder.symmetry)
        if method in ("equivariant", "quotient") and not keeps_the_cube(encoder.symmetry):
            raise ValueError(
                f"a matrix that mixes actions cannot be built into SAC by method={method}: use "
                "method=random or method=orbit"
            )
        if own is None and encoder.needs_set_network:
            own = set_network(group_on_the_cube(encoder), ("action", "std"), settings)
        built = built_in_network(space, 2, size, settings) if own is None else Nested(own, space)
        self.network = built.to(device).eval()
        self.size, self.averages = size, encoder.averaged.order > 1
        self._complete(encoder(to_device(example_batch(space), device)), size)
        images = encoder.averaged.action.matrices().float()
        pool = torch.cat([torch.block_diag(each, each.abs()) for each in images]) / len(images)
        self.register_buffer(
            "to_views", images.flatten(0, 1).T.contiguous().to(device), persistent=False
        )
        self.register_buffer("pool", pool.to(device), persistent=False)
        self.accelerator: Accelerator | None = None

    def accelerate(self) -> None:
        """Use compiled code where there is some. Call this once the weights lie where they stay."""
        self.accelerator = Accelerator.of(self.network)
        if self.accelerator:
            self.encoder.accelerate()
            self.head = self.pool.numpy(), self.to_views.numpy(), LOG_STD_BOUNDS

    def gaussian(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """μ and log σ, each `(rows, size)`."""
        compiled = None if is_compiling() or torch.is_grad_enabled() else self.accelerator
        outputs = compiled.outputs(inputs) if compiled else self.network(inputs).flatten(1)
        if self.averages:
            outputs = outputs.reshape(-1, len(self.pool)) @ self.pool
        mean, log_std = outputs.chunk(2, 1)
        return mean, log_std

    def views_of(self, unit: Tensor) -> Tensor:
        """Actions `(rows, size)` in the cube as `(rows * views, size)`, beside the encoder's."""
        return (unit @ self.to_views).view(-1, self.size) if self.averages else unit

    def act(self, obs: Any, mask: Tensor | None = None, explore: bool = False) -> Tensor:
        """The task's action tanh μ, or one that is drawn."""
        if self.encoder.quotient is None:
            return self._act_at(obs, explore)
        shown, frame = (quotient := self.encoder.quotient.for_obs(obs))(obs)
        return quotient.action_from_frame(frame, self._act_at(shown, explore))

    def draw_one(self, obs: np.ndarray) -> Any:
        """`act` with `explore`, for one observation, where there are `tables` and no quotient."""
        assert self.accelerator is not None
        unit = self.accelerator.draw(
            self.head, self.encoder.flat(obs[None]), torch.randn(1, self.size)
        )
        return as_actions(self.scale.to_task(unit))[0]

    def _act_at(self, shown: Any, explore: bool) -> Tensor:
        mean, log_std = self.gaussian(self.encoder(shown))
        unit = (draw(mean, log_std, torch.randn_like(mean)) if explore else mean).tanh()
        return (self._other_sizes.find(shown, self._resized_scale) or self.scale).to_task(unit)

    def _resized_scale(self, group: ComposedSymmetry, _: Any) -> ActionScale:
        return ActionScale(group.action_space, self.scale.device)

    @torch.no_grad()
    def _complete(self, example: Sequence[Tensor], size: int) -> None:
        """A network that gives μ alone gets a σ that is the same in every state."""
        shape = self.network(example).shape
        if np.prod(shape[1:]) == size:
            self.network = _WithSpread(self.network, size).to(example[0].device)
        elif np.prod(shape[1:]) != 2 * size:
            raise ValueError(
                f"the network must return (rows, {size}) means, or (rows, {2 * size}) means and "
                f"then log standard deviations, not {(*shape[:2], *shape[2:][shape[-1] == 1 :])}"
            )


class _WithSpread(nn.Module):
    def __init__(self, mean: nn.Module, size: int) -> None:
        super().__init__()
        self.mean, self.log_std = mean, nn.Parameter(torch.full((size,), -0.5))

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        mean = self.mean(inputs).flatten(1)
        return torch.cat([mean, self.log_std.expand_as(mean)], 1)


def group_on_the_cube(encoder: Encoder) -> Symmetry:
    """The group as it moves an encoder's inputs, and actions whose centre has been taken off."""
    group = as_composed(encoder.output_symmetry())
    finite = group.finite_part.carried_to(
        group, lambda each: each._replace(action=[*map(linear_part, each.action)])
    )
    return ComposedSymmetry(finite, group.sets)
