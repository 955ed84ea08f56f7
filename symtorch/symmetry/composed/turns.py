"""The parts of a composed group that turn vectors, angles and quaternions."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.composed import euler, quaternions
from symtorch.symmetry.composed.affine import Affine, affine
from symtorch.symmetry.composed.copying import Copying
from symtorch.symmetry.composed.factors import Factor, uniform
from symtorch.symmetry.table import Entries, Table

_QUARTER_TURN = np.array([[0, -1], [1, 0]])
_SAME, _ACROSS = Table(np.eye(2)), Table(_QUARTER_TURN)


@dataclass(eq=False)
class Turn(Factor):
    """All rotations, by one amount, of vectors `(count, 2 or 3)` and quaternions `(count, 4)`."""

    vectors: np.ndarray
    quaternions: np.ndarray

    def __post_init__(self) -> None:
        self._vectors, self._quaternions = Tuples(self.vectors), Tuples(self.quaternions)

    @property
    def moved(self) -> np.ndarray:
        return np.concatenate([self.vectors.ravel(), self.quaternions.ravel()])

    @abstractmethod
    def vector_matrix(self, parameters: Tensor) -> Tensor: ...

    @abstractmethod
    def quaternion(self, parameters: Tensor) -> Tensor: ...

    def apply(self, parameters: Tensor, x: Tensor) -> Tensor:
        if len(self.vectors):
            x = self._vectors.multiply(self.vector_matrix(parameters), x)
        if len(self.quaternions):
            product = quaternions.product_matrix(self.quaternion(parameters))
            x = self._quaternions.multiply(product, x)
        return x

    def matrix(self, parameters: Tensor) -> Affine:
        mixed = np.append(self._linear_vectors, self.quaternions)
        still = np.setdiff1d(np.arange(self.size + 1), mixed)
        product = quaternions.product_matrix(self.quaternion(parameters))
        turned = self._blocks(self.vector_matrix(parameters).numpy(), product.numpy())
        return turned + affine(self.size, still, still, 1)

    def carried(self, copying: Copying) -> Self:
        vectors, turned = copying.tuples(self.vectors), copying.tuples(self.quaternions)
        return replace(self, size=copying.size, vectors=vectors, quaternions=turned)

    @property
    def _linear_vectors(self) -> np.ndarray:
        """What turns as a vector in `matrix` and `generators`."""
        return self.vectors

    def _blocks(self, on_vectors: np.ndarray, on_quaternions: np.ndarray) -> Affine:
        pairs = (self._linear_vectors, on_vectors), (self.quaternions, on_quaternions)
        first, second = (affine(self.size, at[..., None], at[:, None], by) for at, by in pairs)
        return first + second


@dataclass(eq=False)
class PlaneTurn(Turn):
    """Anticlockwise turns of the plane, or about z. The parameter is the angle.

    Attributes:
        angles: The entries that it is added to.
        wraps: For each of those, the low end of the range that it wraps into, or else NaN.
        eulers: `(count, 3)`, the entries of Euler angles. They do not turn linearly, so `matrix`
            and `generators` give what holds near an upright attitude.
        bodies: For each of those, its place in `euler.BODIES`, which only a quotient uses.
    """

    angles: np.ndarray
    wraps: np.ndarray
    eulers: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), int))
    bodies: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    def __post_init__(self) -> None:
        super().__post_init__()
        self._angles, self._wraps = Entries(self.angles), Table(~np.isnan(self.wraps) * 1)
        self._lows = Table(np.nan_to_num(self.wraps))
        self._eulers, self._bodies = Tuples(self.eulers), Table(self.bodies)

    @property
    def moved(self) -> np.ndarray:
        return np.concatenate([super().moved, self.angles, self.eulers.ravel()])

    def identity(self) -> Tensor:
        return torch.zeros(1)

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        # A quaternion returns to itself only after two turns.
        return uniform(shape, math.tau if len(self.quaternions) else math.pi, generator)

    def invert(self, parameters: Tensor) -> Tensor:
        return -parameters

    def vector_matrix(self, parameters: Tensor) -> Tensor:
        angle, like = parameters.unsqueeze(-1), (parameters.device, parameters.dtype)
        return torch.addcmul(angle.cos() * _SAME.on(*like), angle.sin(), _ACROSS.on(*like))

    def quaternion(self, parameters: Tensor) -> Tensor:
        half, zero = parameters / 2, torch.zeros_like(parameters)
        return torch.cat([half.cos(), zero, zero, half.sin()], -1)

    def apply(self, parameters: Tensor, x: Tensor) -> Tensor:
        x = super().apply(parameters, x)
        if len(self.eulers):
            turned = euler.turned(self._eulers.read(x).mT, parameters.unsqueeze(-1))
            x = self._eulers.write(x, turned.mT)
        if not len(self.angles):
            return x
        angles, low = self._angles.take(x) + parameters, self._lows.on(x.device, x.dtype)
        wrapped = (angles - low).remainder(math.tau) + low
        return self._angles.put(x, wrapped.where(self._wraps.on(x.device, torch.bool), angles))

    def upright(self, x: Tensor) -> Tensor:
        """The same scenes, with each cube's and cylinder's Euler angles as small as they can be."""
        if not self.bodies.any():
            return x
        angles = euler.upright(self._eulers.read(x).mT, self._bodies.on(x.device, torch.int64))
        return self._eulers.write(x, angles.mT)

    def generators(self) -> list[Affine]:
        return [self._blocks(_QUARTER_TURN, quaternions.LEFT[3] / 2) + self._added(1)]

    def matrix(self, parameters: Tensor) -> Affine:
        return super().matrix(parameters) + self._added(parameters.item())

    def carried(self, copying: Copying) -> Self:
        angles, origins = copying.traced(self.angles[:, None])
        eulers, owners = copying.traced(self.eulers)
        return replace(
            super().carried(copying),
            angles=angles[:, 0],
            wraps=self.wraps[origins],
            eulers=eulers,
            bodies=self.bodies[owners],
        )

    @property
    def _linear_vectors(self) -> np.ndarray:
        return np.vstack([self.vectors, self.eulers[:, :2]])

    def _added(self, angle: float) -> Affine:
        return affine(self.size, np.r_[self.angles, self.eulers[:, 2]], np.array(self.size), angle)


class SpaceTurn(Turn):
    """All turns of space. The parameters are a unit quaternion."""

    def identity(self) -> Tensor:
        return torch.tensor([1.0, 0, 0, 0])

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        q = torch.randn(*shape, 4, generator=generator, device=generator.device)
        return self.quaternion(q)

    def invert(self, parameters: Tensor) -> Tensor:
        return quaternions.inverse(parameters)

    def vector_matrix(self, parameters: Tensor) -> Tensor:
        return quaternions.rotation_matrix(self.quaternion(parameters))

    def quaternion(self, parameters: Tensor) -> Tensor:
        return parameters / parameters.norm(dim=-1, keepdim=True)

    def generators(self) -> list[Affine]:
        return [self._blocks(quaternions.TURN[0, a], quaternions.LEFT[a] / 2) for a in (1, 2, 3)]


class Tuples:
    """Entries `(count, width)` of vectors, read as `(*batch, width, count)`, which vectorises."""

    def __init__(self, entries: np.ndarray) -> None:
        self.count, self.shape = len(entries), entries.T.shape
        self._entries = Entries(entries.T.ravel())

    def read(self, x: Tensor) -> Tensor:
        return self._entries.take(x).unflatten(-1, self.shape)

    def write(self, x: Tensor, values: Tensor) -> Tensor:
        return self._entries.put(x, values.flatten(-2))

    def multiply(self, matrix: Tensor, x: Tensor) -> Tensor:
        # Not a matrix product, which autocast would round.
        return self.write(x, (matrix.unsqueeze(-1) * self.read(x).unsqueeze(-3)).sum(-2))
