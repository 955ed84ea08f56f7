"""Keeping a seed's results apart from the rest of the process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController


class OwnRandomness:
    """Stands in for torch's global generators, which initial weights and dropout draw on."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.state, self.device = torch.Generator().manual_seed(seed).get_state(), device

    @contextmanager
    def in_use(self) -> Iterator[None]:
        device, accelerated = self.device, self.device.type not in ("cpu", "meta")
        forked = (
            {"devices": [device], "device_type": device.type} if accelerated else {"devices": []}
        )
        with torch.random.fork_rng(**forked):
            torch.set_rng_state(self.state)
            if accelerated:
                seeded = torch.Generator(device).manual_seed(int(torch.randint(2**62, ())))
                torch.get_device_module(device).set_rng_state(seeded.get_state(), device)
            try:
                yield
            finally:
                self.state = torch.get_rng_state()


def one_thread() -> AbstractContextManager[Any]:
    """Small products are quickest on one thread, and then always round alike."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  (numba's BLAS must be loaded to be found)

    return ThreadpoolController()
