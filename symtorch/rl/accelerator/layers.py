"""An MLP's forward and backward passes, compiled: on small layers torch's dispatch outweighs them.

The weights are one vector: each layer's `(inputs, outputs)` matrix, then its bias. `sizes` lists
the widths from the input to the output.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from symtorch.rl.networks.adam import FAST_MATH

NORM_EPSILON = np.float32(1e-5)  # torch's
# With fewer inputs or more units awake, packing those units costs more than it saves.
WIDE, MOSTLY_AWAKE = 96, 0.75
FEW_ROWS = 2
ZERO, ONE = np.float32(0), np.float32(1)

_INNER: dict[str, Any] = FAST_MATH | {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
inner = njit(**_INNER)


class Workspace(NamedTuple):
    """Memory for a pass over some rows; the first axis is the layer."""

    outputs: np.ndarray
    normalised: np.ndarray  # the outputs before the ReLU, under layer normalisation
    inverse_spreads: np.ndarray
    errors: np.ndarray  # the loss's derivative by the outputs before both


@inner
def workspace(sizes: np.ndarray, rows: int) -> Workspace:
    widest = 0
    for layer in range(1, len(sizes)):
        widest = max(widest, sizes[layer])
    memory = np.empty((3, len(sizes) - 1, rows * widest), np.float32)
    return Workspace(memory[0], memory[1], np.empty((len(sizes), rows), np.float32), memory[2])


@inner
def spare_memory(weights: np.ndarray, work: Workspace) -> np.ndarray:
    """The `spare` of `backward`."""
    return np.empty((3, max(len(weights), work.errors.shape[1])), np.float32)


@inner
def matrix(memory: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return memory[: rows * columns].reshape(rows, columns)


@inner
def copy_into(whole: np.ndarray, part: np.ndarray, first_column: int) -> None:
    """numba's own assignment to a slice is slow to compile and to run."""
    for i in range(len(part)):
        own = whole[i, first_column:]
        for j in range(part.shape[1]):
            own[j] = part[i, j]


@inner
def _layer(weights: np.ndarray, sizes: np.ndarray, layer: int) -> tuple[np.ndarray, np.ndarray]:
    start = 0
    for earlier in range(layer):
        start += (sizes[earlier] + 1) * sizes[earlier + 1]
    inputs = sizes[layer]
    block = matrix(weights[start:], inputs + 1, sizes[layer + 1])
    return block[:inputs], block[inputs]


@inner
def forward(
    weights: np.ndarray, sizes: np.ndarray, layer_norm: bool, x: np.ndarray, work: Workspace
) -> np.ndarray:
    for layer in range(len(sizes) - 1):
        product, bias = _layer(weights, sizes, layer)
        x = _times(x, product, matrix(work.outputs[layer], len(x), len(bias)))
        hidden = layer < len(sizes) - 2
        if hidden and layer_norm:
            normalised = matrix(work.normalised[layer], len(x), len(bias))
            _normalise(x, bias, normalised, work.inverse_spreads[layer])
            continue
        floor = ZERO if hidden else np.float32(-np.inf)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                value = x[i, j] + bias[j]
                x[i, j] = floor if value < floor else value
    return x


@inner
def _times(x: np.ndarray, product: np.ndarray, out: np.ndarray) -> np.ndarray:
    """For the few rows of acting, a plain loop that skips zeros is quicker than BLAS."""
    if len(x) > FEW_ROWS:
        return np.dot(x, product, out)
    out.fill(0)
    for i in range(len(x)):
        for k in range(len(product)):
            factor = x[i, k]
            if factor != ZERO:
                for j in range(product.shape[1]):
                    out[i, j] += factor * product[k, j]
    return out


@inner
def _normalise(
    x: np.ndarray, bias: np.ndarray, normalised: np.ndarray, inverse_spreads: np.ndarray
) -> None:
    share = ONE / np.float32(len(bias))
    for i in range(len(x)):
        mean = variance = ZERO
        for j in range(len(bias)):
            mean += x[i, j] + bias[j]
        mean *= share
        for j in range(len(bias)):
            centred = x[i, j] + bias[j] - mean
            variance += centred * centred
        inverse_spreads[i] = inverse = ONE / np.sqrt(variance * share + NORM_EPSILON)
        for j in range(len(bias)):
            normalised[i, j] = value = (x[i, j] + bias[j] - mean) * inverse
            x[i, j] = ZERO if value < ZERO else value


