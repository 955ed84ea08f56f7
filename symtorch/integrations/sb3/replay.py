"""Replay buffers whose samples are mapped by random elements of a symmetry."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from symtorch.augment import RandomAugment
from symtorch.batches import map_arrays
from symtorch.integrations.sb3.layout import Layout, ScaledActions
from symtorch.integrations.sb3.stored import Stored, model_passing, restored, stored
from symtorch.symmetry import Symmetry, SymmetryError

_BUILT = ("augment", "obs_layout", "action_layout", "_drawn")


def augment_replay[Model: OffPolicyAlgorithm](model: Model, symmetry: Symmetry) -> Model:
    """Make a DQN, SAC or TD3 model map each replayed transition by a random element; returns it.

    The model keeps the kind of buffer that SB3 chose for it, and what that holds. The symmetry is
    saved with the model, and with the buffer.

    It takes the finished model because SB3 ignores `n_steps` once it is given a
    `replay_buffer_class`. SB3 may still warn of that on loading, but the buffer keeps them. It has
    no n-step returns for Dict observations itself.

    - Build the symmetry on the environment as you wrote it: channel-first images and actions scaled
      to [-1, 1] are taken care of. Under a `VecFrameStack`, build it on the stacked one.
    - Observations are mapped before `VecNormalize` scales them, so its statistics need not be
      symmetric.
    - Any symmetry works, however large. One of the dynamics alone needs `n_steps=1`, and a turned
      action may lie outside the corners of its box.
    - After loading a buffer that was saved without a symmetry, call this again.
    """
    buffer = getattr(model, "replay_buffer", None)
    if buffer is None:
        raise SymmetryError(f"{type(model).__name__} has no replay buffer: use EquivariantPolicy")
    kinds = [kind for kind in _Symmetric.__subclasses__() if type(buffer) in (kind, kind.plain)]
    if not kinds:
        raise SymmetryError(
            f"only SB3's own buffers can be augmented, not {type(buffer).__name__}: call "
            "RandomAugment in its sample()"
        )
    kinds[0].adopt(buffer, symmetry)
    buffer.__class__ = model.replay_buffer_class = kinds[0]
    model.replay_buffer_kwargs = {**model.replay_buffer_kwargs, "symmetry": stored(symmetry)}
    return model


class _Symmetric(ReplayBuffer):
    """Maps raw samples, and only then lets VecNormalize see them."""

    plain: type[ReplayBuffer]

    def __init__(self, *args: Any, symmetry: Stored, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if model := model_passing(symmetry, "replay_buffer_kwargs"):
            model.replay_buffer_kwargs = model.replay_buffer_kwargs | {"symmetry": stored(symmetry)}
        self.adopt(restored(symmetry))

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        state = {key: value for key, value in state.items() if key not in _BUILT}
        return state | {
            "symmetry": stored(self.augment.symmetry),
            "draws": self.augment.state_dict(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "augment" in state:  # Version 0.1 saved the module itself.
            old = state["augment"]
            state = state | {"symmetry": old.symmetry, "draws": old.state_dict()}
        vars(self).update(state, env=None)  # As a hindsight buffer expects, until it is given one.
        self.adopt(restored(vars(self).pop("symmetry")))
        self.augment.load_state_dict(vars(self).pop("draws"))

    def adopt(self, symmetry: Symmetry) -> None:
        if symmetry.relabel is not None and getattr(self, "n_steps", 1) > 1:
            raise SymmetryError(
                "a symmetry of the dynamics alone relabels single steps, so it needs n_steps=1"
            )
        actions = ScaledActions if isinstance(self.action_space, Box) else Layout
        self.obs_layout = Layout(symmetry.observation_space, self.observation_space)
        self.action_layout = actions(symmetry.action_space, self.action_space)
        self.augment = RandomAugment(symmetry)

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        if env is None:
            return self._mapped(super().sample(batch_size))
        if self.augment.symmetry.relabel is None:
            # An n-step buffer normalises each reward before it adds them up.
            rewards_only: Any = SimpleNamespace(
                normalize_obs=lambda obs: obs, normalize_reward=env.normalize_reward
            )
            batch = self._mapped(super().sample(batch_size, rewards_only))
        else:
            batch = self._mapped(super().sample(batch_size))
            rewards = self._normalize_reward(_to_numpy(batch.rewards), env)
            batch = batch._replace(rewards=self.to_torch(rewards))
        return batch._replace(
            observations=self._normalised(batch.observations, env),
            next_observations=self._normalised(batch.next_observations, env),
        )

    def to_torch(self, array: np.ndarray, copy: bool = True) -> Tensor:
        """Indexing has copied the samples already; not copying again pays for mapping them."""
        return torch.from_numpy(array).to(self.device)

    def _mapped(self, batch: Any) -> Any:
        seen, taken = self.obs_layout, self.action_layout
        mapped = self.augment(
            {
                "obs": seen.read(batch.observations),
                "action": taken.read(batch.actions),
                "next_obs": seen.read(batch.next_observations),
                "terminated": batch.dones,
                "reward": batch.rewards,
            }
        )
        obs, action, next_obs, done, reward = mapped.values()
        obs, action, next_obs = seen.write(obs), taken.write(action), seen.write(next_obs)
        return type(batch)(obs, action, next_obs, done, reward, batch.discounts)

    def _normalised(self, obs: Any, env: VecNormalize) -> Any:
        return map_arrays(self.to_torch, env.normalize_obs(_to_numpy(obs)))


class SymmetricReplayBuffer(_Symmetric):
    plain = ReplayBuffer


class SymmetricDictReplayBuffer(_Symmetric, DictReplayBuffer):
    plain = DictReplayBuffer


class SymmetricNStepReplayBuffer(_Symmetric, NStepReplayBuffer):
    plain = NStepReplayBuffer


class SymmetricHerReplayBuffer(_Symmetric, HerReplayBuffer):
    plain = HerReplayBuffer


def _to_numpy(value: Any) -> Any:
    return map_arrays(lambda tensor: tensor.cpu().numpy(), value)
