"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# These functions allocate nothing, and counting references would take most of their time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "forceinline": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function of numbers, arrays and tuples of them, to run outside the GIL."""
    return njit(function, cache=True, nogil=True, **_OPTIONS)
