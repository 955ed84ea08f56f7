"""A network that shares its weights across interchangeable rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from symtorch.nn.features import Kinds, as_kinds
from symtorch.nn.set_layout import SetLayout
from symtorch.symmetry import ComposedSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.composed.resizing import Resizing
from symtorch.symmetry.composed.sizes import OtherSizes
from symtorch.text import suggest

Pooling = Literal["mean", "max", "softmax", "attention"]
ATTENTION_HEADS = 4


class SetNetwork(nn.Module):
    """An equivariant network for a group of permutations, which takes any number of rows.

    Each layer maps row i of each set to `activation(A hᵢ + B c + b)`, where the context c joins the
    entries outside the sets with each set's pooled rows, as in Deep Sets (Zaheer et al., 2017).
    Outputs that move with a row are read from it, and the others from the last context. The
    network is averaged over any generators, at their order times the cost.

    Args:
        symmetry: Permutations, with or without generators. For shifts or rotations as well, put a
            `Quotient` first, and pass its `remaining`.
        outputs: As for `EquivariantMLP`; the result is `(*batch, size)`.
        hidden: The widths.
        activation: Makes a module.
        inputs: What `forward` takes: "obs", or `("obs", "action")` for a critic.
        channels: Gives this many numbers for each output, such as the bins of a value:
            `(*batch, size, channels)`.
        pooling: "mean" and "max" pool at every layer. "softmax" keeps the rows apart through the
            hidden layers, and then weighs each by a learned score, which suits tasks where few rows
            matter at a time. These cost in proportion to the rows. "attention" also lets each row
            attend to every other, at the square of their number.
        layer_norm: Normalises each row before each activation.

    Attributes:
        heads: The linear layers that give the outputs.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        outputs: Kinds,
        hidden: Sequence[int] = (64, 64),
        activation: Callable[[], nn.Module] = nn.ReLU,
        *,
        inputs: Kinds = "obs",
        channels: int | None = None,
        pooling: Pooling = "mean",
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        _require_sets(symmetry, as_kinds(inputs), hidden, pooling)
        self.channels, self.pooling = channels, pooling
        self._layout = layout = SetLayout(
            as_composed(symmetry), as_kinds(inputs), as_kinds(outputs)
        )
        self._other_sizes: OtherSizes[SetLayout] = OtherSizes(symmetry)

        def finish(width: int) -> nn.Module:
            return nn.Sequential(nn.LayerNorm(width), activation()) if layer_norm else activation()

        widths, outside, self.layers = layout.read.widths, layout.read.outside, nn.ModuleList()
        apart = pooling == "softmax"
        for width in hidden:
            context = outside if apart else outside + sum(widths)
            self.layers.append(_SetLayer(widths, context, width, finish, pooling == "attention"))
            widths = [width] * len(widths)
        self.scores = nn.ModuleList(nn.Linear(each, 1, bias=False) for each in widths if apart)
        self.meeting = None
        if apart and any(layout.write.widths):  # A row's own output may depend on the others.
            self.meeting = _SetLayer(widths, outside + sum(widths), hidden[-1], finish)
        sizes = [size * (channels or 1) for size in (*layout.write.widths, layout.write.outside)]
        self.heads = nn.ModuleList(nn.Linear(hidden[-1], size) for size in sizes if size)
        self.summary = None
        if layout.write.outside:
            first = nn.Linear(outside + sum(widths), hidden[-1])
            self.summary = nn.Sequential(first, finish(hidden[-1]))

    def forward(self, obs: Any, *action: Any) -> Tensor:
        """Apply it to observations `(*batch, *obs_shape)`, and to actions if it takes them."""
        layout = self._other_sizes.find(obs, self._resized_layout) or self._layout
        batch, rows, outside = layout.split((obs, *action), next(self.heads.parameters()).dtype)
        for layer in self.layers:
            rows = layer(rows, outside if self.scores else outside + self._pooled(rows))
        read_out = self.meeting is not None or self.summary is not None
        context = outside + self._pooled(rows) if read_out else []
        if self.meeting is not None:
            rows = self.meeting(rows, context)
        features = [each for each, width in zip(rows, layout.write.widths, strict=True) if width]
        if self.summary is not None:
            features.append(self.summary(_joined(context)))
        pieces = [head(each) for head, each in zip(self.heads, features, strict=True)]
        output = layout.join(pieces, self.channels or 1)
        return output.reshape(*batch, *output.shape[1 : 3 if self.channels else 2])

    def _pooled(self, rows: list[Tensor]) -> list[Tensor]:
        if self.pooling == "softmax":
            scored = zip(rows, self.scores, strict=True)
            return [(x * score(x).softmax(1)).sum(1) for x, score in scored]
        return [each.amax(1) if self.pooling == "max" else each.mean(1) for each in rows]

    def _resized_layout(self, group: ComposedSymmetry, _: Resizing) -> SetLayout:
        return SetLayout(group, self._layout.inputs, self._layout.outputs)


class _SetLayer(nn.Module):
    def __init__(
        self,
        widths: list[int],
        context: int,
        width: int,
        finish: Callable[[int], nn.Module],
        attends: bool = False,
    ) -> None:
        super().__init__()
        self.own = nn.ModuleList(nn.Linear(each, width, bias=not context) for each in widths)
        self.shared = nn.ModuleList(nn.Linear(context, width) for _ in widths if context)
        self.finish = nn.ModuleList(finish(width) for _ in widths)
        self.attention = None
        if attends:
            heads = math.gcd(width, ATTENTION_HEADS)
            self.attention = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, rows: list[Tensor], context: list[Tensor]) -> list[Tensor]:
        """`rows` holds `(batch, rows, width)` for each set, and `context` any `(batch, size)`."""
        rows = [own(x) for x, own in zip(rows, self.own, strict=True)]
        if context:
            joined = _joined(context).unsqueeze(1)
            rows = [x + shared(joined) for x, shared in zip(rows, self.shared, strict=True)]
        rows = [finish(x) for x, finish in zip(rows, self.finish, strict=True)]
        if self.attention is None:
            return rows
        tokens = torch.cat(rows, 1)
        tokens = tokens + self.attention(tokens, tokens, tokens, need_weights=False)[0]
        return list(tokens.split([each.shape[1] for each in rows], 1))


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def _require_sets(
    symmetry: Symmetry, inputs: tuple[str, ...], hidden: Sequence[int], pooling: str
) -> None:
    symmetry.require_symmetric_rewards("a set network")
    if not symmetry.permutes_rows:
        raise SymmetryError(
            "a set network needs a `permutation`; for generators, use EquivariantMLP"
        )
    if not symmetry.can_tie_weights:
        raise SymmetryError(
            "a set network ties permutations and generators alone: map observations by "
            'Quotient(symmetry, keep=("generators", "permutation")), and pass its `remaining`'
        )
    if inputs not in (("obs",), ("obs", "action")):
        raise SymmetryError(f"a set network takes 'obs', or ('obs', 'action'), not {inputs}")
    if min(hidden, default=0) < 1:
        raise SymmetryError(f"a set network needs hidden layers of at least one unit, not {hidden}")
    if pooling not in get_args(Pooling):
        raise SymmetryError(f"{pooling!r} is no pooling; {suggest(pooling, get_args(Pooling))}")
