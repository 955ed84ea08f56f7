"""An actor-critic policy with π(ga | gs) = π(a | s) and V(gs) = V(s)."""

from functools import cached_property, partial
from typing import Any

import torch
from gymnasium import Space
from gymnasium.spaces import Box, Dict
from stable_baselines3.common.distributions import DiagGaussianDistribution, Distribution
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from symtorch.integrations.sb3.layout import Layout, require_same
from symtorch.integrations.sb3.normalise import require_symmetric_statistics, require_tied_weights
from symtorch.integrations.sb3.stored import Stored, calling_model, model_passing, restored, stored
from symtorch.nn import EquivariantLinear, SetNetwork
from symtorch.nn.features import Features, Kind, Pool, action_links, centre
from symtorch.nn.normalise import centred
from symtorch.symmetry import SymmetryError
from symtorch.symmetry.packing import Packing

SMALLEST_CNN_IMAGE = 36


class Equivariant(BasePolicy):
    """Ties the weights of the actor-critic policy that follows it among a class's bases."""

    mlp_extractor: Any
    action_net: Any
    value_net: Any
    _get_action_dist_from_latent: Any

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        *,
        symmetry: Stored,
        **kwargs: Any,
    ) -> None:
        group = require_tied_weights(restored(symmetry), "EquivariantPolicy")
        if model := model_passing(symmetry, "policy_kwargs"):
            _require_on_policy(model)
            require_symmetric_statistics(model.env, group)
            model.policy_kwargs = model.policy_kwargs | {"symmetry": stored(group)}
        if kwargs.get("use_sde") or not kwargs.get("share_features_extractor", True):
            raise SymmetryError("EquivariantPolicy needs use_sde=False and one features extractor")
        extractor = _usual_extractor(observation_space, group.permutes_rows)
        kwargs.setdefault("features_extractor_class", extractor)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)
        self.symmetry, self.layout = group, Layout(group.observation_space, observation_space)
        require_same(group.action_space, action_space)
        plain = type(self.features_extractor) in (FlattenExtractor, CombinedExtractor)
        self.only_flattens = plain and not list(self.features_extractor.parameters())
        self.packing = Packing(group.observation_space)
        self._scale_pixels()
        outputs: Kind = "action" if isinstance(action_space, Box) else "logits"
        (self._share_across_rows if group.permutes_rows else self._tie_weights)(outputs)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def _scale_pixels(self) -> None:
        """SB3 divides an image by 255. Values that the symmetry reflects are centred first."""
        space, finite = self.symmetry.observation_space, self.symmetry.finite_part
        scaled = self.only_flattens and self.normalize_images and is_image_space(space)
        self.register_buffer("pixel_scale", torch.tensor(1 / 255) if scaled else None)
        self.input_symmetry = centred(self.symmetry, [0]) if scaled else self.symmetry
        if scaled:
            fixed = torch.from_numpy(centre(finite.obs.flat_maps)).float().view(space.shape)
            self.register_buffer("pixel_centre", fixed, persistent=False)
            self.register_load_state_dict_pre_hook(_keep_pixels_unscaled)

    def _share_across_rows(self, outputs: Kind) -> None:
        if not self.only_flattens:
            raise SymmetryError(
                "a set network reads the rows itself, without a features extractor: leave "
                "features_extractor_class out"
            )
        self.action_net = self._set_network(self.mlp_extractor.policy_net, outputs, gain=0.01)
        self.value_net = self._set_network(self.mlp_extractor.value_net, "value", gain=1)
        self.mlp_extractor.policy_net = self.mlp_extractor.value_net = nn.Sequential()

    def _set_network(self, plain: nn.Sequential, outputs: Kind, gain: float) -> SetNetwork:
        hidden = [layer.out_features for layer in plain if isinstance(layer, nn.Linear)]
        network = SetNetwork(self.input_symmetry, outputs, hidden, self.activation_fn)  # type: ignore[arg-type]
        if self.ortho_init:
            network.heads.apply(partial(self.init_weights, gain=gain))
        return network

    def _tie_weights(self, outputs: Kind) -> None:
        actor = self._tie_hidden(self.mlp_extractor.policy_net)
        critic = self._tie_hidden(self.mlp_extractor.value_net)
        self.action_net = self._tied(self.action_net, actor, outputs)
        self.value_net = self._tied(self.value_net, critic, "value")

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
        layer = EquivariantLinear(self.input_symmetry, inputs, outputs)
        if self.ortho_init:
            nn.init.orthogonal_(layer.weight)
            row_square = plain.weight.square().mean() * plain.in_features
            layer.weight.mul_(
                row_square.div(layer.in_features * layer.weight.square().mean()).sqrt()
            )
            layer.bias.zero_()
        return layer

    def extract_features(self, obs: Any, features_extractor: Any = None) -> Any:
        """The observations as the network reads them, or the extractor's features of each image."""
        symmetry, value = self.symmetry, self.layout.read(obs)
        if self.pixel_scale is not None:
            value = (value - self.pixel_centre) * self.pixel_scale
        if self.only_flattens:
            return value if symmetry.permutes_rows else self.packing.pack(value, torch.float32)
        images = self.layout.write(symmetry.obs.orbit(value))
        features = BasePolicy.extract_features(self, images, self.features_extractor)
        blocks = features.unflatten(0, (symmetry.order, -1))[symmetry.inverse]
        return blocks.transpose(0, 1).flatten(1)

    def get_distribution(self, obs: Any) -> Any:
        latent = self.mlp_extractor.forward_actor(self.extract_features(obs))
        return self._get_action_dist_from_latent(latent)

    def predict_values(self, obs: Any) -> Tensor:
        return self.value_net(self.mlp_extractor.forward_critic(self.extract_features(obs)))

    def set_training_mode(self, mode: bool) -> None:
        # The model may have been given another task since it was built.
        if mode and (model := calling_model(lambda each: getattr(each, "policy", None) is self)):
            require_symmetric_statistics(model.env, self.symmetry)
        super().set_training_mode(mode)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"symmetry": stored(self.symmetry)}


