"""Networks and losses that respect a symmetry."""

from symtorch.nn.normalise import SymmetricNorm

__all__ = ["SymmetricNorm"]
