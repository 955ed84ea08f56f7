"""Values of a space as a network's input."""

from typing import Any

import torch
from torch import Tensor

from symtorch.symmetry.packing import Packing


class Flatten(Packing):
    """Takes values `(*batch, *shape)` to vectors, laid out as by `gymnasium.spaces.flatten`."""

    def __call__(self, value: Any, dtype: torch.dtype) -> Tensor:
        return self.pack(value, dtype)