@inner
def _through_norm(error: np.ndarray, normalised: np.ndarray, inverse_spreads: np.ndarray) -> None:
    share = ONE / np.float32(error.shape[1])
    for i in range(len(error)):
        mean = along = ZERO
        for j in range(error.shape[1]):
            mean += error[i, j]
            along += error[i, j] * normalised[i, j]
        mean, along, inverse = mean * share, along * share, inverse_spreads[i]
        for j in range(error.shape[1]):
            error[i, j] = (error[i, j] - mean - normalised[i, j] * along) * inverse


@inner
def _awake_units(error: np.ndarray) -> np.ndarray:
    """The units that some row's error reaches."""
    size = np.zeros(error.shape[1], np.float32)
    for i in range(len(error)):
        for j in range(len(size)):
            size[j] += abs(error[i, j])
    units, count = np.empty(len(size), np.uint32), 0
    for j in range(len(size)):
        units[count] = j
        count += size[j] != ZERO
    return units[:count]


@inner
def _columns(full: np.ndarray, units: np.ndarray, memory: np.ndarray) -> np.ndarray:
    taken = matrix(memory, len(full), len(units))
    for i in range(len(full)):
        for j in range(len(units)):
            taken[i, j] = full[i, units[j]]
    return taken


@inner
def _without_dormant(
    error: np.ndarray, product: np.ndarray, layer_norm: bool, spare: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A layer's errors and weights for its awake units, and those; or all of them, and none.

    Without layer normalisation, half or more of a wide layer's units soon give 0 on every row.
    They pass no gradient, so the products can leave them out.
    """
    awake = _awake_units(error[: len(error) if len(product) >= WIDE and not layer_norm else 0])
    if 0 < len(awake) < MOSTLY_AWAKE * error.shape[1]:
        return _columns(error, awake, spare[0]), _columns(product, awake, spare[1]), awake
    return error, product, awake[:0]


@inner
def backward(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    x: np.ndarray,
    work: Workspace,
    gradient: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill `gradient` after `forward`, given the last layer's `work.errors`."""
    rows = len(x)
    for layer in range(len(sizes) - 2, -1, -1):
        error = matrix(work.errors[layer], rows, sizes[layer + 1])
        inputs = matrix(work.outputs[layer - 1], rows, sizes[layer]) if layer else x
        product = _layer(weights, sizes, layer)[0]
        by_product, by_bias = _layer(gradient, sizes, layer)
        for j in range(len(by_bias)):
            by_bias[j] = ZERO
        for i in range(rows):
            for j in range(len(by_bias)):
                by_bias[j] += error[i, j]
        error, product, awake = _without_dormant(error, product, layer_norm, spare)
        if len(awake):
            by_awake = np.dot(inputs.T, error, matrix(spare[2], len(product), len(awake)))
            for i in range(len(product)):
                for j in range(len(by_bias)):
                    by_product[i, j] = ZERO
                for j in range(len(awake)):
                    by_product[i, awake[j]] = by_awake[i, j]
        else:
            np.dot(inputs.T, error, by_product)
        if layer:
            _to_layer_below(error, product, layer_norm, work, layer - 1)


@inner
def backward_to_inputs(
    weights: np.ndarray,
    sizes: np.ndarray,
    layer_norm: bool,
    rows: int,
    work: Workspace,
    count: int,
    spare: np.ndarray,
) -> np.ndarray:
    """As `backward`, for the derivative by the last `count` inputs and not by the weights."""
    for layer in range(len(sizes) - 2, 0, -1):
        error = matrix(work.errors[layer], rows, sizes[layer + 1])
        error, product, _ = _without_dormant(
            error, _layer(weights, sizes, layer)[0], layer_norm, spare
        )
        _to_layer_below(error, product, layer_norm, work, layer - 1)
    first = _layer(weights, sizes, 0)[0][sizes[0] - count :]
    slopes = np.empty((rows, count), np.float32)
    return np.dot(matrix(work.errors[0], rows, sizes[1]), first.T, slopes)


@inner
def _to_layer_below(
    error: np.ndarray, product: np.ndarray, layer_norm: bool, work: Workspace, layer: int
) -> None:
    rows, width = len(error), len(product)
    below = np.dot(error, product.T, matrix(work.errors[layer], rows, width))
    outputs = matrix(work.outputs[layer], rows, width)
    for i in range(rows):
        for j in range(width):
            below[i, j] *= ONE if outputs[i, j] > ZERO else ZERO
    if layer_norm:
        normalised = matrix(work.normalised[layer], rows, width)
        _through_norm(below, normalised, work.inverse_spreads[layer])
