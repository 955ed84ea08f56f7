"""Replay buffers whose samples are mapped by random elements of a symmetry."""

from collections import namedtuple
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from symtorch.augment import RandomAugment
from symtorch.integrations.sb3.layout import Layout, ScaledActions
from symtorch.symmetry import FiniteSymmetry, Symmetry, SymmetryError

Model = TypeVar("Model", bound=OffPolicyAlgorithm)
_Transition = namedtuple("_Transition", "obs action next_obs terminated reward")
_CPU = torch.device("cpu")
_DRAWS_AHEAD = 64


def augment_replay(model: Model, symmetry: Symmetry) -> Model:
    """Make a DQN, SAC or TD3 model map each replayed transition by a random element; returns it.

    The model keeps the kind of buffer that SB3 chose for it, and what that holds. The symmetry is
    saved with the model, and with the buffer.
    """
    buffer = getattr(model, "replay_buffer", None)
    if buffer is None:
        raise SymmetryError(f"{type(model).__name__} has no replay buffer: use EquivariantPolicy")
    kinds = [kind for kind in _Symmetric.__subclasses__() if type(buffer) in (kind, kind.plain)]
    if not kinds:
        raise SymmetryError(f"only SB3's own buffers can be augmented, not {type(buffer).__name__}")
    kinds[0].adopt(buffer, symmetry)
    buffer.__class__ = model.replay_buffer_class = kinds[0]
    model.replay_buffer_kwargs = {**model.replay_buffer_kwargs, "symmetry": symmetry}
    return model


class _Symmetric(ReplayBuffer):
    """Maps raw samples, and only then lets VecNormalize see them."""

    plain: type[ReplayBuffer]

    def __init__(self, *args: Any, symmetry: Symmetry, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.adopt(symmetry)

    def adopt(self, symmetry: Symmetry) -> None:
        if symmetry.relabel is not None and getattr(self, "n_steps", 1) > 1:
            raise SymmetryError(
                "a symmetry of the dynamics alone relabels single steps, so it needs n_steps=1"
            )
        actions = ScaledActions if isinstance(self.action_space, Box) else Layout
        self.obs_layout = Layout(symmetry.observation_space, self.observation_space)
        self.action_layout = actions(symmetry.action_space, self.action_space)
        self.augment = RandomAugment(symmetry)
        self._drawn: list[Tensor] = []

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
        tensor = torch.from_numpy(array)
        return tensor if self.device == _CPU else tensor.to(self.device)

    def _mapped(self, batch: Any) -> Any:
        obs, action, next_obs, done, reward, discount = batch
        seen, taken, symmetry = self.obs_layout, self.action_layout, self.augment.symmetry
        obs, action, next_obs = seen.read(obs), taken.read(action), seen.read(next_obs)
        if type(symmetry) is FiniteSymmetry and symmetry.relabel is None:
            # Straight to the tables: finding the fields would add 2% to a small DQN's update.
            element = self._draw(reward.shape[0])
            obs, next_obs = symmetry.obs.together(element, (obs, next_obs))
            (action,) = symmetry.action.together(element, (action,))
        else:
            fields = _Transition(obs, action, next_obs, done, reward)
            obs, action, next_obs, done, reward = self.augment(fields)
        obs, action, next_obs = seen.write(obs), taken.write(action), seen.write(next_obs)
        return type(batch)(obs, action, next_obs, done, reward, discount)

    def _draw(self, rows: int) -> Tensor:
        if not self._drawn or self._drawn[-1].shape[0] != rows:
            block = self.augment.symmetry.draw((_DRAWS_AHEAD, rows), self.augment.generator)
            self._drawn = list(block.unbind())[::-1]
        return self._drawn.pop()

    def _normalised(self, obs: Any, env: VecNormalize) -> Any:
        arrays = env.normalize_obs(_to_numpy(obs))
        if isinstance(arrays, dict):
            return {key: self.to_torch(array) for key, array in arrays.items()}
        return self.to_torch(arrays)


class SymmetricReplayBuffer(_Symmetric):
    plain = ReplayBuffer


class SymmetricDictReplayBuffer(_Symmetric, DictReplayBuffer):
    plain = DictReplayBuffer


class SymmetricNStepReplayBuffer(_Symmetric, NStepReplayBuffer):
    plain = NStepReplayBuffer


class SymmetricHerReplayBuffer(_Symmetric, HerReplayBuffer):
    plain = HerReplayBuffer


def _to_numpy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _to_numpy(part) for key, part in value.items()}
    return value.cpu().numpy()
