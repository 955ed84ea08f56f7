"""From raw observations to Q-values: encoding, scaling, the networks, and group averaging."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from gymnasium import Space
from gymnasium.spaces import Discrete, flatdim
from torch import Tensor

from symtorch.dqn.cnn import CNN, has_pixels
from symtorch.dqn.networks import ModuleStack, Network, Stack, StackedMLP, head_matrix
from symtorch.dqn.scaling import Affine, Encoder
from symtorch.dqn.settings import DQNSettings
from symtorch.symmetry import FiniteSymmetry, Spaces
from symtorch.symmetry.spaces import join, leaves, split


def discrete_actions(space: Space[Any]) -> Discrete:
    if not isinstance(space, Discrete):
        raise ValueError(
            f"DQN needs Discrete actions, and this task has {space}. Wrap it in "
            "gymnasium.wrappers.DiscretizeAction; or, for continuous control, use symtorch's "
            "adapters for Stable-Baselines3, TorchRL or rsl_rl"
        )
    return space


class QFunction:
    """The Q-function of each seed: Q(s, a) = mean over g of f(gs, ga), for networks f.

    With no `averaged` group there is one view of an observation, itself, and Q is f.
    """

    def __init__(
        self,
        spaces: Spaces,
        settings: DQNSettings,
        averaged: FiniteSymmetry | None,
        network: Network | None,
        seeds: Sequence[int],
        device: torch.device,
    ) -> None:
        self.spaces, self.settings, self.averaged, self.network = (
            spaces,
            settings,
            averaged,
            network,
        )
        self.seeds, self.device = seeds, device
        self.space, actions = spaces.observation_space, discrete_actions(spaces.action_space)
        self.actions, self.first_action = int(actions.n), int(actions.start)
        self.encoders = [
            Encoder(leaf, settings.scale_inputs, len(seeds), device)
            for leaf in leaves(self.space).values()
        ]
        self.networks = self.new_networks()
        self.to_values = Affine(len(seeds), (1,), device)
        self.views = averaged.order if averaged else 1
        self._elements = torch.arange(self.views, device=device)[None]
        moved = torch.arange(self.actions, device=device)[None, None]
        if averaged:
            moved = (
                averaged.map_action(self._elements, moved + self.first_action) - self.first_action
            )
        self._moved_actions = moved[0]

    def new_networks(self) -> Stack:
        """A stack with the seeds' initial weights."""
        settings, network = self.settings, self.network
        head = head_matrix(self.actions, settings.dueling)
        convolutional = (
            has_pixels(self.space)
            if settings.architecture == "auto"
            else settings.architecture == "cnn"
        )
        if network is None and not convolutional:
            return StackedMLP(
                [flatdim(self.space), *settings.hidden], head, self.seeds, self.device
            )
        if network is None:
            network = partial(CNN, self.space, settings.hidden, head)
        return ModuleStack(network, self.space, self.actions, self.seeds, self.device)

    def __call__(self, obs: Any) -> Tensor:
        """Q-values `(seeds, rows, actions)` of observations `(seeds, rows, ...)`."""
        return self.to_values(self.scores(obs))

    def scores(self, obs: Any) -> Tensor:
        """The Q-values in the networks' own units, which rank actions alike."""
        return self.combine(self.networks.values(self.inputs(obs)))

    def inputs(self, obs: Any) -> list[Tensor]:
        """Network inputs `(seeds, blocks * views * rows, ...)` of `(seeds * blocks, rows, ...)`."""
        parts = split(self.space, obs)
        if self.averaged:
            views = self.averaged.map_obs(
                self._elements, join(self.space, [x[:, None] for x in parts])
            )
            parts = split(self.space, views)
        return [encode(part) for encode, part in zip(self.encoders, parts, strict=True)]

    def combine(self, outputs: Tensor, blocks: int = 1) -> Tensor:
        """Scores `(seeds * blocks, rows, actions)` from the networks' outputs for `inputs`."""
        if not self.averaged:
            return (
                outputs.view(len(self.seeds) * blocks, -1, self.actions) if blocks > 1 else outputs
            )
        views = outputs.view(len(self.seeds) * blocks, self.views, -1, self.actions)
        aligned = views.gather(3, self._moved_actions[:, None].expand(views.shape))
        # In float64 the order of the terms does not matter, so symmetric actions tie exactly.
        return aligned.sum(1, dtype=torch.float64).float() / self.views

    def action_views(self, action: Tensor) -> Tensor:
        """Output indices `(blocks, views, rows)` of actions `(blocks, rows)`."""
        index = action - self.first_action if self.first_action else action
        return self._moved_actions[:, index].transpose(0, 1) if self.averaged else index[:, None]

    def state(self, seed_index: int) -> dict[str, Tensor]:
        """Views of everything that one seed's Q-function holds."""
        scalings = {f"inputs.{i}": each.standardiser for i, each in enumerate(self.encoders)}
        scalings["values"] = self.to_values
        held = {name: each.state[seed_index] for name, each in scalings.items() if each is not None}
        return self.networks.state(seed_index) | held


def copy_state(into: dict[str, Tensor], saved: dict[str, Tensor]) -> None:
    """Fill the views that a `state` method gave."""
    if {k: v.shape for k, v in into.items()} != {k: v.shape for k, v in saved.items()}:
        raise ValueError("the saved weights do not fit this network: pass the one that was trained")
    for name, view in into.items():
        view.copy_(saved[name])
