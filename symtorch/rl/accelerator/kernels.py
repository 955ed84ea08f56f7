"""The compiled functions that Python calls. Each begins with an MLP's weights and shape."""

from typing import Any

import numpy as np

from symtorch.jit import jit
from symtorch.rl.accelerator.actors import critic_slopes, squash, through_squash
from symtorch.rl.accelerator.heads import duel, loss_of, mean_of_views, softmax
from symtorch.rl.accelerator.layers import (
    backward,
    copy_into,
    forward,
    matrix,
    spare_memory,
    workspace,
)
from symtorch.rl.networks.adam import FAST_MATH, adam_step

INPUTS_PER_BLOCK = 128
# numba renews its cache only when this file changes, so a test keeps this digest of the others.
COMPILED_WITH = "252b8a68"


@jit(**FAST_MATH)
def outputs_of(
    weights: np.ndarray, sizes: np.ndarray, layer_norm: bool, x: np.ndarray
) -> np.ndarray:
    outputs = np.empty((len(x), sizes[-1]), np.float32)
    work = workspace(sizes, min(len(x), INPUTS_PER_BLOCK))
    for start in range(0, len(x), INPUTS_PER_BLOCK):
        block = slice(start, start + INPUTS_PER_BLOCK)
        copy_into(outputs[block], forward(weights, sizes, layer_norm, x[block], work), 0)
    return outputs


@jit(**FAST_MATH)
def actions_of(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    head: tuple[Any, ...],
    x: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    outputs = forward(weights, sizes, layer_norm, x, workspace(sizes, len(x)))
    return squash(np.dot(outputs.reshape(len(noise), -1), head[0]), noise, head[2])[0]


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
            duel(outputs, bins, False)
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
            duel(outputs, bins, False)
        errors.fill(0)
        for row in range(rows):
            weight = importance[update, row] / np.float32(rows * branches * views)
            for column in columns[update, row]:
                mean_of_views(outputs, images, row, column, total, chosen)
                loss, score = loss_of(chosen, labels[update, row], centres, slope)
                losses[update, row] += loss / branches
                scores[update, row] += score / branches
                for view in range(views):
                    own = errors[row * views + view, images[view, column] * bins :]
                    for k in range(bins):
                        own[k] = weight * slope[k]
        if dueling:
            duel(errors, bins, True)
        backward(weights, sizes, layer_norm, x[update], work, gradient, spare)
        adam_step(weights, gradient, moments, steps_done + update + 1, lr, max_norm)
    return losses, scores


@jit(**FAST_MATH)
def ascend(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    moments: np.ndarray,
    steps_done: int,
    lr: float,
    max_norm: float,
    critics: tuple[Any, ...],
    head: tuple[Any, ...],
    temperature: float,
    x: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """Take a step up the critics on each minibatch, and give the Gaussians that were drawn from."""
    (updates, rows, size), (pool, to_each_view, bounds) = noise.shape, head
    gaussians = np.empty((updates, rows, 2 * size), np.float32)
    gradient, work = np.zeros(len(weights), np.float32), workspace(sizes, x.shape[1])
    spare, critic_work = spare_memory(weights, work), workspace(critics[1], x.shape[1])
    critic_spare = spare_memory(critics[0][0], critic_work)
    judged = np.empty((x.shape[1], x.shape[2] + size), np.float32)
    for update in range(updates):
        outputs = forward(weights, sizes, layer_norm, x[update], work)
        gaussian = np.dot(outputs.reshape(rows, -1), pool, gaussians[update])
        action, spread = squash(gaussian, noise[update], bounds)
        copy_into(judged, x[update], 0)
        copy_into(judged, np.dot(action, to_each_view).reshape(-1, size), x.shape[2])
        by_view = critic_slopes(critics, judged, rows, size, critic_work, critic_spare)
        slopes = np.dot(by_view, to_each_view.T)
        errors = through_squash(gaussian, bounds, action, spread, slopes, np.float32(temperature))
        np.dot(errors, pool.T, matrix(work.errors[len(sizes) - 2], rows, len(pool)))
        backward(weights, sizes, layer_norm, x[update], work, gradient, spare)
        adam_step(weights, gradient, moments, steps_done + update + 1, lr, max_norm)
    return gaussians
