"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any

from symtorch.jit import jit

# These functions allocate nothing, and counting references would take most of their time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "forceinline": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function of numbers, arrays and tuples of them, to run outside the GIL."""
    return jit(function, nogil=True, **_OPTIONS)
