"""rsl_rl's actors and critics, with their weights tied to a finite group."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import MLP
from tensordict import TensorDict
from torch import nn

from symtorch.integrations.rsl_rl.noise import output_kinds, tie_noise
from symtorch.nn import EquivariantGRU, EquivariantLinear, EquivariantLSTM
from symtorch.nn.features import Features, Pool, centre, require_generators
from symtorch.nn.normalise import centred
from symtorch.nn.recurrent import EquivariantRNN
from symtorch.symmetry import FiniteSymmetry, Spaces, Symmetry, SymmetryError
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import concatenate
from symtorch.symmetry.spaces import leaves


class EquivariantMLPModel(MLPModel):
    """An `MLPModel` whose actions, and their noise, follow the symmetry; a critic is invariant.

    Its normaliser sees every image of each observation. It exports as the plain model does, with
    plain layers. Widths are rounded up to a multiple of the group's order.

    Args:
        symmetry: A finite group on `spaces_of(env)`. The other arguments are `MLPModel`'s.
    """

    def __init__(
        self,
        obs: TensorDict,
        obs_groups: dict[str, list[str]],
        obs_set: str,
        output_dim: int,
        *,
        symmetry: Symmetry,
        **options: Any,
    ) -> None:
        super().__init__(obs, obs_groups, obs_set, output_dim, **options)
        if type(self.mlp) is not MLP:
            raise SymmetryError(f"only an MLP can be tied, not a {type(self.mlp).__name__}")
        group = require_generators(symmetry, "an equivariant model")
        self.symmetry = group = _on_groups(group, self.obs_groups)
        if self.obs_normalization:
            self._share_variance = Pool(as_composed(group).links[: self.obs_dim])
            mean = torch.from_numpy(centre(group.obs.flat_maps))
            self.obs_normalizer.get_buffer("_mean").copy_(mean)
            group = centred(group, [0])
        outputs = "value" if obs_set == "critic" else output_kinds(self.distribution)
        last = _tie_layers(self.mlp, group, self._tie_encoder(group), outputs)
        tie_noise(self.distribution, group, last)

    def update_normalization(self, obs: TensorDict) -> None:
        if not (self.obs_normalization and self.training):
            return
        rows = torch.cat([obs[name] for name in self.obs_groups], -1)
        self.obs_normalizer.update(self.symmetry.obs.orbit(rows))
        # Entries that the group mixes or rescales must be divided by one number.
        variance = self._share_variance(self.obs_normalizer.get_buffer("_var"))
        self.obs_normalizer.get_buffer("_std").copy_(variance.sqrt())

    def as_jit(self) -> nn.Module:
        return super(EquivariantMLPModel, self._with_plain_layers()).as_jit()

    def as_onnx(self, *args: Any, **kwargs: Any) -> nn.Module:
        return super(EquivariantMLPModel, self._with_plain_layers()).as_onnx(*args, **kwargs)

    def _tie_encoder(self, group: FiniteSymmetry) -> Features:
        """Tie whatever comes before the MLP, and return what the MLP takes."""
        return "obs"

    def _with_plain_layers(self) -> EquivariantMLPModel:
        tied = (m for m in self.modules() if isinstance(m, EquivariantLinear | EquivariantRNN))
        replacements: dict[int, Any] = {id(layer): layer.export() for layer in tied}
        # These two hold tensors of the last forward pass, which cannot be copied.
        kept = self.distribution, self.get_hidden_state()
        return deepcopy(self, replacements | {id(each): each for each in kept})


class EquivariantRNNModel(EquivariantMLPModel, RNNModel):
    """The same for an `RNNModel`, with a GRU or an LSTM."""

    def _tie_encoder(self, group: FiniteSymmetry) -> Features:
        plain = self.rnn.rnn
        tied = EquivariantGRU if isinstance(plain, nn.GRU) else EquivariantLSTM
        self.rnn.rnn = tied(group, "obs", plain.hidden_size, plain.num_layers)
        return int(plain.hidden_size)


def _on_groups(symmetry: FiniteSymmetry, groups: Sequence[str]) -> FiniteSymmetry:
    """The symmetry of some observation groups, end to end in one vector."""
    known = leaves(symmetry.observation_space)
    if unknown := [name for name in groups if f"obs.{name}" not in known]:
        raise SymmetryError(f"the symmetry says nothing about the groups {unknown}")
    positions = [list(known).index(f"obs.{name}") for name in groups]
    size = sum(known[f"obs.{name}"].shape[0] for name in groups)
    return symmetry.carried_to(
        Spaces(Box(-np.inf, np.inf, (size,)), symmetry.action_space),
        lambda each: JointMap([concatenate([each.obs[at] for at in positions])], each.action),
    )


def _tie_layers(
    mlp: nn.Sequential, group: FiniteSymmetry, inputs: Features, outputs: Features
) -> EquivariantLinear:
    """Replace an MLP's linear layers, and return the last."""
    widths = {at: m.out_features for at, m in enumerate(mlp) if isinstance(m, nn.Linear)}
    for at, features in (widths | {max(widths): outputs}).items():
        mlp[at] = layer = EquivariantLinear(group, inputs, features)
        inputs = features
    return layer
