"""How replay keeps one leaf of each step's observation and next observation."""

import math
from itertools import pairwise
from typing import Any

import lz4.block
import numpy as np
import torch

LARGE_IMAGE_BYTES = 4096
MOST_FRAMES = 16


def stored_dtype(leaf: Any) -> np.dtype[Any]:
    """Images stay uint8, and float64 keeps the digits that an offset would cost it."""
    if leaf.dtype == np.float16:
        return np.dtype(np.float32)
    return np.dtype(np.int64) if leaf.dtype in (np.uint16, np.uint32, np.uint64) else leaf.dtype


def store_for(leaf: Any, capacity: int) -> Arrays | Frames:
    size = math.prod(leaf.shape) * leaf.dtype.itemsize
    large_image = len(leaf.shape) >= 2 and leaf.dtype.itemsize == 1 and size >= LARGE_IMAGE_BYTES
    return (Frames if large_image else Arrays)(leaf, capacity)


class Arrays:
    """Both observations of each step, as they are."""

    def __init__(self, leaf: Any, capacity: int) -> None:
        self._sides = [np.zeros((capacity, *leaf.shape), stored_dtype(leaf)) for _ in range(2)]
        self.bytes_per_step = 2 * math.prod(leaf.shape) * stored_dtype(leaf).itemsize

    def put(self, row: int, env: int, obs: Any, next_obs: Any) -> None:
        self._sides[0][row], self._sides[1][row] = obs, next_obs

    def take(self, rows: np.ndarray, side: int) -> np.ndarray:
        """The observations (side 0) or next observations (side 1) of some rows."""
        return self._sides[side].take(rows, 0)

    def state(self, filled: int) -> dict[str, torch.Tensor]:
        obs, next_obs = (torch.from_numpy(each[:filled]) for each in self._sides)
        return {"obs": obs, "next_obs": next_obs}

    def load(self, state: dict[str, torch.Tensor]) -> None:
        for side, name in zip(self._sides, ("obs", "next_obs"), strict=True):
            side[: len(state[name])] = state[name].numpy()


class Frames:
    """Large images as compressed frames, each kept once however many stacks show it.

    A frame is a slice along the short axis at either end, where stacks and colours lie. Rows
    refer to their frames, so one is freed when the last row that shows it is overwritten.
    """

    def __init__(self, leaf: Any, capacity: int) -> None:
        first, last = leaf.shape[0], leaf.shape[-1]
        stacked = len(leaf.shape) >= 3 and min(first, last) <= MOST_FRAMES
        self._last = stacked and first > MOST_FRAMES
        self._shape = (last, *leaf.shape[:-1]) if self._last else leaf.shape
        self._count, self._dtype = self._shape[0] if stacked else 1, leaf.dtype
        self._frames = np.empty((capacity, 2, self._count), object)
        self._latest: dict[int, dict[bytes, bytes]] = {}
        # One new frame a step, if it cannot be compressed.
        self.bytes_per_step = math.prod(leaf.shape) // self._count + 16 * self._count

    def put(self, row: int, env: int, obs: Any, next_obs: Any) -> None:
        known, shown = self._latest.get(env, {}), {}
        for side, image in enumerate((obs, next_obs)):
            image = np.asarray(image, self._dtype)
            frames = (np.moveaxis(image, -1, 0) if self._last else image).reshape(self._count, -1)
            for position, frame in enumerate(frames):
                if (raw := frame.tobytes()) not in shown:
                    shown[raw] = known.get(raw) or lz4.block.compress(raw)
                self._frames[row, side, position] = shown[raw]
        self._latest[env] = shown

    def take(self, rows: np.ndarray, side: int) -> np.ndarray:
        raw = bytearray().join(map(lz4.block.decompress, self._frames[rows, side].flat))
        images = np.frombuffer(raw, self._dtype).reshape(*rows.shape, *self._shape)
        return np.ascontiguousarray(np.moveaxis(images, rows.ndim, -1)) if self._last else images

    def state(self, filled: int) -> dict[str, Any]:
        used, numbers = self._frames[:filled], dict[bytes, int]()
        shown = np.fromiter((numbers.setdefault(x, len(numbers)) for x in used.flat), np.int32)
        return {
            "frames": torch.from_numpy(np.frombuffer(bytearray().join(numbers), np.uint8)),
            "ends": torch.from_numpy(np.cumsum([0, *map(len, numbers)])),
            "shown": torch.from_numpy(shown.reshape(used.shape)),
        }

    def load(self, state: dict[str, torch.Tensor]) -> None:
        packed, spans = state["frames"].numpy(), pairwise(state["ends"].tolist())
        frames = np.fromiter((packed[start:stop].tobytes() for start, stop in spans), object)
        self._frames[: len(state["shown"])] = frames[state["shown"].numpy()]
