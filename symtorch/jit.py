"""Compiling with numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, cached on disk where some folder can be written. Use it bare or with options.

    With `cache=True` alone, a read-only install and home would make the import itself fail.
    """
    if function is None:
        return partial(jit, **options)
    with suppress(RuntimeError):
        return njit(function, cache=True, **options)
    return njit(function, **options)
