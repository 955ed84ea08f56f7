"""Symmetries Γ(x, u) = (M x, N u) of a linear system, after Section III of Matei et al."""

from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from scipy.linalg import block_diag, solve_discrete_lyapunov
from torch import Tensor

from symtorch.symmetry.base import MAX_ORDER, Symmetry
from symtorch.symmetry.custom import CallableSymmetry, ParameterisedSymmetry
from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.maps import from_matrix
from symtorch.symmetry.spaces import Spaces, SymmetryError

TOLERANCE = 1e-8
# A search solves for every entry of M and N at once, in a time that grows with the sixth power.
MAX_SEARCH_SIZE = 48
SAMPLED_MAPS, FACTORS = 256, 2


class LinearSystem:
    """x⁺ = A x + B u + w, with the cost xᵀ Q x + uᵀ R u and Gaussian noise w.

    A map (x, u) → (M x, N u) scales the optimal values by η when:

    - the dynamics have A M = M A and B N = M B (Example 3.1 of Matei et al.),
    - the noise has M Σ Mᵀ = Σ, and
    - the cost has Mᵀ Q M = η Q and Nᵀ R N = η R (Proposition 3.2).

    The paper prints the second transposed, and Q for R in the last. Noise that adds to the cost
    forces η = 1.

    Args:
        A, B: `(n, n)` and `(n, m)`, or `(n,)` for one input.
        Q, R: `(n, n)` and `(m, m)`; by default identities.
        noise: The covariance Σ of w, `(n, n)`; by default there is none.
        env: An environment, or `Spaces`, for the symmetries to act on; by default unbounded Boxes.
    """

    def __init__(
        self, A: Any, B: Any, Q: Any = None, R: Any = None, noise: Any = None, env: Any = None
    ) -> None:
        self.B = _matrix("B", np.reshape(B, (-1, 1)) if np.ndim(B) == 1 else B)
        n, m = self.B.shape
        self.A = _matrix("A", A, n)
        self.Q, self.R, self.noise = (
            _quadratic_form("Q", np.eye(n) if Q is None else Q, n),
            _quadratic_form("R", np.eye(m) if R is None else R, m),
            _quadratic_form("noise", np.zeros((n, n)) if noise is None else noise, n),
        )
        unbounded = Spaces(Box(-np.inf, np.inf, (n,)), Box(-np.inf, np.inf, (m,)))
        self.spaces = Spaces.of(unbounded if env is None else env)
        if [each.shape for each in self.spaces if isinstance(each, Box)] != [(n,), (m,)]:
            raise SymmetryError(f"the spaces must be Boxes of shapes ({n},) and ({m},)")

    def commuting_maps(self) -> tuple[np.ndarray, np.ndarray]:
        """A basis of all (M, N) with A M = M A and B N = M B: `(k, n, n)` and `(k, m, m)`.

        Every invertible combination of them is a symmetry of the noiseless dynamics.
        """
        return self._split(_commutant(self._dynamics(), len(self.A)))

    def check(self, M: Any, N: Any) -> float:
        """The η of a map that meets every condition; otherwise an error names the one it fails."""
        M, N = _matrix("M", M, len(self.Q)), _matrix("N", N, len(self.R))
        if any(np.linalg.matrix_rank(each) < len(each) for each in (M, N)):
            raise SymmetryError("M and N must be invertible")
        mapped_q, mapped_r = M.T @ self.Q @ M, N.T @ self.R @ N
        cost = self.Q.trace() + self.R.trace()
        eta = (mapped_q.trace() + mapped_r.trace()) / cost if cost else 1.0
        conditions = {
            "dynamics: A M = M A": (self.A @ M, M @ self.A),
            "dynamics: B N = M B": (self.B @ N, M @ self.B),
            "noise: M Σ Mᵀ = Σ": (M @ self.noise @ M.T, self.noise),
            "cost: Mᵀ Q M = η Q": (mapped_q, eta * self.Q),
            "cost: Nᵀ R N = η R": (mapped_r, eta * self.R),
        }
        for name, (left, right) in conditions.items():
            if not _equal(left, right):
                gap = np.abs(left - right).max()
                raise SymmetryError(f"the map breaks the {name} is off by {gap:.3g}")
        return 1.0 if abs(eta - 1) < TOLERANCE else float(eta)

    def symmetry(self, M: Any, N: Any) -> Symmetry:
        """The checked map as a symmetry: a finite group if it has a finite order, else one map."""
        eta = self.check(M, N)
        joint = block_diag(np.asarray(M, float), np.asarray(N, float))
        if eta == 1 and _has_finite_order(joint):
            return self._finite_group([joint])
        on_obs, on_action = (partial(_apply, torch.tensor(each)) for each in self._split(joint))
        return CallableSymmetry(self.spaces, on_obs, on_action, eta=eta)

    def find_symmetry(self) -> Symmetry:
        """The group of all maps with η = 1: a `FiniteSymmetry`, or else a family to draw from.

        That needs an R that is positive definite, and a cost that sees every state sooner or
        later. Otherwise the group is that of the maps which are also orthogonal.

        A search takes at most 48 states and inputs together.
        """
        n = len(self.A)
        # Every such map keeps these two forms, so it is orthogonal in their coordinates. There it
        # commutes with the transpose of whatever it commutes with, which is a linear condition.
        root = block_diag(_root(_cost_to_go(self.A, self.Q)), _root(self.R))
        inverse = np.linalg.inv(root)
        dynamics = [root @ each @ inverse for each in self._dynamics()]
        cost = inverse.T @ block_diag(self.Q, self.R) @ inverse
        noise = root @ block_diag(self.noise, 0 * self.R) @ root.T
        basis = _commutant([*dynamics, *(each.T for each in dynamics), cost, noise], n)
        if np.abs(basis - basis.mT).max() < 1e-6:
            return self._finite_group([inverse @ each @ root for each in _reflections(basis)])
        return self._family(*map(torch.tensor, (basis, root, inverse)))

    def _family(self, basis: Tensor, root: Tensor, inverse: Tensor) -> ParameterisedSymmetry:
        """Each map takes an SVD to make, so an element is a product of a few from one sample."""
        generator = torch.Generator().manual_seed(0)
        weights = torch.randn(SAMPLED_MAPS, len(basis), generator=generator)
        Ms, Ns = self._split(_orthogonal_part(basis, root, inverse, weights).numpy())
        on_obs, on_action = (partial(_apply_product, torch.tensor(each)) for each in (Ms, Ns))
        return ParameterisedSymmetry(self.spaces, [0] * FACTORS, [1] * FACTORS, on_obs, on_action)

    def _dynamics(self) -> list[np.ndarray]:
        """Two matrices that commute with diag(M, N) just when A M = M A and B N = M B."""
        A, B, below = self.A, self.B, np.zeros((len(self.R), sum(self.B.shape)))
        return [np.block([[A, 0 * B], [below]]), np.block([[0 * A, B], [below]])]

    def _split(self, joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n = len(self.A)
        return joint[..., :n, :n], joint[..., n:, n:]

    def _finite_group(self, generators: list[np.ndarray]) -> FiniteSymmetry:
        parts = map(self._split, generators)
        maps = [JointMap([from_matrix(M)], [from_matrix(N)]) for M, N in parts]
        return FiniteSymmetry(self.spaces, maps)


def _matrix(name: str, given: Any, side: int | None = None) -> np.ndarray:
    matrix = np.atleast_2d(np.asarray(given, float))
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise SymmetryError(f"{name} must be a matrix of finite numbers")
    if side and matrix.shape != (side, side):
        raise SymmetryError(f"{name} must be {side} x {side} to fit B, not {matrix.shape}")
    return matrix


def _quadratic_form(name: str, given: Any, side: int) -> np.ndarray:
    form = _matrix(name, given, side)
    if not _equal(form, form.T) or np.linalg.eigvalsh(form)[0] < -TOLERANCE * np.abs(form).max():
        raise SymmetryError(f"{name} must be symmetric and positive semidefinite")
    return form


def _equal(left: np.ndarray, right: np.ndarray) -> bool:
    return np.abs(left - right).max() <= TOLERANCE * np.abs([left, right]).max()


def _commutant(matrices: list[np.ndarray], n: int) -> np.ndarray:
    """An orthonormal basis of the matrices diag(M, N), M of side n, that commute with all these."""
    size = len(matrices[0])
    if size > MAX_SEARCH_SIZE:
        raise SymmetryError(f"a search takes at most {MAX_SEARCH_SIZE} states and inputs together")
    is_state = np.arange(size) < n
    units = np.eye(size * size)[(is_state[:, None] == is_state).ravel()].reshape(-1, size, size)
    scaled = [each / np.abs(each).max() for each in matrices if each.any()] or matrices
    equations = np.hstack([(units @ x - x @ units).reshape(len(units), -1) for x in scaled]).T
    _, values, directions = np.linalg.svd(equations, full_matrices=False)
    return np.tensordot(directions[values < TOLERANCE / 100], units, 1)


def _cost_to_go(A: np.ndarray, Q: np.ndarray) -> np.ndarray:
    """Q if it is definite, and else the discounted cost of free motion, which sees more states."""
    if _is_definite(Q):
        return Q
    return solve_discrete_lyapunov(A.T / (1.01 * max(1, np.abs(np.linalg.eigvals(A)).max())), Q)


def _is_definite(form: np.ndarray) -> bool:
    eigenvalues = np.linalg.eigvalsh(form)
    return eigenvalues[0] > TOLERANCE * eigenvalues[-1]


def _root(form: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(form).T if _is_definite(form) else np.eye(len(form))


def _reflections(basis: np.ndarray) -> list[np.ndarray]:
    """Symmetric matrices that commute share their eigenspaces: negate each of those in turn."""
    if 2 ** len(basis) > MAX_ORDER:
        raise SymmetryError(
            f"the system has {len(basis)} independent mirrors, past the limit of {MAX_ORDER} "
            "elements: pass one map to `symmetry`"
        )
    generic = np.tensordot(np.random.default_rng(0).normal(size=len(basis)), basis, 1)
    values, vectors = np.linalg.eigh(generic)
    spaces = np.split(vectors, np.flatnonzero(np.diff(values) > 1e-6) + 1, axis=1)
    return [np.eye(len(generic)) - 2 * space @ space.T for space in spaces]


def _has_finite_order(matrix: np.ndarray) -> bool:
    power = matrix
    for _ in range(MAX_ORDER):
        if _equal(power, np.eye(len(matrix))):
            return True
        if np.abs(power := power @ matrix).max() > 1e12:
            break
    return False


def _orthogonal_part(basis: Tensor, root: Tensor, inverse: Tensor, weights: Tensor) -> Tensor:
    """The polar factor of a combination of the basis, which commutes with all that it does."""
    basis, root, inverse = (each.to(weights.device) for each in (basis, root, inverse))
    left, _, right = torch.linalg.svd(torch.tensordot(weights.double(), basis, 1))
    return inverse @ left @ right @ root


def _apply(matrix: Tensor, *context_and_value: Tensor) -> Tensor:
    value = context_and_value[-1]
    return (matrix.to(value) @ value[..., None])[..., 0]


def _apply_product(maps: Tensor, shares: Tensor, *context_and_value: Tensor) -> Tensor:
    """Apply in turn the maps that lie these shares of the way through the sample."""
    value = context_and_value[-1]
    maps = maps.to(value)
    for share in shares.unbind(-1):
        value = _apply(maps[(share * len(maps)).long() % len(maps)], value)
    return value


def _apply_drawn(draw: Any, part: slice, weights: Tensor, *context_and_value: Tensor) -> Tensor:
    """The family in a Stable-Baselines3 model of version 0.1, which pickled this name."""
    return _apply(draw(weights)[..., part, part], *context_and_value)
