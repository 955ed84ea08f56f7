"""VecNormalize with statistics that keep an equivariant policy equivariant."""

from typing import Any

import numpy as np
from gymnasium.spaces import Dict, flatdim
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize

from symtorch.integrations.sb3.stored import restored, stored
from symtorch.nn.features import centre
from symtorch.nn.normalise import centred
from symtorch.symmetry import Symmetry, SymmetryError
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.maps import Matrix, SignedPermutation
from symtorch.symmetry.spaces import leaves


class SymmetricVecNormalize(VecNormalize):
    """A `VecNormalize` that counts every image of each observation; `kwargs` are its own.

    Attributes:
        symmetry: That of the normalised observations, to give to `EquivariantPolicy`.
    """

    obs_rms: Any

    def __init__(self, venv: VecEnv, symmetry: Symmetry, **kwargs: Any) -> None:
        group = require_tied_weights(symmetry, "SymmetricVecNormalize")
        group.require_fit(venv)
        super().__init__(venv, **kwargs)
        space, positions = group.observation_space, []
        if self.norm_obs and isinstance(space, Dict):
            at = {key: list(space).index(key) for key in self.norm_obs_keys or ()}
            self.obs_rms = {key: _OrbitMoments(group, index) for key, index in at.items()}
            positions = list(at.values())
        elif self.norm_obs:
            self.obs_rms, positions = _OrbitMoments(group, 0), [0]
        self.symmetry = centred(group, positions)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"symmetry": stored(self.symmetry)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"symmetry": restored(state["symmetry"])})


class _OrbitMoments(RunningMeanStd):
    """The statistics of the leaf at `index`.

    Attributes:
        maps: Each map of the finite group.
        links: A label for each entry, shared by those that must have one variance.
        rows: For each permutation, a label that the entries which it exchanges share.
    """

    def __init__(self, group: Any, index: int) -> None:
        parts = list(leaves(group.observation_space).values())
        super().__init__(shape=parts[index].shape)
        self.maps = [each[index] for each in group.finite_part.obs.maps]
        self.mean = centre(self.maps).reshape(self.mean.shape)
        own = sum(map(flatdim, parts[:index])) + np.arange(self.mean.size)
        self.links = as_composed(group).links[own]
        self.rows = [each.links[own] for each in group.parts().values() if each.permutes_rows]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"maps": [vars(each) for each in self.maps]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state if "links" in state else _from_first_release(state)
        maps = [(Matrix if "matrix" in x else SignedPermutation)(**x) for x in state["maps"]]
        vars(self).update(state, maps=maps)

    def update(self, arr: np.ndarray) -> None:
        flat, shape = arr.reshape(len(arr), -1), self.mean.shape
        super().update(np.array([each(flat) for each in self.maps]).reshape(-1, *shape))
        mean, variance = self.mean.ravel(), self.var.ravel()
        for rows in self.rows:
            shared = _pooled(mean, rows)
            mean, variance = shared, _pooled(variance + (mean - shared) ** 2, rows)
        self.mean, self.var = mean.reshape(shape), _pooled(variance, self.links).reshape(shape)


def _pooled(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.bincount(labels, values)[labels] / np.bincount(labels)[labels]


def _from_first_release(state: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 saved the maps themselves, and a matrix that averaged any mixed variances."""
    pool = state.pop("pool")
    links = np.arange(state["mean"].size) if pool is None else np.asarray(pool).argmax(1)
    return state | {"maps": [vars(each) for each in state["maps"]], "links": links, "rows": []}


def require_tied_weights(symmetry: Symmetry, user: str) -> Any:
    symmetry.require_symmetric_rewards(user)
    if not symmetry.can_tie_weights:
        raise SymmetryError(
            f"{user} needs a group of `generators` or permutations. For rotations and shifts, wrap "
            "the task in QuotientEnv; augment_replay takes any symmetry"
        )
    return symmetry


def require_symmetric_statistics(env: Any, symmetry: Any) -> None:
    """Refuse a stack of wrappers in which normalising would break a policy's `symmetry`."""
    while isinstance(env, VecEnvWrapper):
        if isinstance(env, VecNormalize) and env.norm_obs:
            if not isinstance(env, SymmetricVecNormalize):
                raise SymmetryError(
                    "the running mean of a plain VecNormalize is not symmetric, so the policy "
                    "would not be equivariant: use SymmetricVecNormalize(venv, symmetry)"
                )
            if _centres(env.symmetry) != _centres(symmetry):
                raise SymmetryError(
                    "normalising moves the point that this symmetry reflects about: give the "
                    "policy the `symmetry` of the SymmetricVecNormalize"
                )
        env = env.venv


def _centres(symmetry: Any) -> set[float]:
    return set(centre(symmetry.finite_part.obs.flat_maps).round(6)) - {0}
