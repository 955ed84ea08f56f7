"""From raw observations to Q-values: encoding, scaling, the networks, and group averaging."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, flatdim
from torch import Tensor

from symtorch.dqn.cnn import CNN, has_pixels, is_image
from symtorch.dqn.networks import ModuleStack, Network, Stack, StackedMLP, head_matrix
from symtorch.dqn.settings import DQNSettings
from symtorch.symmetry import FiniteSymmetry, Spaces
from symtorch.symmetry.spaces import categories, is_categorical, join, leaves, split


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
            _Encoder(leaf, settings.normalise, len(seeds), device)
            for leaf in leaves(self.space).values()
        ]
        self.networks = self.new_networks()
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
            has_pixels(self.space) if settings.network == "auto" else settings.network == "cnn"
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
        """Q-values `(seeds * blocks, rows, actions)` from the networks' outputs for `inputs`."""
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
        scaling = {
            f"scaling.{index}": encoder.scaling[seed_index]
            for index, encoder in enumerate(self.encoders)
            if encoder.standardised
        }
        return self.networks.state(seed_index) | scaling


def copy_state(into: dict[str, Tensor], saved: dict[str, Tensor]) -> None:
    """Fill the views that a `state` method gave."""
    if {k: v.shape for k, v in into.items()} != {k: v.shape for k, v in saved.items()}:
        raise ValueError("the saved weights do not fit this network: pass the one that was trained")
    for name, view in into.items():
        view.copy_(saved[name])


class _Encoder:
    """One leaf as float32: one-hot if discrete, in [-1, 1] if integer, standardised if a vector."""

    def __init__(self, leaf: Any, normalise: bool, seeds: int, device: torch.device) -> None:
        self.shape = (seeds, -1, *(leaf.shape or (1,)))
        floating = isinstance(leaf, Box) and np.issubdtype(leaf.dtype, np.floating)
        self.standardised = normalise and floating and not is_image(leaf)
        self.divisor, self.to_slot = 1.0, None
        if self.standardised:
            self.scaling = torch.zeros(seeds, 2, *self.shape[2:], device=device)
            self.scale, self.shift = self.scaling[:, :1].fill_(1), self.scaling[:, 1:]
        elif is_categorical(leaf):
            starts, counts = categories(leaf)
            self.slots = int(counts.sum())
            self.to_slot = torch.tensor(np.cumsum(counts) - counts - starts, device=device)
        elif isinstance(leaf, Box) and not floating:
            reach = np.abs(np.array([leaf.low, leaf.high], float)).max()
            self.divisor = float(reach) if 1 < reach <= 2**16 else 1.0

    def __call__(self, x: Tensor) -> Tensor:
        x = x.reshape(self.shape)
        if self.to_slot is not None:
            hot = torch.zeros(*x.shape[:2], self.slots, device=x.device)
            return hot.scatter_(2, x.flatten(2).long() + self.to_slot, 1.0)
        if self.standardised:
            return (x.float() * self.scale).add_(self.shift)
        return x.float() if self.divisor == 1 else x.float() / self.divisor
