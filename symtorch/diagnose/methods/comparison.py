"""What every way of checking produces: mapped transitions beside what the environment did."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from symtorch.diagnose.data.sample import Sample


@dataclass(frozen=True)
class Comparison:
    """One element's evidence.

    Attributes:
        mapped: The image of the real sample.
        rows: `(pairs,)`: which rows of it were compared.
        gap: `(pairs, effects)`: each one's effect, less a real effect of the same cause.
        sought: The real rows for which a pair was looked for.
        noise: As `gap`, between two real effects, which chance alone sets apart; None if exact.
        witnesses: The real rows `(pairs,)` behind `gap` and `noise`, where they are not `rows`.
        identical: Whether the causes compared were equal, and not just close.
        reached: Those that had a pair, where not all such pairs were kept.
    """

    mapped: Sample
    rows: np.ndarray
    gap: np.ndarray
    sought: np.ndarray
    noise: np.ndarray | None = None
    witnesses: tuple[np.ndarray, ...] = ()
    identical: bool = True
    reached: np.ndarray | None = None

    @property
    def anchors(self) -> np.ndarray:
        """For each pair, the real row that `gap` and `noise` are both measured from."""
        return self.witnesses[0] if self.witnesses else self.rows

    @property
    def reach(self) -> float:
        """The share of the rows sought that could be compared."""
        found = np.zeros(len(self.mapped), bool)
        found[self.anchors if self.reached is None else self.reached] = True
        return float(found[self.sought].mean()) if len(self.sought) else 0.0

    def among(self, chosen: np.ndarray) -> Comparison:
        """The part whose anchors are `chosen`, a mask over the real rows."""
        pairs = chosen[self.anchors]
        return replace(
            self,
            rows=self.rows[pairs],
            gap=self.gap[pairs],
            sought=self.sought[chosen[self.sought]],
            noise=None if self.noise is None else self.noise[pairs],
            witnesses=tuple(each[pairs] for each in self.witnesses),
        )

    def segments(self, real: Sample) -> np.ndarray:
        """`(roles, pairs)`: the segment of each row that a pair draws on."""
        return real.segment[np.stack([self.rows, *self.witnesses])]


class Comparer(Protocol):
    """A way to set the images of the transitions in `real` beside what the environment does.

    Attributes:
        method: What a report calls it.
    """

    real: Sample
    method: str
    exact: bool

    def compare(self, mapped: Sample) -> Comparison: ...
