"""An iterative solver for x = b + N x, for many right-hand sides at once."""

import torch
from torch import Tensor

STEPS_PER_RESTART = 250
BATCH_ENTRIES = 2**22  # columns are solved in batches of about this many numbers


def solve_iteratively(step: Tensor, b: Tensor, norm: float) -> Tensor:
    """Solve (I - step) x = b until the residual is down to rounding.

    Args:
        step: (n, n) sparse, a contraction in the vector norm ``norm``.
        b: (n, k).
    """
    width = max(8, BATCH_ENTRIES // len(b))
    return torch.cat([_solve(step, part.contiguous(), norm) for part in b.split(width, 1)], dim=1)


def _solve(step: Tensor, b: Tensor, norm: float) -> Tensor:
    """Restart from the true residual until it is tiny or no method lowers it any more."""
    tolerance = 4 * torch.finfo(b.dtype).eps
    x, error = torch.zeros_like(b), _norm(b, norm)
    is_open = error > 0
    while is_open.any():
        improved = torch.zeros_like(is_open)
        # BiCGSTAB is fast but can break down; plain sweeps always contract.
        for method in (_bicgstab, _sweeps):
            scale = torch.where(is_open, error, 1)
            residual = torch.where(is_open, _residual(step, b, x) / scale, 0)
            candidate = x + scale * method(step, residual)
            new_error = _norm(_residual(step, b, candidate), norm)
            better = new_error < error
            halved = new_error < error / 2
            x, error = torch.where(better, candidate, x), torch.where(better, new_error, error)
            improved |= better
            is_open &= error > tolerance * _norm(x, norm)
            if (halved | ~is_open).all():
                break
        is_open &= improved
    return torch.where(error.isfinite(), x, torch.nan)


def _bicgstab(step: Tensor, b: Tensor) -> Tensor:
    """Van der Vorst's method, column by column, for about half of the dtype's digits."""
    generator = torch.Generator(b.device).manual_seed(0)
    shadow = torch.randn(len(b), generator=generator, dtype=b.dtype, device=b.device)
    x, residual, direction = torch.zeros_like(b), b.clone(), b.clone()
    goal = torch.finfo(b.dtype).eps * _dot(b, b) / 64
    rho = shadow @ residual
    for _ in range(STEPS_PER_RESTART):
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
    for _ in range(STEPS_PER_RESTART):
        x = torch.addmm(b, step, x)
    return x


def _residual(step: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return (b - x).addmm_(step, x)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.vecdot(left, right, dim=0)


def _norm(x: Tensor, norm: float) -> Tensor:
    return x.abs().sum(0) if norm == 1 else x.abs().amax(0)


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    return torch.where(denominator == 0, 0, numerator / denominator)
