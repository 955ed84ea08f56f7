"""Iterating on x = b + step x until every entry, and not only the largest, is right."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import sources
from symtorch.graph.successor.solvers.factor import torch_csr
from symtorch.graph.successor.solvers.system import System

STEPS_PER_ROUND = 250
MAX_ROUNDS = 2000
BATCH_ENTRIES = 2**20  # columns are solved in batches of about this many numbers
NEGLIGIBLE = 1e-306
LONG_WALK = 50_000  # steps; each adds the rounding of one equation to a refined value's error


class Iterative:
    """BiCGSTAB, for a system that is too well connected to eliminate."""

    def __init__(self, system: System) -> None:
        self._nodes, self._is_symmetric = system.nodes.astype(int), system.is_symmetric
        self._diagonal = system.leak + np.bincount(system.source, system.weight, system.size)
        entries = system.weight / self._diagonal[system.source], (system.source, system.target)
        self._step = csr_array(entries, (system.size, system.size))
        self._leak = system.leak / self._diagonal

    def numel(self) -> int:
        """The matrix itself."""
        return 2 * len(self._diagonal) + self._step.nnz

    def solve_(self, x: Tensor, transposed: bool) -> None:
        """Overwrite the system's rows of a (n, k) right-hand side by the solution."""
        transposed = transposed and not self._is_symmetric
        step = torch_csr(self._step.T.tocsr() if transposed else self._step, x.device)
        nodes = torch.as_tensor(self._nodes, device=x.device)
        diagonal = torch.as_tensor(self._diagonal[:, None], device=x.device)
        solve = partial(refined, step, approximate=partial(_approximate, step))
        for part in x.split(max(8, BATCH_ENTRIES // len(nodes)), dim=1):
            if transposed:
                solved = solve(part[nodes].double()) / diagonal
            else:
                solved = solve(b := part[nodes].double() / diagonal)
                if np.median(self._leak) < 1 / LONG_WALK:
                    polished = solved + solve(self._residual(b, solved))
                    solved = polished.where(solved.abs() > 1e10 * NEGLIGIBLE, solved)
            part[nodes] = solved.to(x.dtype)

    def _residual(self, b: Tensor, x: Tensor) -> Tensor:
        """From differences, in which a leak that is tiny beside the weights keeps its digits."""
        source, target, share, leak = (
            torch.as_tensor(each, device=x.device)
            for each in (sources(self._step), self._step.indices, self._step.data, self._leak)
        )
        flows = share[:, None] * (x[target] - x[source])
        return (b - leak[:, None] * x).index_add_(0, source, flows)


def refined(step: Tensor, b: Tensor, approximate: Callable[[Tensor], Tensor]) -> Tensor:
    """Solve x = b + step x, for a sparse, non-negative `step` and (n, k) `b`.

    `approximate` need only be right relative to its largest entry. Each round corrects the
    equations that miss by more than their own rounding, and so reaches smaller entries of x.
    """
    rounding = torch.finfo(b.dtype).eps / 2 * (48 + step.crow_indices().diff()[:, None].to(b.dtype))
    is_finite = b.isfinite().all(0)
    b = b.where(is_finite, 0)
    x, residual = torch.zeros_like(b), b
    for _ in range(MAX_ROUNDS):
        largest = residual.abs().amax(0)
        if not largest.any():
            x = x.where((b < 0).any(0), x.clamp(min=0))  # noise below NEGLIGIBLE has either sign
            return x.where(is_finite, torch.nan)
        change = approximate(residual / largest.where(largest > 0, 1)).mul_(largest)
        # What a correction all but cancels was noise, and may stand for an exact 0.
        x.add_(change).masked_fill_(x.abs() < 1e-6 * change.abs(), 0)
        residual, allowed = (b - x).addmm_(step, x), x.abs()
        allowed = torch.addmm(allowed, step, allowed).add_(b.abs()).mul_(rounding).add_(NEGLIGIBLE)
        residual.masked_fill_(residual.abs() <= allowed, 0)
    raise ValueError(
        "the values have not converged: walks on this graph last too long; lower gamma"
    )


def _approximate(step: Tensor, b: Tensor) -> Tensor:
    """BiCGSTAB is fast but can break down; plain sweeps always contract."""
    x = _bicgstab(step, b)
    residual = (b - x).addmm_(step, x)
    helped = _dot(residual, residual) <= _dot(b, b)
    return x if helped.all() else x.where(helped, _sweeps(step, b))


def _bicgstab(step: Tensor, b: Tensor) -> Tensor:
    """Van der Vorst's method, column by column, for about half of the dtype's digits."""
    generator = torch.Generator(b.device).manual_seed(0)
    shadow = torch.randn(len(b), generator=generator, dtype=b.dtype, device=b.device)
    x, residual, direction = torch.zeros_like(b), b.clone(), b.clone()
    goal = torch.finfo(b.dtype).eps * _dot(b, b) / 64
    rho = shadow @ residual
    for _ in range(STEPS_PER_ROUND):
        is_open = _dot(residual, residual) > goal
        if not is_open.any():
            break
        along = torch.addmm(direction, step, direction, alpha=-1)
        alpha = _ratio(rho, shadow @ along) * is_open
        x.addcmul_(direction, alpha)
        residual.addcmul_(along, alpha, value=-1)
        across = torch.addmm(residual, step, residual, alpha=-1)
        omega = _ratio(_dot(across, residual), _dot(across, across)) * is_open
        x.addcmul_(residual, omega)
        residual.addcmul_(across, omega, value=-1)
        previous, rho = rho, shadow @ residual
        beta = _ratio(rho * alpha, previous * omega)
        direction.addcmul_(along, omega, value=-1).mul_(beta).add_(residual)
    return x


def _sweeps(step: Tensor, b: Tensor) -> Tensor:
    x = b
    for _ in range(STEPS_PER_ROUND):
        x = torch.addmm(b, step, x)
    return x


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.vecdot(left, right, dim=0)


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    return torch.where(denominator == 0, 0, numerator / denominator)
