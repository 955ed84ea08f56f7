"""The leading eigenvectors of a matrix that is known only by its products."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs, eigsh

MAX_DENSE = 200  # rows; up to here the whole spectrum is quicker than ARPACK
TOLERANCE = 1e-12
CHECK_TOLERANCE = 1e-5  # a missed eigenvalue that is closer than this to the k-th may stay missed

Product = Callable[[np.ndarray], np.ndarray]  # from (n, k) to (n, k)
Pairs = tuple[np.ndarray, np.ndarray]


def leading(product: Product, size: int, k: int, symmetric: bool = False) -> Pairs:
    """At least k eigenvalues and their vectors, among which are the k of largest magnitude.

    From one start, ARPACK can miss copies of a repeated eigenvalue, and symmetry makes many. So
    it looks again in what its vectors do not span, until nothing larger lies there.
    """
    if size <= max(MAX_DENSE, 3 * k):
        return _dense(product(np.eye(size)), symmetric)
    generator, basis = np.random.default_rng(0), np.empty((size, 0))

    def search(count: int, tolerance: float) -> Pairs:
        def deflated(x: np.ndarray) -> np.ndarray:
            return _outside(basis, product(_outside(basis, x.reshape(size, 1))))

        start = _outside(basis, generator.normal(size=size))
        operator = LinearOperator((size, size), deflated, dtype=float)
        return (eigsh if symmetric else eigs)(operator, count, v0=start, tol=tolerance)

    found = np.empty(0)
    while True:
        values, vectors = search(k, TOLERANCE)
        found = np.sort(np.append(found, np.abs(values)))
        basis = np.column_stack([basis, vectors if symmetric else _real_basis(vectors)])
        if np.abs(search(1, CHECK_TOLERANCE)[0][0]) <= found[-k] * (1 + 1e-9):
            break
    if symmetric and len(found) == k:
        return values, vectors
    values, mixtures = _dense(basis.T @ product(basis), symmetric)
    return values, basis @ mixtures


def confirmed(right: Product, left: Product, size: int, k: int, rounding: float) -> Pairs:
    """`leading` for a matrix that need not be symmetric, given its transpose `left` too.

    Where a walk drifts one way, numbers far from any eigenvalue satisfy the equation up to
    rounding. Those differ between a matrix and its transpose, and true ones do not.
    """
    with suppress(ArpackNoConvergence):
        values, vectors = leading(right, size, k)
        ours, theirs = (np.sort(np.abs(x))[-k:] for x in (values, leading(left, size, k)[0]))
        if np.allclose(ours, theirs, rtol=2 * CHECK_TOLERANCE + 1e3 * rounding):
            return values, vectors
    raise ValueError(
        f"rounding decides some of the {k} leading eigenvalues, as it does where a walk drifts one "
        "way: ask for fewer, or use the undirected graph"
    )


def tidy(values: np.ndarray, vectors: np.ndarray, k: int) -> Pairs:
    """The k largest, real if they can be, each of length 1 with its largest entry positive."""
    order = np.argsort(-np.abs(values), kind="stable")[:k]
    values, vectors = values[order], vectors[:, order]
    if (np.abs(values.imag) <= 1e-9 * np.abs(values)).all():
        # Rounding can make a conjugate pair of a double eigenvalue; both parts are eigenvectors.
        values, vectors = values.real, np.where(values.imag < 0, vectors.imag, vectors.real)
    largest = vectors[np.abs(vectors).argmax(0), np.arange(k)]
    return values, vectors * (np.abs(largest) / largest / np.linalg.norm(vectors, axis=0))


def _dense(matrix: np.ndarray, symmetric: bool) -> Pairs:
    return np.linalg.eigh(matrix) if symmetric else np.linalg.eig(matrix)


def _outside(basis: np.ndarray, x: np.ndarray) -> np.ndarray:
    return x - basis @ (basis.T @ x) if basis.size else x


def _real_basis(vectors: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the vectors and their conjugates."""
    axes, lengths, _ = np.linalg.svd(np.hstack([vectors.real, vectors.imag]), full_matrices=False)
    return axes[:, lengths > 1e-8 * lengths[0]]
