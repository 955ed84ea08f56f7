"""The views of one array of reals, scaled, in one compiled pass."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from symtorch.jit import jit
from symtorch.rl.accelerator.layers import ONE
from symtorch.rl.networks.scaling import Scaler
from symtorch.symmetry import FiniteSymmetry
from symtorch.symmetry.maps import SignedPermutation


def input_tables(scaler: Scaler, group: FiniteSymmetry) -> tuple[Any, ...] | None:
    """The arguments of `inputs_of`, which view the scaler's tensors; None where it cannot serve."""
    space, maps = scaler.space, group.obs.flat_maps
    moved = all(isinstance(each, SignedPermutation) for each in maps)
    if not (moved and isinstance(space, Box) and space.dtype in (np.float32, np.float64)):
        return None
    views = [np.stack([getattr(x, name) for x in maps]) for name in ("source", "sign", "offset")]
    if scaler.norm is None:
        return *views, np.ones(len(views[0][0])), np.zeros(len(views[0][0])), False
    own: Any = scaler.norm.moments["0"]
    return *views, own.scale.numpy().reshape(-1), own.shift.numpy().reshape(-1), scaler.squashes


@jit(error_model="numpy")
def inputs_of(
    obs: np.ndarray,
    source: np.ndarray,
    sign: np.ndarray,
    offset: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    squash: bool,
) -> np.ndarray:
    views, size = source.shape
    inputs = np.empty((len(obs) * views, size), np.float32)
    for row in range(len(obs)):
        for view in range(views):
            for i in range(size):
                seen = sign[view, i] * obs[row, source[view, i]] + offset[view, i]
                z = np.float32(seen * scale[i] + shift[i])
                if squash:
                    z = np.copysign(np.log(abs(z) + np.hypot(z, ONE)), z)
                inputs[row * views + view, i] = z
    return inputs
