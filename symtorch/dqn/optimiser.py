"""Gradient steps on the Huber loss, with clipping and Adam, for each seed on its own."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from symtorch.dqn import kernels
from symtorch.dqn.kernels import ADAM_EPSILON, BETA1, BETA2, CLIP_EPSILON
from symtorch.dqn.networks import Stack, StackedMLP, flatten


class Optimiser:
    """Adam on a stack's weights. Nothing in a step waits for the device."""

    def __init__(self, networks: Stack, lr: float, max_norm: float) -> None:
        self.networks, self.lr, self.max_norm = networks, lr, max_norm
        seeds, count = networks.weights.shape
        self.moments = networks.weights.new_zeros(seeds, 2, count)
        self.steps = networks.weights.new_zeros((), dtype=torch.float64)

    def descend(
        self, inputs: Sequence[Tensor], actions: Tensor, targets: Tensor, importance: Tensor
    ) -> Tensor:
        """Take one step for each minibatch in turn, and return the predictions made on the way.

        A prediction is the mean over a row's views of the network's output for that view's action.

        Args:
            inputs: For each leaf, `(seeds, updates * views * rows, ...)`.
            actions: `(seeds, updates, views, rows)`.
            targets, importance: `(seeds, updates, rows)`, as is the result.
        """
        networks, updates = self.networks, targets.shape[1]
        if isinstance(networks, StackedMLP) and networks.compiled:
            x = flatten(inputs).unflatten(1, (updates, -1))
            return self._descend_compiled(networks, x, actions, targets, importance)
        batches = [each.unflatten(1, (updates, -1)) for each in inputs]
        predicted = [
            self._step([x[:, u] for x in batches], actions[:, u], targets[:, u], importance[:, u])
            for u in range(updates)
        ]
        return torch.stack(predicted, 1)

    def _descend_compiled(self, mlp: StackedMLP, *batches: Tensor) -> Tensor:
        x, actions, targets, importance = (each.contiguous().numpy() for each in batches)
        model = mlp.weights.numpy(), self.moments.numpy(), mlp.sizes, mlp.head.numpy()
        predicted = kernels.descend(
            *model, x, actions, targets, importance, int(self.steps), self.lr, self.max_norm
        )
        self.steps += targets.shape[1]
        return torch.from_numpy(predicted)

    def _step(
        self, inputs: Sequence[Tensor], actions: Tensor, targets: Tensor, importance: Tensor
    ) -> Tensor:
        predicted = torch.empty_like(targets)

        def loss(q: Tensor) -> Tensor:
            chosen = q.gather(2, actions.reshape(len(q), -1, 1)).view(actions.shape).mean(1)
            predicted.copy_(chosen.detach())
            return (importance * huber_loss(chosen, targets, reduction="none")).mean(1).sum()

        with torch.enable_grad():
            gradient = self.networks.gradient(inputs, loss)
        self.steps += 1
        self._adam(gradient)
        return predicted

    def _adam(self, gradient: Tensor) -> None:
        """On the CPU, the kernel makes one pass over the weights in place of eight."""
        if not gradient.is_cpu:
            return self._adam_in_torch(gradient)
        rows = (each.numpy() for each in (self.networks.weights, gradient, self.moments))
        for seed in zip(*rows, strict=True):
            kernels.adam(*seed, int(self.steps), self.lr, self.max_norm)

    def _adam_in_torch(self, gradient: Tensor) -> None:
        norm = gradient.norm(dim=1, keepdim=True)
        gradient *= (self.max_norm / (norm + CLIP_EPSILON)).clamp(max=1)
        correction = (1 - BETA2**self.steps).sqrt()
        mean, square = self.moments.unbind(1)
        mean.lerp_(gradient, 1 - BETA1)
        square.lerp_(gradient.square_(), 1 - BETA2)
        spread = torch.sqrt(square, out=gradient).add_(ADAM_EPSILON * correction)
        spread *= (1 - BETA1**self.steps) / correction
        self.networks.weights.addcdiv_(mean, spread, value=-self.lr)