class EquivariantPolicy(Equivariant, ActorCriticPolicy):
    """SB3's policy for PPO, A2C and MaskablePPO, made equivariant.

    Use it as `PPO(EquivariantPolicy, env, policy_kwargs={"symmetry": symmetry})`; the other
    `policy_kwargs` are SB3's. It stands in for MlpPolicy, CnnPolicy and MultiInputPolicy alike. A
    CNN, or an extractor of your own, is run on every image of the observation. With a permutation,
    the actor and the critic are set networks.

    The value is invariant and the action distribution equivariant; joints that the group exchanges
    share one standard deviation. If a matrix that is not orthogonal mixes the actions, only the
    Gaussian's mean is equivariant. A uint8 image is divided by 255, and flattened if it is under 36
    pixels a side; a policy that release 0.1.0 trained on flattened pixels goes on getting them
    unscaled. gSDE, unshared extractors and a plain `VecNormalize` of observations are refused.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        model = model_passing(kwargs["symmetry"], "policy_kwargs") if "symmetry" in kwargs else None
        takes_masks = any(each.__name__ == "MaskablePPO" for each in type(model).mro())
        if cls is EquivariantPolicy and takes_masks:
            from symtorch.integrations.sb3.maskable import MaskableEquivariantPolicy

            return MaskableEquivariantPolicy(*args, **kwargs)
        return super().__new__(cls)

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        if not isinstance(self.action_dist, DiagGaussianDistribution):
            return super()._get_action_dist_from_latent(latent_pi)
        log_std = self._share_std(self.log_std)
        return self.action_dist.proba_distribution(self.action_net(latent_pi), log_std)

    @cached_property
    def _share_std(self) -> Pool:
        return Pool(action_links(self.symmetry))


def _require_on_policy(model: Any) -> None:
    if isinstance(model, OffPolicyAlgorithm):
        name = type(model).__name__
        raise SymmetryError(
            f"EquivariantPolicy is for PPO and A2C. For {name}, use "
            f"augment_replay({name}('MlpPolicy', env), symmetry), or wrap the task in QuotientEnv"
        )


def _usual_extractor(space: Space[Any], rows: bool) -> type:
    if isinstance(space, Dict):
        return CombinedExtractor
    fits_cnn = is_image_space(space) and sorted(space.shape or ())[1] >= SMALLEST_CNN_IMAGE
    return NatureCNN if fits_cnn and not rows else FlattenExtractor


def _keep_pixels_unscaled(policy: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Weights that version 0.1 saved were trained on pixels from 0 to 255."""
    state.setdefault(f"{prefix}pixel_scale", torch.tensor(1.0))
