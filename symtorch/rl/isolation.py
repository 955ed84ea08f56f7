"""Keeping a seed's results apart from the rest of the process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor


class OwnRandomness:
    """Stands in for torch's global generators, which initial weights and dropout draw on."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self.accelerated = device, device.type not in ("cpu", "meta")
        self.state = torch.Generator().manual_seed(seed).get_state()
        # By the kind of device, since a run may go on with another.
        self.device_states: dict[str, Tensor] = {}
        if self.accelerated:
            self.device_states[device.type] = torch.Generator(device).manual_seed(seed).get_state()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        kind, devices = self.device.type, [self.device] * self.accelerated
        with torch.random.fork_rng(devices, device_type=kind if devices else "cuda"):
            torch.set_rng_state(self.state)
            for device in devices:
                torch.get_device_module(kind).set_rng_state(self.device_states[kind], device)
            try:
                yield
            finally:
                self.state = torch.get_rng_state()
                for device in devices:
                    self.device_states[kind] = torch.get_device_module(kind).get_rng_state(device)


def one_thread() -> AbstractContextManager[Any]:
    """Small products are quickest on one thread, and then always round alike."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  (numba's BLAS must be loaded to be found)

    return ThreadpoolController()
