"""DQN's built-in MLP on the CPU, compiled. It gives what the torch code gives, only sooner."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from symtorch.dqn.networks import MLP, flatten
from symtorch.jit import jit
from symtorch.rl.adam import FAST_MATH, Adam, adam_step
from symtorch.rl.kernels import ONE, ZERO, backward, forward, inner, matrix, workspace
from symtorch.symmetry.maps import SignedPermutation

if TYPE_CHECKING:
    from symtorch.dqn.qfunction import QFunction

INPUTS_PER_BLOCK = 128
# numba renews its cache only when this file changes, so a test keeps this digest of the others.
COMPILED_WITH = "2a1ca1bf"


class Accelerator:
    """Stands in for some methods. It views the tensors of `q`, which must change only in place."""

    def __init__(self, q: "QFunction", mlp: MLP) -> None:
        tables = q.views.images.numpy(), q.centres.numpy()
        self.model = mlp.weights.detach().numpy(), mlp.sizes, mlp.layer_norm, mlp.dueling, *tables
        self.tables: Any = _input_tables(q)
        self.general_inputs = q.inputs

    def inputs(self, obs: Any) -> np.ndarray:
        """`QFunction.inputs`, flattened."""
        if self.tables is None:
            return flatten(self.general_inputs(obs)).contiguous().numpy()
        return _inputs(np.ascontiguousarray(obs.numpy()).reshape(len(obs), -1), *self.tables)

    def scores(self, inputs: Any) -> Tensor:
        """`QFunction.scores`."""
        return torch.from_numpy(_scores(*self.model, inputs))

    def best(self, obs: np.ndarray) -> int:
        """`QFunction.act` for one observation with no mask, where there are `tables`."""
        x = _inputs(obs.reshape(1, -1), *self.tables)
        return int(_scores(*self.model, x).argmax())

    def descend(self, adam: Adam, inputs: Any, *batches: Tensor) -> tuple[Tensor, Tensor]:
        """`DQNLearner.descend`, for its `columns`, `labels` and `importance`."""
        x = inputs.reshape(len(batches[0]), -1, inputs.shape[1])
        optimiser = adam.moments.numpy(), int(adam.steps), adam.lr, adam.max_norm
        arrays = (each.contiguous().numpy() for each in batches)
        losses, scores = _descend(*self.model, *optimiser, x, *arrays)
        adam.steps += len(x)
        return torch.from_numpy(losses), torch.from_numpy(scores)


def _input_tables(q: "QFunction") -> tuple[Any, ...] | None:
    """The arguments of `_inputs`, for one array of reals whose entries the group only moves."""
    space, maps = q.encoder.space, q.views.group.obs.flat_maps
    moved = all(isinstance(each, SignedPermutation) for each in maps)
    if not (moved and isinstance(space, Box) and space.dtype in (np.float32, np.float64)):
        return None
    views = [np.stack([getattr(x, name) for x in maps]) for name in ("source", "sign", "offset")]
    if q.encoder.norm is None:
        return *views, np.ones(len(views[0][0])), np.zeros(len(views[0][0])), False
    own: Any = q.encoder.norm.moments["0"]
    return *views, own.scale.numpy().reshape(-1), own.shift.numpy().reshape(-1), q.encoder.squashes


@jit(error_model="numpy")
def _inputs(
    obs: np.ndarray,
    source: np.ndarray,
    sign: np.ndarray,
    offset: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    squash: bool,
) -> np.ndarray:
    views, size = source.shape
    inputs = np.empty((len(obs) * views, size), np.float32)
    for row in range(len(obs)):
        for view in range(views):
            for i in range(size):
                seen = sign[view, i] * obs[row, source[view, i]] + offset[view, i]
                z = np.float32(seen * scale[i] + shift[i])
                if squash:
                    z = np.copysign(np.log(abs(z) + np.hypot(z, ONE)), z)
                inputs[row * views + view, i] = z
    return inputs


@inner
def _duel(outputs: np.ndarray, bins: int) -> None:
    """Turn each row's advantages A into A - mean(A) + V, where V is its last `bins` numbers."""
    actions = outputs.shape[1] // bins - 1
    share = ONE / np.float32(actions)
    for row in outputs:
        value = row[actions * bins :]
        for action in range(actions):
            own = row[action * bins :]
            for k in range(bins):
                value[k] -= share * own[k]
        for action in range(actions):
            own = row[action * bins :]
            for k in range(bins):
                own[k] += value[k]


@inner
def _through_duel(errors: np.ndarray, bins: int) -> None:
    actions = errors.shape[1] // bins - 1
    share = ONE / np.float32(actions)
    for row in errors:
        value = row[actions * bins :]
        for action in range(actions):
            own = row[action * bins :]
            for k in range(bins):
                value[k] += own[k]
        for action in range(actions):
            own = row[action * bins :]
            for k in range(bins):
                own[k] -= share * value[k]


@inner
def _mean_of_views(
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
def _softmax(logits: np.ndarray, centres: np.ndarray, chances: np.ndarray) -> tuple[Any, Any]:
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


@jit(**FAST_MATH)
def _scores(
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
            _duel(outputs, bins)
        for row in range(len(outputs) // views):
            for column in range(columns):
                _mean_of_views(outputs, images, row, column, total, logits)
                score = logits[0] if bins == 1 else _softmax(logits, centres, chances)[0]
                scores[start // views + row, column] = score
    return scores


@inner
def _loss(
    logits: np.ndarray, label: np.ndarray, centres: np.ndarray, slope: np.ndarray
) -> tuple[float, float]:
    """`huber` for one bin and else `cross_entropy`, with the score; fills in its derivative."""
    if len(logits) == 1:
        error = logits[0] - label[0]
        slope[0] = min(max(error, -ONE), ONE)
        return slope[0] * (error - slope[0] / np.float32(2)), logits[0]
    score, loss = _softmax(logits, centres, slope)
    for k in range(len(logits)):
        loss -= label[k] * logits[k]
        slope[k] -= label[k]
    return loss, score


@jit(**FAST_MATH)
def _descend(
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
    spare = np.empty((3, max(len(weights), work.errors.shape[1])), np.float32)
    errors = matrix(work.errors[len(sizes) - 2], rows * views, sizes[-1])
    total, chosen, slope = np.empty(bins), np.empty(bins, np.float32), np.empty(bins, np.float32)
    for update in range(updates):
        outputs = forward(weights, sizes, layer_norm, x[update], work)
        if dueling:
            _duel(outputs, bins)
        errors.fill(0)
        for row in range(rows):
            weight = importance[update, row] / np.float32(rows * branches * views)
            for column in columns[update, row]:
                _mean_of_views(outputs, images, row, column, total, chosen)
                loss, score = _loss(chosen, labels[update, row], centres, slope)
                losses[update, row] += loss / branches
                scores[update, row] += score / branches
                for view in range(views):
                    own = errors[row * views + view, images[view, column] * bins :]
                    for k in range(bins):
                        own[k] = weight * slope[k]
        if dueling:
            _through_duel(errors, bins)
        backward(weights, sizes, layer_norm, x[update], work, gradient, spare)
        adam_step(weights, gradient, moments, steps_done + update + 1, lr, max_norm)
    return losses, scores
