"""The compiled path for MLPs on the CPU, where torch's dispatch would outweigh the arithmetic.

It computes what `StackedMLP` and `Optimiser` do with autograd. A seed's weights are one flat row:
each layer's `(inputs, outputs)` matrix, then its bias. Seeds never share an operation, so a seed's
result does not depend on its companions.
"""

import math
from typing import Any

import numpy as np
from numba import njit

BETA1, BETA2, ADAM_EPSILON, CLIP_EPSILON = 0.9, 0.999, 1e-8, 1e-6
ROWS_PER_BLOCK = 128
# With fewer inputs or more units awake, packing those units costs more than it saves.
WIDE, MOSTLY_AWAKE = 96, 0.75
ZERO, ONE = np.float32(0), np.float32(1)

# NaN and infinity stay meaningful, so that divergence shows in the loss.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_compile = njit(cache=True, **_OPTIONS)
_compile_inner = njit(**_INNER_OPTIONS)


@_compile_inner
def _matrix(memory: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return memory[: rows * columns].reshape(rows, columns)


@_compile_inner
def _layer(row: np.ndarray, sizes: np.ndarray, layer: int) -> tuple[np.ndarray, np.ndarray]:
    start = 0
    for earlier in range(layer):
        start += (sizes[earlier] + 1) * sizes[earlier + 1]
    inputs = sizes[layer]
    block = _matrix(row[start:], inputs + 1, sizes[layer + 1])
    return block[:inputs], block[inputs]


@_compile_inner
def _outputs(scratch: np.ndarray, sizes: np.ndarray, layer: int, rows: int) -> np.ndarray:
    return _matrix(scratch[layer], rows, sizes[layer + 1])


@_compile_inner
def _scratch(sizes: np.ndarray, rows: int) -> np.ndarray:
    widest = 0
    for layer in range(1, len(sizes)):
        widest = max(widest, sizes[layer])
    return np.empty((len(sizes) - 1, rows * widest), np.float32)


@_compile_inner
def _forward(row: np.ndarray, sizes: np.ndarray, x: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    for layer in range(len(sizes) - 1):
        matrix, bias = _layer(row, sizes, layer)
        x = np.dot(x, matrix, _outputs(scratch, sizes, layer, len(x)))
        floor = ZERO if layer < len(sizes) - 2 else np.float32(-np.inf)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                value = x[i, j] + bias[j]
                x[i, j] = floor if value < floor else value
    return x


@_compile
def values(weights: np.ndarray, sizes: np.ndarray, head: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Q-values `(seeds, rows, actions)` of inputs `(seeds, rows, features)`."""
    q = np.empty((x.shape[0], x.shape[1], head.shape[1]), np.float32)
    scratch = _scratch(sizes, min(x.shape[1], ROWS_PER_BLOCK))
    for seed in range(len(x)):
        for start in range(0, x.shape[1], ROWS_PER_BLOCK):
            stop = start + ROWS_PER_BLOCK
            outputs = _forward(weights[seed], sizes, x[seed][start:stop], scratch)
            np.dot(outputs, head, q[seed][start:stop])
    return q


@_compile_inner
def _awake_units(error: np.ndarray, by_bias: np.ndarray) -> np.ndarray:
    """Fill the bias's gradient, and list the units that some row's error reaches."""
    size = np.zeros(len(by_bias), np.float32)
    for j in range(len(by_bias)):
        by_bias[j] = ZERO
    for i in range(len(error)):
        for j in range(len(by_bias)):
            by_bias[j] += error[i, j]
            size[j] += abs(error[i, j])
    units, count = np.empty(len(size), np.uint32), 0
    for j in range(len(size)):
        units[count] = j
        count += size[j] != ZERO
    return units[:count]


@_compile_inner
def _columns(matrix: np.ndarray, units: np.ndarray, memory: np.ndarray) -> np.ndarray:
    taken = _matrix(memory, len(matrix), len(units))
    for i in range(len(matrix)):
        for j in range(len(units)):
            taken[i, j] = matrix[i, units[j]]
    return taken


@_compile_inner
def _backward(
    row: np.ndarray,
    gradient: np.ndarray,
    sizes: np.ndarray,
    x: np.ndarray,
    scratch: np.ndarray,
    errors: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill `gradient`, given the loss's derivative by the last layer's outputs in `errors`.

    In DQN, half or more of a wide layer's units soon give 0 on every row. They pass no gradient,
    so the products leave them out.
    """
    for layer in range(len(sizes) - 2, -1, -1):
        error = _outputs(errors, sizes, layer, len(x))
        inputs = _outputs(scratch, sizes, layer - 1, len(x)) if layer else x
        matrix = _layer(row, sizes, layer)[0]
        by_matrix, by_bias = _layer(gradient, sizes, layer)
        awake = _awake_units(error, by_bias)
        if len(matrix) >= WIDE and 0 < len(awake) < MOSTLY_AWAKE * len(by_bias):
            error, matrix = _columns(error, awake, spare[0]), _columns(matrix, awake, spare[1])
            by_awake = np.dot(inputs.T, error, _matrix(spare[2], len(matrix), len(awake)))
            for i in range(len(matrix)):
                for j in range(len(by_bias)):
                    by_matrix[i, j] = ZERO
                for j in range(len(awake)):
                    by_matrix[i, awake[j]] = by_awake[i, j]
        else:
            np.dot(inputs.T, error, by_matrix)
        if layer:
            below = np.dot(error, matrix.T, _outputs(errors, sizes, layer - 1, len(x)))
            for i in range(below.shape[0]):
                for j in range(below.shape[1]):
                    below[i, j] *= ONE if inputs[i, j] > ZERO else ZERO


@_compile
def adam(
    row: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    step: int,
    lr: float,
    max_norm: float,
) -> None:
    """Clip one seed's gradient to `max_norm`, and take Adam's step number `step`."""
    squares = ZERO
    for i in range(len(row)):
        squares += gradient[i] * gradient[i]
    clip = np.float32(min(1.0, max_norm / (math.sqrt(squares) + CLIP_EPSILON)))
    correction = math.sqrt(1 - BETA2 ** float(step))
    rate = np.float32(lr * correction / (1 - BETA1 ** float(step)))
    epsilon = np.float32(ADAM_EPSILON * correction)
    mean, square = moments[0], moments[1]
    for i in range(len(row)):
        g = gradient[i] * clip
        m = mean[i] + np.float32(1 - BETA1) * (g - mean[i])
        v = square[i] + np.float32(1 - BETA2) * (g * g - square[i])
        # The moments of a dead unit would decay into denormal numbers, which are slow.
        mean[i] = ZERO if abs(m) < np.float32(1e-25) else m
        square[i] = ZERO if v < np.float32(1e-30) else v
        row[i] -= rate * m / (np.sqrt(v) + epsilon)


@_compile
def descend(
    weights: np.ndarray,
    moments: np.ndarray,
    sizes: np.ndarray,
    head: np.ndarray,
    x: np.ndarray,
    actions: np.ndarray,
    targets: np.ndarray,
    importance: np.ndarray,
    steps_done: int,
    lr: float,
    max_norm: float,
) -> np.ndarray:
    """Take the steps of `Optimiser.descend`; `x` is `(seeds, updates, views * rows, features)`."""
    seeds, updates, views, rows = actions.shape
    predicted = np.empty(targets.shape, np.float32)
    gradient = np.zeros(weights.shape[1], np.float32)
    scratch, errors = _scratch(sizes, views * rows), _scratch(sizes, views * rows)
    spare = np.empty((3, max(len(gradient), errors.shape[1])), np.float32)
    error = _outputs(errors, sizes, len(sizes) - 2, views * rows)
    for seed in range(seeds):
        for update in range(updates):
            taken = actions[seed, update]
            outputs = _forward(weights[seed], sizes, x[seed, update], scratch)
            for i in range(rows):
                q = ZERO
                for view in range(views):
                    for j in range(len(head)):
                        q += outputs[view * rows + i, j] * head[j, taken[view, i]]
                predicted[seed, update, i] = q = q / np.float32(views)
                huber_slope = min(max(q - targets[seed, update, i], -ONE), ONE)
                slope = huber_slope * importance[seed, update, i] / np.float32(views * rows)
                for view in range(views):
                    for j in range(len(head)):
                        error[view * rows + i, j] = slope * head[j, taken[view, i]]
            _backward(weights[seed], gradient, sizes, x[seed, update], scratch, errors, spare)
            adam(weights[seed], gradient, moments[seed], steps_done + update + 1, lr, max_norm)
    return predicted
