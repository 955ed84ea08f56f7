"""The parts of a composed group that reorder, shift or scale entries."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.composed.affine import Affine, affine, taking
from symtorch.symmetry.composed.copying import Copying
from symtorch.symmetry.table import Entries, Table


@dataclass(eq=False)
class Factor(ABC):
    """A subgroup that acts on vectors `(*batch, size)` by parameters `(*batch, width)`.

    Attributes:
        name: Its place in the declaration, such as `translation[1]`.
    """

    name: str
    size: int

    @property
    def order(self) -> int | None:
        """Its number of elements, or None if that is infinite."""
        return None

    @property
    @abstractmethod
    def moved(self) -> np.ndarray:
        """The entries that it moves."""

    @abstractmethod
    def identity(self) -> Tensor:
        """The parameters `(width,)` that move nothing."""

    @abstractmethod
    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor: ...

    @abstractmethod
    def apply(self, parameters: Tensor, x: Tensor) -> Tensor: ...

    @abstractmethod
    def invert(self, parameters: Tensor) -> Tensor: ...

    @abstractmethod
    def generators(self) -> list[Affine]:
        """Maps that generate it; for a continuous group, derivatives at the identity."""

    @abstractmethod
    def carried(self, copying: Copying) -> Self:
        """The same subgroup on another layout of the entries."""

    def restricted(self, entries: np.ndarray) -> Self:
        """The same subgroup on vectors that hold only these entries."""
        return self.carried(Copying.only(entries))


@dataclass(eq=False)
class Rows(Factor):
    """Every reordering of some rows: new row `i` is old row `parameters[i]`.

    Attributes:
        table: `(rows, columns)`, the entries of each row.
    """

    table: np.ndarray

    def __post_init__(self) -> None:
        whole = np.array_equal(self.table.ravel(), np.arange(self.size))
        self._entries = None if whole else Entries(self.table.ravel())

    @property
    def order(self) -> int:
        return math.factorial(len(self.table))

    @property
    def moved(self) -> np.ndarray:
        return self.table.ravel()

    def identity(self) -> Tensor:
        return torch.arange(len(self.table))

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        keys = torch.rand(*shape, len(self.table), generator=generator, device=generator.device)
        return keys.argsort(-1)

    def read(self, x: Tensor) -> Tensor:
        """The rows of vectors: `(*batch, rows, columns)`."""
        x = x if self._entries is None else self._entries.take(x)
        return x.unflatten(-1, self.table.shape)

    def apply(self, parameters: Tensor, x: Tensor) -> Tensor:
        rows = self.read(x)
        moved = rows.gather(-2, parameters.long().unsqueeze(-1).expand(rows.shape)).flatten(-2)
        return moved if self._entries is None else self._entries.put(x, moved)

    def invert(self, parameters: Tensor) -> Tensor:
        sources = parameters.long()
        places = torch.arange(len(self.table), device=sources.device).expand(sources.shape)
        return sources.scatter(-1, sources, places)

    def generators(self) -> list[Affine]:
        rows = np.arange(len(self.table))
        return [self.matrix(order) for order in (np.r_[1, 0, rows[2:]], np.roll(rows, 1))]

    def matrix(self, order: np.ndarray) -> Affine:
        source = np.arange(self.size)
        source[self.table] = self.table[order]
        return taking(source)

    def carried(self, copying: Copying) -> Self:
        return replace(self, size=copying.size, table=copying.tuples(self.table.T).T)


@dataclass(eq=False)
class _Amount(Factor):
    """One number that changes some entries alike. It is drawn within ±`limit`, by default ±1."""

    entries: np.ndarray
    limit: float | None

    def __post_init__(self) -> None:
        self.direction = np.bincount(self.entries, minlength=self.size).astype(float)
        self._direction = Table(self.direction)

    @property
    def moved(self) -> np.ndarray:
        return self.entries

    def identity(self) -> Tensor:
        return torch.zeros(1)

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return uniform(shape, 1 if self.limit is None else self.limit, generator)

    def invert(self, parameters: Tensor) -> Tensor:
        return -parameters

    def carried(self, copying: Copying) -> Self:
        return replace(self, size=copying.size, entries=copying.entries(self.entries))


class Shift(_Amount):
    """Adding any one number to some entries."""

    def apply(self, parameters: Tensor, x: Tensor) -> Tensor:
        return torch.addcmul(x, parameters, self._direction.on(x.device, x.dtype))

    def generators(self) -> list[Affine]:
        return [affine(self.size, self.entries, np.array(self.size), 1)]

    def matrix(self, parameters: Tensor) -> Affine:
        return taking(np.arange(self.size)) + parameters.item() * self.generators()[0]


@dataclass(eq=False)
class Scaling(_Amount):
    """Multiplying some entries by `c`, and rewards by `c ** eta_power`; the parameter is log c."""

    eta_power: float

    def apply(self, parameters: Tensor, x: Tensor) -> Tensor:
        return x * (parameters * self._direction.on(x.device, x.dtype)).exp()

    def generators(self) -> list[Affine]:
        return [affine(self.size, self.entries, self.entries, 1)]


def uniform(shape: tuple[int, ...], limit: float, generator: torch.Generator) -> Tensor:
    """Parameters `(*shape, 1)` within ±`limit`."""
    share = torch.rand(*shape, 1, generator=generator, device=generator.device)
    return share.mul_(2 * limit).sub_(limit)
