"""Recurrent layers whose weights are tied so that they commute with a finite group."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call

from symtorch.nn.features import Features
from symtorch.nn.linear import EquivariantLinear
from symtorch.symmetry import Symmetry, SymmetryError


class EquivariantRNN(nn.Module):
    """A recurrent layer that maps its outputs and its state as the group maps its inputs.

    The group only permutes hidden units, so gates that act on each unit alone commute with it, and
    the zero state is invariant. Calls, shapes and initial weights are those of torch's own layer,
    which does the arithmetic. `EquivariantLinear(symmetry, hidden_size, ...)` reads the outputs.

    Args:
        symmetry: A finite group, declared by generators.
        inputs: As for `EquivariantLinear`: "obs", `("obs", "action")` or a number of hidden units.
        hidden_size: Is rounded up to a multiple of the group's order.
        num_layers, batch_first: As for `nn.GRU`.
    """

    plain_class: ClassVar[type[nn.GRU | nn.LSTM]]
    gates: ClassVar[int]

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
        sources = {f"{k}_l{n}": hidden_size for n in range(num_layers) for k in ("ih", "hh")}
        self.layers = nn.ModuleDict(
            {
                name: nn.ModuleList(
                    EquivariantLinear(symmetry, source, hidden_size) for _ in range(self.gates)
                )
                for name, source in (sources | {"ih_l0": inputs}).items()
            }
        )
        first = self._gates("ih_l0")[0]
        self.input_size, self.hidden_size = first.in_features, first.out_features
        self.num_layers, self.batch_first = num_layers, batch_first
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def forward(self, x: Any, state: Any = None) -> tuple[Any, Any]:
        """The outputs for a sequence of flat inputs, and the state after it."""
        return functional_call(self._weightless().train(self.training), self.dense(), (x, state))

    def dense(self) -> dict[str, Tensor]:
        """The parameters of the equal plain layer, under its names."""
        parameters: dict[str, Tensor] = {}
        for name in self.layers:
            weights, biases = zip(*(gate.dense() for gate in self._gates(name)), strict=True)
            parameters |= {f"weight_{name}": torch.cat(weights), f"bias_{name}": torch.cat(biases)}
        return parameters

    @torch.no_grad()
    def export(self) -> nn.GRU | nn.LSTM:
        """A plain layer with a copy of today's weights."""
        plain = self._weightless()
        plain.load_state_dict(self.dense(), assign=True)
        return plain

    def _gates(self, name: str) -> Any:
        return self.layers[name]

    def _weightless(self) -> nn.GRU | nn.LSTM:
        sizes = self.input_size, self.hidden_size, self.num_layers
        return self.plain_class(*sizes, batch_first=self.batch_first, device="meta")


class EquivariantGRU(EquivariantRNN):
    """An equivariant `nn.GRU`; see `EquivariantRNN` for the arguments."""

    plain_class, gates = nn.GRU, 3


class EquivariantLSTM(EquivariantRNN):
    """An equivariant `nn.LSTM`; see `EquivariantRNN` for the arguments."""

    plain_class, gates = nn.LSTM, 4
