"""The compiled functions that Python calls. Each begins with an MLP's weights and shape."""

import numpy as np

from symtorch.jit import jit
from symtorch.rl.accelerator.heads import (
    duel,
    loss_of,
    mean_of_views,
    softmax,
    through_duel,
    to_views,
)
from symtorch.rl.accelerator.layers import (
    ONE,
    Workspace,
    backward,
    backward_to_inputs,
    forward,
    matrix,
    spare_memory,
    workspace,
)
from symtorch.rl.adam import FAST_MATH, adam_step

INPUTS_PER_BLOCK = 128
# numba renews its cache only when this file changes, so a test keeps this digest of the others.
COMPILED_WITH = "fe552cb3"


@jit(**FAST_MATH)
def outputs_of(
    weights: np.ndarray, sizes: np.ndarray, layer_norm: bool, x: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """The last layer's outputs, and what `gradient_of` needs of this pass."""
    work = workspace(sizes, len(x))
    return forward(weights, sizes, layer_norm, x, work), work[:]


@jit(**FAST_MATH)
def gradient_of(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    x: np.ndarray,
    kept: tuple[np.ndarray, ...],
    errors: np.ndarray,
) -> np.ndarray:
    """A loss's derivative by the weights, from `errors`, its derivative by the outputs."""
    work, gradient = Workspace(*kept), np.empty(len(weights), np.float32)
    last = matrix(work.errors[len(sizes) - 2], len(x), sizes[-1])
    for i in range(len(x)):
        for j in range(sizes[-1]):
            last[i, j] = errors[i, j]
    backward(weights, sizes, layer_norm, x, work, gradient, spare_memory(weights, work))
    return gradient


@jit(**FAST_MATH)
def scores_and_slopes(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    images: np.ndarray,
    centres: np.ndarray,
    x: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """A single output's score `(rows, 1)`, and its derivative by each view's last few inputs."""
    views, bins, work = len(images), len(centres), workspace(sizes, len(x))
    scores = np.empty((len(x) // views, 1), np.float32)
    outputs = forward(weights, sizes, layer_norm, x, work)
    errors = matrix(work.errors[len(sizes) - 2], len(x), bins)
    total, logits, slope = np.empty(bins), np.empty(bins, np.float32), np.empty(bins, np.float32)
    for row in range(len(scores)):
        mean_of_views(outputs, images, row, 0, total, logits)
        if bins == 1:
            score, slope[0] = logits[0], ONE
        else:
            score = softmax(logits, centres, slope)[0]
            for k in range(bins):
                slope[k] *= centres[k] - score
        scores[row, 0] = score
        to_views(errors, images, row, 0, ONE / np.float32(views), slope)
    return scores, backward_to_inputs(weights, sizes, layer_norm, len(x), work, count)


@jit(**FAST_MATH)
def scores_of(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    dueling: bool,
    images: np.ndarray,
    centres: np.ndarray,
    x: np.ndarray,
) -> np.ndarray:
    (views, columns), bins = images.shape, len(centres)
    block = views * max(1, INPUTS_PER_BLOCK // views)
    scores, work = (
        np.empty((len(x) // views, columns), np.float32),
        workspace(sizes, min(len(x), block)),
    )
    total, logits, chances = np.empty(bins), np.empty(bins, np.float32), np.empty(bins, np.float32)
    for start in range(0, len(x), block):
        outputs = forward(weights, sizes, layer_norm, x[start : start + block], work)
        if dueling:
            duel(outputs, bins)
        for row in range(len(outputs) // views):
            for column in range(columns):
                mean_of_views(outputs, images, row, column, total, logits)
                score = logits[0] if bins == 1 else softmax(logits, centres, chances)[0]
                scores[start // views + row, column] = score
    return scores


@jit(**FAST_MATH)
def descend(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    dueling: bool,
    images: np.ndarray,
    centres: np.ndarray,
    moments: np.ndarray,
    steps_done: int,
    lr: float,
    max_norm: float,
    x: np.ndarray,
    columns: np.ndarray,
    labels: np.ndarray,
    importance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    (updates, rows, branches), views, bins = columns.shape, len(images), labels.shape[2]
    losses, scores = np.zeros((updates, rows), np.float32), np.zeros((updates, rows), np.float32)
    gradient, work = np.zeros(len(weights), np.float32), workspace(sizes, rows * views)
    spare = spare_memory(weights, work)
    errors = matrix(work.errors[len(sizes) - 2], rows * views, sizes[-1])
    total, chosen, slope = np.empty(bins), np.empty(bins, np.float32), np.empty(bins, np.float32)
    for update in range(updates):
        outputs = forward(weights, sizes, layer_norm, x[update], work)
        if dueling:
            duel(outputs, bins)
        errors.fill(0)
        for row in range(rows):
            weight = importance[update, row] / np.float32(rows * branches * views)
            for column in columns[update, row]:
                mean_of_views(outputs, images, row, column, total, chosen)
                loss, score = loss_of(chosen, labels[update, row], centres, slope)
                losses[update, row] += loss / branches
                scores[update, row] += score / branches
                to_views(errors, images, row, column, weight, slope)
        if dueling:
            through_duel(errors, bins)
        backward(weights, sizes, layer_norm, x[update], work, gradient, spare)
        adam_step(weights, gradient, moments, steps_done + update + 1, lr, max_norm)
    return losses, scores
