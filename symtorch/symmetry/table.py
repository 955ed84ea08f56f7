"""Constants that follow a value to its device and dtype."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn.functional import embedding


class Table:
    """A constant, kept on each device and in each dtype that asks for it."""

    def __init__(self, values: np.ndarray) -> None:
        # Through int64, -1 wraps around in uint8, where arithmetic is modular and stays exact.
        whole = np.array_equal(values, np.round(values)) and (np.abs(values) < 2**53).all()
        with torch.inference_mode(False):
            self.values = torch.tensor(values.astype(np.int64) if whole else values)
        self._copies: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values, "_copies": {}}

    def on(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        if is_compiling():
            return self.values.to(device, dtype)
        if (copy := self._copies.get((device, dtype))) is None:
            with torch.inference_mode(False):
                copy = self.values.to(device, dtype)
            if type(copy) is Tensor:  # And not a tracer's stand-in for one.
                self._copies[device, dtype] = copy
        return copy

    def pick(self, element: Tensor, dtype: torch.dtype) -> Tensor:
        """Rows `(*element.shape, width)` of a table `(order, width)`."""
        return embedding(element, self.on(element.device, dtype))


class Entries(Table):
    """Positions along the last axis, where `gather` is several times as quick as `index_select`."""

    def take(self, x: Tensor) -> Tensor:
        return x.gather(-1, self.on(x.device, torch.int64).expand(*x.shape[:-1], -1))

    def put(self, x: Tensor, values: Tensor) -> Tensor:
        """A copy of `x` with `values` at these positions."""
        return x.scatter(-1, self.on(x.device, torch.int64).expand(values.shape), values)
