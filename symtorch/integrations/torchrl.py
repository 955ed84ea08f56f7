"""TorchRL: a replay-buffer transform that maps each sampled row by a random element."""

from typing import Any

import torch
from gymnasium import Space
from gymnasium.spaces import Dict, flatdim
from tensordict import TensorDictBase
from torch import Tensor
from torchrl.envs.transforms import Transform

from symtorch.augment import RandomAugment
from symtorch.fields import FieldNames
from symtorch.symmetry import Symmetry, SymmetryError
from symtorch.symmetry.packing import Packing
from symtorch.symmetry.spaces import is_categorical

# While it is mapped, a Dict observation that TorchRL has spread over several keys lies here.
_GATHERED = "_obs"


class SymmetryTransform(Transform):
    """`RandomAugment` for a replay buffer's samples; what the buffer stores stays as it is.

    It reads TorchRL's layout: one-hot or categorical discrete values, a Dict observation's parts
    as keys of their own, and a `SliceSampler`'s slices end to end, each of which gets one element.
    The arguments are those of `RandomAugment`.

    - Neighbouring rows are one slice if their `("collector", "traj_ids")` agree or, without those,
      if one row's next observation is the other's observation.
    - `pixels` alone is the observation; beside an `observation`, it needs a role in `fields`.
    - The symmetry must fit the observations as they reach it: put it before transforms that
      normalise.
    - There is no orbit version, as a buffer's sample must keep its size. Call `OrbitAugment` on the
      sample.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        fields: FieldNames | None = None,
        *,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(in_keys=[], out_keys=[], in_keys_inv=[], out_keys_inv=[])
        self.augment = RandomAugment(symmetry, fields, generator=generator)
        spaces = {"obs": symmetry.observation_space, "action": symmetry.action_space}
        self._categorical = {
            role: {at: Packing(leaf) for at, leaf in _paths(space).items() if is_categorical(leaf)}
            for role, space in spaces.items()
        }

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        if not tensordict.ndim:
            return self.forward(tensordict.unsqueeze(0)).squeeze(0)
        batch, symmetry = tensordict.copy(), self.augment.symmetry
        renamed = _spread_parts(batch, symmetry.observation_space)
        for theirs, ours in renamed.items():
            batch.rename_key_(theirs, ours)
        one_hot = self._one_hot_fields(batch)
        dtypes = {key: batch.get(key).dtype for key in one_hot}
        for key, packing in one_hot.items():
            batch.set(key, _decoded(batch.get(key), packing))
        batch = self.augment(batch, self._draw(batch))
        for key, packing in one_hot.items():
            batch.set(key, packing.pack(batch.get(key), dtypes[key]))
        for theirs, ours in renamed.items():
            batch.rename_key_(ours, theirs)
        return batch.exclude(_GATHERED, ("next", _GATHERED)) if renamed else batch

    def _call(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        raise SymmetryError("SymmetryTransform is for a replay buffer; MirrorEnv maps a task")

    def _one_hot_fields(self, batch: TensorDictBase) -> dict[tuple[str, ...], Packing]:
        keys = self.augment.fields.by_name(batch)
        categorical = {
            (*(key if isinstance(key, tuple) else (key,)), *at): packing
            for role, packings in self._categorical.items()
            for key in keys[role] + keys[f"next_{role}"]
            for at, packing in packings.items()
        }
        return {
            path: packing
            for path, packing in categorical.items()
            if path in batch
            and (slots := flatdim(packing.space)) > 1
            and batch.get(path).shape[batch.ndim :] == (slots,)
        }

    def _draw(self, batch: TensorDictBase) -> Tensor:
        """An element for each row; the rows of one stretch of a trajectory share theirs."""
        elements = self.augment.symmetry.draw((len(batch),), self.augment.generator)
        if batch.ndim > 1 or len(batch) < 2:
            return elements
        starts = torch.nn.functional.pad(~self._continues(batch), (1, 0))
        return elements[starts.cumsum(0).to(elements.device)]

    def _continues(self, batch: TensorDictBase) -> Tensor:
        """`(rows - 1,)`: whether the next row may be the next step of the same trajectory."""
        keys = self.augment.fields.by_name(batch)
        if ("collector", "traj_ids") in batch:
            before = after = batch.get(("collector", "traj_ids"))
        elif keys["next_obs"]:
            before, after = batch.get(keys["next_obs"][0]), batch.get(keys["obs"][0])
        else:
            return torch.zeros(len(batch) - 1, dtype=torch.bool)
        same = before[:-1] == after[1:]
        parts = [same] if isinstance(same, Tensor) else same.values(True, True)
        return torch.stack([part.reshape(len(same), -1).all(1) for part in parts]).all(0)


def _spread_parts(batch: TensorDictBase, space: Space[Any]) -> dict[Any, Any]:
    """Where to move each key that holds a part of a Dict observation."""
    if not isinstance(space, Dict) or not all(name in batch for name in space):
        return {}
    moves = {(*at, name): (*at, _GATHERED, name) for at in ((), ("next",)) for name in space}
    return {theirs: ours for theirs, ours in moves.items() if theirs in batch}


def _paths(space: Space[Any], at: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if not isinstance(space, Dict):
        return {at: space}
    return {p: leaf for key, part in space.items() for p, leaf in _paths(part, (*at, key)).items()}


def _decoded(one_hot: Tensor, packing: Packing) -> Tensor:
    shape = (*one_hot.shape[:-1], *(packing.space.shape or ()))
    return packing.unpack(one_hot, like=one_hot.new_empty(shape, dtype=torch.int64))
