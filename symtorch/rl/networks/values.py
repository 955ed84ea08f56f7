"""A network whose outputs are values, and the steps that fit it to targets."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from symtorch.rl.accelerator import Accelerator
from symtorch.rl.losses import bin_centres, cross_entropy, expected_value, hl_gauss, huber
from symtorch.rl.networks.adam import Adam
from symtorch.rl.settings import ValueSettings


class Values(nn.Module):
    """The mean of a network over the views of each row.

    The network gives `bins` logits for each output, over values from -1 to 1, whose expectation is
    the output's *score*; with one bin it gives the score itself. `units` takes scores to values.

    Args:
        network: From each leaf's `(rows * views, ...)` to `(rows * views, outputs, bins)`.
        images: `(views, outputs)`: the output that stands for each one in each view.
        example: Inputs, by which the network's shape is checked.
    """

    images: Tensor
    units: Tensor
    centres: Tensor

    def __init__(
        self, network: nn.Module, images: Tensor, example: Sequence[Tensor], device: torch.device
    ) -> None:
        super().__init__()
        self.network = network.to(device).eval()
        self.bins = _count_bins(self.network, example, images.shape[1])
        self.register_buffer("images", images.to(device), persistent=False)
        self.register_buffer("units", torch.tensor([1.0, 0.0], device=device))
        self.register_buffer("centres", bin_centres(self.bins).to(device), persistent=False)
        self.accelerator: Accelerator | None = None

    def accelerate(self) -> None:
        """Use compiled code where there is some. Call this once the weights lie where they stay."""
        self.accelerator = Accelerator.of(self.network)
        if self.accelerator:
            self.head = self.images.numpy(), self.centres.numpy()

    def logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """`(rows, outputs, bins)`."""
        outputs, views = self.network(inputs), len(self.images)
        if views == 1:
            return outputs
        each_view = torch.arange(views, device=outputs.device)[:, None]
        aligned = outputs.unflatten(0, (-1, views))[:, each_view, self.images]
        # In float64 the order of the terms does not matter, so symmetric actions tie exactly.
        return aligned.sum(1, dtype=torch.float64 if aligned.is_cpu else None).float() / views

    def scores(self, inputs: Sequence[Tensor]) -> Tensor:
        """`(rows, outputs)`."""
        if self.accelerator and not (is_compiling() or inputs[-1].requires_grad):
            return self.accelerator.scores(self.head, inputs)
        return self._score_of(self.logits(inputs))

    def to_values(self, scores: Tensor) -> Tensor:
        scale, centre = self.units
        return torch.addcmul(centre, scores, scale)

    def to_scores(self, values: Tensor) -> Tensor:
        scale, centre = self.units
        return (values - centre) / scale

    def labels(self, scores: Tensor) -> Tensor:
        """What `descend` fits, `(..., bins)`, for the scores that are wanted."""
        return scores[..., None] if self.bins == 1 else hl_gauss(scores, self.centres)

    def descend(
        self,
        adam: Adam,
        inputs: Sequence[Tensor],
        columns: Tensor,
        labels: Tensor,
        importance: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Take a step on each minibatch, and give the loss and the score `(updates, rows)`.

        Args:
            inputs: For each leaf, `(updates * rows * views, ...)`.
            columns: `(updates, rows, branches)`: the outputs to fit.
            labels, importance: `(updates, rows, bins)` and `(updates, rows)`.
        """
        batches = columns, labels, importance
        if self.accelerator:
            return self.accelerator.descend(self.head, adam, inputs, *batches)
        by_update = zip(*(each.chunk(len(columns)) for each in inputs), strict=True)
        self.network.train()
        results = [self._step(adam, *each) for each in zip(by_update, *batches, strict=True)]
        self.network.eval()
        losses, scores = map(torch.stack, zip(*results, strict=True))
        return losses, scores

    def _step(
        self, adam: Adam, inputs: Any, columns: Tensor, label: Tensor, importance: Tensor
    ) -> tuple[Tensor, Tensor]:
        label = label[:, None]
        with torch.enable_grad():
            chosen = self.logits(inputs).take_along_dim(columns[..., None], 1)
            loss = (
                huber(chosen, label.expand_as(chosen))
                if self.bins == 1
                else cross_entropy(chosen, label)
            )
            loss = loss.flatten(1).mean(1)
            adam.descend((importance * loss).mean())
        return loss.detach(), self._score_of(chosen.detach()).mean(1)

    def _score_of(self, logits: Tensor) -> Tensor:
        return logits[..., 0] if self.bins == 1 else expected_value(logits, self.centres)


@torch.no_grad()
def _count_bins(network: nn.Module, example: Sequence[Tensor], outputs: int) -> int:
    shape = network(example).shape
    if len(shape) != 3 or shape[1] != outputs:
        raise ValueError(
            f"the network must return (rows, {outputs}) Q-values, or (rows, {outputs}, bins) "
            f"logits, not {(*shape[:2], *shape[2:][shape[-1] == 1 :])}"
        )
    return ValueSettings(bins=shape[2]).bins
