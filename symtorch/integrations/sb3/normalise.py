"""VecNormalize with statistics that keep an equivariant policy equivariant."""

from typing import Any

import numpy as np
from gymnasium.spaces import Dict
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from symtorch.nn.features import centre, require_generators
from symtorch.nn.normalise import centred, mixed_entries
from symtorch.symmetry import Symmetry
from symtorch.symmetry.maps import LeafMap


class SymmetricVecNormalize(VecNormalize):
    """A `VecNormalize` that counts every image of each observation; `kwargs` are its own.

    Attributes:
        symmetry: That of the normalised observations, to give to `EquivariantPolicy`.
    """

    obs_rms: Any

    def __init__(self, venv: VecEnv, symmetry: Symmetry, **kwargs: Any) -> None:
        group = require_generators(symmetry, "SymmetricVecNormalize")
        group.require_fit(venv)
        space, columns = group.observation_space, list(zip(*group.obs.maps, strict=True))
        super().__init__(venv, **kwargs)
        positions = []
        if self.norm_obs and isinstance(space, Dict):
            at = {key: list(space).index(key) for key in self.norm_obs_keys or ()}
            self.obs_rms = {key: _OrbitMoments(columns[i], space[key]) for key, i in at.items()}
            positions = list(at.values())
        elif self.norm_obs:
            self.obs_rms, positions = _OrbitMoments(columns[0], space), [0]
        self.symmetry = centred(group, positions)


class _OrbitMoments(RunningMeanStd):
    def __init__(self, maps: tuple[LeafMap, ...], leaf: Any) -> None:
        super().__init__(shape=leaf.shape)
        self.maps, self.pool = maps, mixed_entries(maps)
        self.mean = centre(maps).reshape(leaf.shape)

    def update(self, arr: np.ndarray) -> None:
        flat = arr.reshape(len(arr), -1)
        super().update(np.array([each(flat) for each in self.maps]).reshape(-1, *self.mean.shape))
        if self.pool is not None:
            self.var = (self.pool.numpy() @ self.var.ravel()).reshape(self.var.shape)
