"""Networks and losses that respect a symmetry."""

from symtorch.nn.average import GroupAverage, mirror_loss
from symtorch.nn.linear import EquivariantLinear
from symtorch.nn.mlp import EquivariantMLP
from symtorch.nn.normalise import SymmetricNorm
from symtorch.nn.recurrent import EquivariantGRU, EquivariantLSTM
from symtorch.nn.sets import SetNetwork

__all__ = [
    "EquivariantGRU",
    "EquivariantLSTM",
    "EquivariantLinear",
    "EquivariantMLP",
    "GroupAverage",
    "SetNetwork",
    "SymmetricNorm",
    "mirror_loss",
]
