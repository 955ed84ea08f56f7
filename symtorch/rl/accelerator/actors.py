"""The way from a Gaussian actor's outputs to the critics and back, compiled."""

from typing import Any

import numpy as np

from symtorch.rl.accelerator.heads import mean_of_views, softmax
from symtorch.rl.accelerator.layers import (
    ONE,
    ZERO,
    Workspace,
    backward_to_inputs,
    forward,
    inner,
    matrix,
)


@inner
def squash(gaussian: np.ndarray, noise: np.ndarray, bounds: Any) -> tuple[np.ndarray, np.ndarray]:
    """tanh(μ + σ ε) and σ ε, from rows of μ and then log σ, which is held within `bounds`."""
    action, spread, size = np.empty_like(noise), np.empty_like(noise), noise.shape[1]
    for row in range(len(noise)):
        for i in range(size):
            log_std = np.float32(min(max(gaussian[row, size + i], bounds[0]), bounds[1]))
            spread[row, i] = np.exp(log_std) * noise[row, i]
            action[row, i] = np.tanh(gaussian[row, i] + spread[row, i])
    return action, spread


@inner
def through_squash(
    gaussian: np.ndarray,
    bounds: Any,
    action: np.ndarray,
    spread: np.ndarray,
    slopes: np.ndarray,
    temperature: np.float32,
) -> np.ndarray:
    """The derivative of the mean of α log π - Q by μ and log σ, from Q's `slopes` by the action."""
    errors, (rows, size) = np.empty_like(gaussian), action.shape
    for row in range(rows):
        for i in range(size):
            a, free = action[row, i], bounds[0] <= gaussian[row, size + i] <= bounds[1]
            by_mean = (2 * temperature * a - slopes[row, i] * (ONE - a * a)) / rows
            errors[row, i] = by_mean
            errors[row, size + i] = by_mean * spread[row, i] - temperature / rows if free else ZERO
    return errors


@inner
def critic_slopes(
    critics: Any, x: np.ndarray, rows: int, size: int, work: Workspace, spare: np.ndarray
) -> np.ndarray:
    """The derivative of the least or the mean score by each view's last `size` inputs."""
    each_weights, sizes, layer_norm, centres, take_least = critics
    slopes, least = np.zeros((rows, len(x) // rows * size), np.float32), np.full(rows, np.inf)
    for critic in range(len(each_weights)):
        weights = each_weights[critic]
        outputs = forward(weights, sizes, layer_norm, x, work)
        errors = matrix(work.errors[len(sizes) - 2], len(x), len(centres))
        scores = _scores(outputs, centres, errors.reshape(rows, -1, len(centres)))
        own = backward_to_inputs(weights, sizes, layer_norm, len(x), work, size, spare)
        own = own.reshape(rows, -1)
        for row in range(rows):
            if not take_least:
                for i in range(own.shape[1]):
                    slopes[row, i] += own[row, i] / len(each_weights)
            elif scores[row] < least[row]:
                least[row] = scores[row]
                for i in range(own.shape[1]):
                    slopes[row, i] = own[row, i]
    return slopes


@inner
def _scores(outputs: np.ndarray, centres: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each row's score; fills in its derivative by the outputs, as `(rows, views, bins)`."""
    rows, views, bins = errors.shape
    scores, share = np.empty(rows, np.float32), ONE / np.float32(views)
    total, logits, chances = np.empty(bins), np.empty(bins, np.float32), np.empty(bins, np.float32)
    images = np.zeros((views, 1), np.int64)
    for row in range(rows):
        mean_of_views(outputs, images, row, 0, total, logits)
        score = scores[row] = logits[0] if bins == 1 else softmax(logits, centres, chances)[0]
        for view in range(views):
            for k in range(bins):
                slope = ONE if bins == 1 else chances[k] * (centres[k] - score)
                errors[row, view, k] = share * slope
    return scores
