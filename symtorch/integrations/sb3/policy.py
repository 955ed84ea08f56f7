"""An actor-critic policy with π(ga | gs) = π(a | s) and V(gs) = V(s)."""

from typing import Any

import torch
from gymnasium import Space
from gymnasium.spaces import Box, Dict
from stable_baselines3.common.distributions import DiagGaussianDistribution, Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from symtorch.integrations.sb3.layout import Layout, require_same
from symtorch.nn import EquivariantLinear
from symtorch.nn.features import Features, pooling_matrix, require_generators
from symtorch.nn.flatten import Flatten
from symtorch.symmetry import Symmetry, SymmetryError


class EquivariantPolicy(ActorCriticPolicy):
    """SB3's policy for PPO and A2C, with its linear layers made equivariant.

    Use it as `PPO(EquivariantPolicy, env, policy_kwargs={"symmetry": symmetry})`; the other
    `policy_kwargs` are SB3's. It stands in for MlpPolicy, CnnPolicy and MultiInputPolicy alike. A
    CNN, or an extractor of your own, is run on every image of the observation.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        *,
        symmetry: Symmetry,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("use_sde") or not kwargs.get("share_features_extractor", True):
            raise SymmetryError("EquivariantPolicy needs use_sde=False and one features extractor")
        kwargs.setdefault("features_extractor_class", _usual_extractor(observation_space))
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)
        self.symmetry = require_generators(symmetry, "EquivariantPolicy")
        self.layout = Layout(symmetry.observation_space, observation_space)
        require_same(symmetry.action_space, action_space)
        plain = type(self.features_extractor) in (FlattenExtractor, CombinedExtractor)
        self.only_flattens = plain and not list(self.features_extractor.parameters())
        self.flatten = Flatten(symmetry.observation_space)
        self._tie_weights()
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def _tie_weights(self) -> None:
        continuous = isinstance(self.action_space, Box)
        actor = self._tie_hidden(self.mlp_extractor.policy_net)
        critic = self._tie_hidden(self.mlp_extractor.value_net)
        self.action_net = self._tied(self.action_net, actor, "action" if continuous else "logits")
        self.value_net = self._tied(self.value_net, critic, "value")
        if continuous:
            pool = pooling_matrix(self.symmetry.action.flat_maps).float()
            self.register_buffer("std_pool", pool, persistent=False)

    def _tie_hidden(self, layers: nn.Sequential) -> Features:
        features: Features = (
            "obs" if self.only_flattens else self.symmetry.order * self.features_dim
        )
        for index, layer in enumerate(layers):
            if isinstance(layer, nn.Linear):
                layers[index] = self._tied(layer, features, layer.out_features)
                features = layer.out_features
        return features

    @torch.no_grad()
    def _tied(self, plain: Any, inputs: Features, outputs: Features) -> Any:
        """An equivariant layer that starts as SB3 started `plain`: orthogonal, with its gain."""
        layer = EquivariantLinear(self.symmetry, inputs, outputs)
        if self.ortho_init:
            nn.init.orthogonal_(layer.weight)
            row_square = plain.weight.square().mean() * plain.in_features
            layer.weight.mul_(
                row_square.div(layer.in_features * layer.weight.square().mean()).sqrt()
            )
            layer.bias.zero_()
        return layer

    def extract_features(self, obs: Any, features_extractor: Any = None) -> Tensor:
        """Flat observations, or else a block of the extractor's features for each element."""
        symmetry, value = self.symmetry, self.layout.read(obs)
        if self.only_flattens:
            return self.flatten(value, torch.float32)
        features: Any = super().extract_features(self.layout.write(symmetry.obs.orbit(value)))
        blocks = features.unflatten(0, (symmetry.order, -1))[symmetry.inverse]
        return blocks.transpose(0, 1).flatten(1)

    def get_distribution(self, obs: Any) -> Distribution:
        latent = self.mlp_extractor.forward_actor(self.extract_features(obs))
        return self._get_action_dist_from_latent(latent)

    def predict_values(self, obs: Any) -> Tensor:
        return self.value_net(self.mlp_extractor.forward_critic(self.extract_features(obs)))

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        if not isinstance(self.action_dist, DiagGaussianDistribution):
            return super()._get_action_dist_from_latent(latent_pi)
        log_std = self.get_buffer("std_pool") @ self.log_std
        return self.action_dist.proba_distribution(self.action_net(latent_pi), log_std)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"symmetry": self.symmetry}


def _usual_extractor(space: Space[Any]) -> type:
    if isinstance(space, Dict):
        return CombinedExtractor
    return NatureCNN if is_image_space(space) else FlattenExtractor
