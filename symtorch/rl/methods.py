"""The ways of using a symmetry, and the choice among them."""

from typing import Literal, get_args

from symtorch.symmetry import Quotient, Symmetry
from symtorch.text import suggest

Method = Literal["none", "random", "orbit", "equivariant", "quotient"]

# Averaging a network over a group costs its order in time; past this, the default avoids it.
LARGEST_AVERAGED = 8


def choose_method(method: str | None, symmetry: Symmetry | None, own_network: bool = False) -> str:
    """The method that was asked for, checked against the symmetry, or else the best that fits."""
    if not isinstance(symmetry, Symmetry | None):
        raise ValueError(
            f"expected a symmetry, as from load_symmetry(FILE, env), not {symmetry!r:.80}"
        )
    if method is None or method == "auto":
        return _best(symmetry, own_network)
    if method not in get_args(Method):
        raise ValueError(f"unknown method {method!r}; {suggest(method, get_args(Method))}")
    if method == "none":
        return method
    if symmetry is None or symmetry.order == 1:
        raise ValueError(f"method={method} needs a symmetry: declare one, or use method=none")
    if method == "orbit":
        symmetry.require_listed("method=orbit")
    if method in ("equivariant", "quotient"):
        symmetry.require_symmetric_rewards(f"method={method}")
    if method == "equivariant" and not symmetry.can_tie_weights:
        raise ValueError(
            "method=equivariant needs a finite group declared by `generators` or `permutation`: "
            f"use method={_best(symmetry, own_network)}"
        )
    if method == "quotient" and not symmetry.can_quotient:
        raise ValueError("method=quotient needs a declared group with no scaling: use random")
    return method


def quotient_for(symmetry: Symmetry, own_network: bool, most_views: int) -> Quotient:
    """Fold the largest part of the group away, and leave the network what it uses better."""
    symmetry = symmetry.widest
    finite, infinite = symmetry.finite_part, symmetry.order is None
    assert finite is not None
    keep = {
        "generators": finite.order <= most_views and finite.order != symmetry.order,
        "permutation": infinite and not own_network,
    }
    return Quotient(symmetry, keep=tuple(part for part, kept in keep.items() if kept))


def _best(symmetry: Symmetry | None, own_network: bool) -> str:
    if symmetry is None or symmetry.order == 1:
        return "none"
    symmetry = symmetry.widest
    large = symmetry.order is None or symmetry.permutes_rows
    if symmetry.can_tie_weights and symmetry.permutes_rows and not own_network:
        return "equivariant"
    if symmetry.can_quotient and large:
        return "quotient"
    small = not large and (symmetry.order or 0) <= LARGEST_AVERAGED
    return "equivariant" if small and symmetry.can_tie_weights else "random"
