"""A guard for wide observations, where no two states are close and comparing them tells little.

The entries of a step are tied to one another: a contact's force to its torque, a joint's rate to
its motor. One that a map misplaces or negates loses its ties. Lopsided data can loosen them too, so
this is a doubt and never a proof.
"""

import numpy as np
import torch
from torch import Tensor

from symtorch.diagnose.data.sample import Sample

MIN_COLUMNS = 12
MAX_COLUMNS = 1024
MAX_ROWS = 32_768
CLIP = 6
LOOSENED = 0.15
SURE = 4


class Ties:
    """Predicts each entry of a step's outcome from the others, in episodes that it has not seen."""

    def __init__(self, real: Sample) -> None:
        self._first = max(0, len(real) - MAX_ROWS)
        self._halves = [torch.from_numpy(real.segment[self._first :] % 2 == h) for h in (0, 1)]
        self._effects = real.effect.shape[1]
        views = self._views(real)
        self._scales = [(view.mean(0), view.std(0) + 1e-9) for view in views]
        self._weights = [
            [_leave_one_out(view[half])[:, : self._effects] for half in reversed(self._halves)]
            for view in self._standard(real)
        ]
        self._strength, self._error = self._measure(real)

    @staticmethod
    def of(real: Sample) -> Ties | None:
        return Ties(real) if MIN_COLUMNS <= real.cause.shape[1] <= MAX_COLUMNS else None

    def loosened(self, mapped: Sample) -> np.ndarray:
        """`(effects,)`: by how much more than chance each one's ties are weaker in the image."""
        strength, error = self._measure(mapped)
        chance = SURE * (error.square() + self._error.square()).sqrt()
        return (self._strength - strength - chance - LOOSENED).max(0).values.numpy()

    def _views(self, sample: Sample) -> list[Tensor]:
        """Values and changes apart: with both, an entry would be predicted from itself."""
        actions = sample.cause[self._first :, sample.width :]
        views = (each[self._first :] for each in (sample.effect, sample.change))
        return [torch.from_numpy(np.hstack([view, actions])) for view in views]

    def _standard(self, sample: Sample) -> list[Tensor]:
        pairs = zip(self._views(sample), self._scales, strict=True)
        return [((view - mean) / spread).clamp(-CLIP, CLIP) for view, (mean, spread) in pairs]

    def _measure(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """`(views, effects)`: each entry's correlation with its prediction, and its error."""
        found = []
        for view, weights in zip(self._standard(sample), self._weights, strict=True):
            pairs = zip(self._halves, weights, strict=True)
            guess = torch.cat([view[half] @ weight for half, weight in pairs])
            actual = torch.cat([view[half, : self._effects] for half in self._halves])
            guess, actual = (each / (each.norm(dim=0) + 1e-6) for each in (guess, actual))
            strength = (guess * actual).sum(0)
            influence = guess * actual - strength / 2 * (guess.square() + actual.square())
            found.append(torch.stack([strength, influence.norm(dim=0)]))
        strength, error = torch.stack(found, 1)
        return strength, error


def _leave_one_out(rows: Tensor) -> Tensor:
    """Ridge weights `(columns, columns)` that predict each column from the others."""
    gram = (rows.T @ rows).double() / max(1, len(rows))
    precision = torch.linalg.inv(gram + 0.02 * torch.eye(len(gram)))
    return (torch.eye(len(gram)) - precision / precision.diagonal()).float()
