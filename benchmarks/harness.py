"""What the commands share: places, seeds and choosing by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from symtorch.text import suggest

T = TypeVar("T")

ROOT = Path(__file__).parents[1]
RESULTS = Path("runs", "benchmarks")
# No setting was chosen on a seed from here up.
FIRST_SEED = 4000


def chosen(named: Mapping[str, T], names: Sequence[str]) -> dict[str, T]:
    """The entries that have these names; with no name, all of them."""
    for name in names:
        if name not in named:
            raise ValueError(f"unknown name {name!r}; {suggest(name, named)}")
    return {name: named[name] for name in names or named}
