"""What every way of checking produces: mapped transitions beside what the environment did."""

from dataclasses import dataclass

import numpy as np

from symtorch.diagnose.sample import Sample


@dataclass(frozen=True)
class Comparison:
    """One element's evidence.

    Attributes:
        mapped: The image of the real sample.
        rows: `(pairs,)`: which rows of it were compared.
        gap: `(pairs, effects)`: each one's effect, less a real effect of the same cause.
        noise: The same between two real effects, which chance alone sets apart; None if exact.
        witnesses: The real rows `(pairs,)` behind `gap` and `noise`; none if exact.
        reach: The share of the real sample that could be compared.
        identical: Whether the causes compared were equal, and not just close.
    """

    mapped: Sample
    rows: np.ndarray
    gap: np.ndarray
    noise: np.ndarray | None
    witnesses: tuple[np.ndarray, ...]
    reach: float
    identical: bool
