"""From a last layer's outputs to values and losses, compiled."""

from typing import Any

import numpy as np

from symtorch.rl.accelerator.layers import ONE, ZERO, inner


@inner
def duel(outputs: np.ndarray, bins: int, backward: bool) -> None:
    """Turn each row's advantages A into A - mean(A) + V, where V is its last `bins` numbers.

    The map is linear, and `backward` applies its transpose to errors.
    """
    actions = outputs.shape[1] // bins - 1
    less_the_mean = -ONE / np.float32(actions)
    gathered, spread = (ONE, less_the_mean) if backward else (less_the_mean, ONE)
    for row in outputs:
        value = row[actions * bins :]
        for action in range(actions):
            own = row[action * bins :]
            for k in range(bins):
                value[k] += gathered * own[k]
        for action in range(actions):
            own = row[action * bins :]
            for k in range(bins):
                own[k] += spread * value[k]


@inner
def mean_of_views(
    outputs: np.ndarray, images: np.ndarray, row: int, column: int, total: np.ndarray, mean: Any
) -> None:
    views, bins = len(images), len(total)
    for k in range(bins):
        total[k] = 0
    for view in range(views):
        own = outputs[row * views + view, images[view, column] * bins :]
        for k in range(bins):
            total[k] += own[k]
    for k in range(bins):
        mean[k] = total[k] / views


@inner
def _exp(x: np.float32) -> np.float32:
    """e^x for x ≤ 0, by Taylor's series and squaring, which vectorise where `np.exp` does not."""
    y, power = max(x, np.float32(-32)) / np.float32(32), ONE
    for term in range(9, 0, -1):
        power = ONE + power * y * np.float32(1 / term)
    for _ in range(5):
        power *= power
    return power


@inner
def softmax(logits: np.ndarray, centres: np.ndarray, chances: np.ndarray) -> tuple[Any, Any]:
    """Fill in `chances`, and give the expected value and log Σ exp(logits)."""
    top, total, score = logits[0], ZERO, ZERO
    for k in range(len(logits)):
        top = logits[k] if logits[k] > top else top
    for k in range(len(logits)):
        chances[k] = weight = _exp(logits[k] - top)
        total += weight
        score += weight * centres[k]
    for k in range(len(logits)):
        chances[k] /= total
    return score / total, top + np.log(total)


@inner
def loss_of(
    logits: np.ndarray, label: np.ndarray, centres: np.ndarray, slope: np.ndarray
) -> tuple[float, float]:
    """`huber` for one bin and else `cross_entropy`, with the score; fills in its derivative."""
    if len(logits) == 1:
        error = logits[0] - label[0]
        slope[0] = min(max(error, -ONE), ONE)
        return slope[0] * (error - slope[0] / np.float32(2)), logits[0]
    score, loss = softmax(logits, centres, slope)
    for k in range(len(logits)):
        loss -= label[k] * logits[k]
        slope[k] -= label[k]
    return loss, score
