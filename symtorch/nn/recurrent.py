"""Recurrent layers whose weights are tied so that they commute with a finite group."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call

from symtorch.nn.features import Features, feature_maps, require_generators
from symtorch.nn.linear import EquivariantLinear
from symtorch.symmetry import FiniteSymmetry, Symmetry, SymmetryError
from symtorch.symmetry.representation import Representation


class EquivariantRNN(nn.Module, ABC):
    """A recurrent layer that maps its outputs and its state as the group maps its inputs.

    The group only permutes hidden units, so gates that act on each unit alone commute with it, and
    the zero state is invariant. Calls, shapes and initial weights are those of torch's own layer.
    `EquivariantLinear(symmetry, hidden_size, ...)` reads the outputs.

    Args:
        symmetry: A finite group, declared by generators.
        inputs: As for `EquivariantLinear`: "obs", `("obs", "action")` or a number of hidden units.
        hidden_size: Is rounded up to a multiple of the group's order.
        num_layers, batch_first: As for `nn.GRU`.
    """

    plain_class: ClassVar[type[nn.GRU | nn.LSTM]]
    gates: ClassVar[int]
    states: ClassVar[int]

    def __init__(
        self,
        symmetry: Symmetry,
        inputs: Features,
        hidden_size: int,
        num_layers: int = 1,
        batch_first: bool = False,
    ) -> None:
        super().__init__()
        if num_layers < 1:
            raise SymmetryError(f"num_layers must be at least 1, not {num_layers}")
        group = require_generators(symmetry, "a recurrent layer")
        self.layers: Any = nn.ModuleList(
            nn.ModuleDict(
                {
                    "ih": _Gates(group, source, hidden_size, self.gates),
                    "hh": _Gates(group, hidden_size, hidden_size, self.gates),
                }
            )
            for source in (inputs, *[hidden_size] * (num_layers - 1))
        )
        first: Any = self.layers[0]
        self.input_size, self.hidden_size = first.ih.in_features, first.hh.in_features
        self.num_layers, self.batch_first, self._order = num_layers, batch_first, group.order
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def forward(self, x: Any, state: Any = None) -> tuple[Any, Any]:
        """The outputs for a sequence of flat inputs, and the state after it."""
        if (before := self._state_for_step(x, state)) is not None:
            return self._step(x, before)
        return functional_call(self._weightless().train(self.training), self.dense(), (x, state))

    def dense(self) -> dict[str, Tensor]:
        """The parameters of the equal plain layer, under its names."""
        return {
            f"{kind}_{name}_l{number}": parameter
            for number, layer in enumerate(self.layers)
            for name, gates in layer.items()
            for kind, parameter in zip(("weight", "bias"), gates.gate_by_gate(), strict=True)
        }

    @torch.no_grad()
    def export(self) -> nn.GRU | nn.LSTM:
        """A plain layer with a copy of today's weights."""
        plain = self._weightless()
        plain.load_state_dict(self.dense(), assign=True)
        return plain

    @staticmethod
    @abstractmethod
    def cell(from_input: Tensor, from_state: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """The next state, output first, from the gates' two terms and the state's last part."""

    def _weightless(self) -> nn.GRU | nn.LSTM:
        sizes = self.input_size, self.hidden_size, self.num_layers
        return self.plain_class(*sizes, batch_first=self.batch_first, device="meta")

    def _state_for_step(self, x: Any, state: Any) -> list[Tensor] | None:
        """The state's parts, if `x` is one step of rows whose images are smaller than the weights.

        Anything else goes to torch's layer, which also explains a shape that does not fit.
        """
        if not isinstance(x, Tensor) or x.ndim not in (2, 3):
            return None
        steps, *rows, size = x.transpose(0, -2).shape if self.batch_first else x.shape
        images = math.prod(rows) * self._order
        if (steps, size) != (1, self.input_size) or not 0 < images <= self.hidden_size:
            return None
        shape = (self.num_layers, *rows, self.hidden_size)
        if state is None:
            return [x.new_zeros(shape)] * self.states
        parts = [state] if isinstance(state, Tensor) else list(state)
        return parts if [each.shape for each in parts] == [shape] * self.states else None

    def _step(self, x: Tensor, before: list[Tensor]) -> tuple[Tensor, Any]:
        """What torch's layer gives, without the dense weights, which take far longer to build."""
        output, after = x.reshape(-1, self.input_size), []
        for number, layer in enumerate(self.layers):
            state = [each[number].reshape(-1, self.hidden_size) for each in before]
            memory = state[-1].unflatten(1, (self._order, -1))
            terms = layer.ih.of_images(output), layer.hh.of_images(state[0])
            after.append(self.cell(*terms, memory))
            output = after[-1][0].flatten(1)
        parts = [torch.stack(each).reshape(before[0].shape) for each in zip(*after, strict=True)]
        return output.reshape(*x.shape[:-1], -1), parts[0] if self.states == 1 else tuple(parts)


class EquivariantGRU(EquivariantRNN):
    """An equivariant `nn.GRU`; see `EquivariantRNN` for the arguments."""

    plain_class, gates, states = nn.GRU, 3, 1

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        reset, keep, _ = (from_input + from_state).sigmoid().chunk(3, -1)
        new = torch.addcmul(from_input.chunk(3, -1)[2], reset, from_state.chunk(3, -1)[2]).tanh()
        return (torch.addcmul(new, keep, memory - new),)


class EquivariantLSTM(EquivariantRNN):
    """An equivariant `nn.LSTM`; see `EquivariantRNN` for the arguments."""

    plain_class, gates, states = nn.LSTM, 4, 2

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        write, keep, new, show = (from_input + from_state).chunk(4, -1)
        memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
        return show.sigmoid() * memory.tanh(), memory


class _Gates(EquivariantLinear):
    """One term of all of a layer's gates. Its outputs are laid out as `(order, gates, units)`."""

    def __init__(self, group: FiniteSymmetry, inputs: Features, width: int, gates: int) -> None:
        super().__init__(group, inputs, gates * -(-width // group.order) * group.order)
        maps, self._blocks = feature_maps(group, inputs), (group.order, gates, -1)
        self._undo = Representation.on_vectors([maps[g] for g in group.inverse.tolist()])

    def gate_by_gate(self) -> list[Tensor]:
        """The dense weight and bias, with their rows in torch's order."""
        blocks = (x.unflatten(0, self._blocks).transpose(0, 1) for x in self.dense())
        return [x.contiguous().flatten(0, 2) for x in blocks]

    def of_images(self, x: Tensor) -> Tensor:
        """The outputs `(rows, order, gates * units)`, from the free weights and each g⁻¹x."""
        images = self._undo.orbit(x)
        if (fixed := self._centres[0]) is not None:
            images = images - fixed.on(x.device, x.dtype)
        outputs = torch.addmm(self.bias, images, self.weight)
        return outputs.unflatten(0, (self._blocks[0], -1)).transpose(0, 1)
