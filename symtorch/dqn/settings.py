"""The learner's settings, and the choice of method."""

from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from symtorch.settings import AnyCase, PositiveShare, Settings, Share
from symtorch.symmetry import FiniteSymmetry, Symmetry
from symtorch.text import suggest

Method = Literal["none", "random", "orbit", "equivariant"]
Width = Annotated[int, Field(ge=1, le=2**14)]

# Methods that list the group cost its order in time; past this, the default draws from it.
LARGEST_LISTED_BY_DEFAULT = 8


class DQNSettings(Settings):
    """docs/dqn.md describes each setting. Intervals count environment steps."""

    architecture: Annotated[Literal["auto", "mlp", "cnn"], AnyCase] = "auto"
    hidden: Annotated[tuple[Width, ...], Field(max_length=32)] = (64, 64)
    dueling: bool = True
    scale_inputs: bool = True
    scale_values: bool = True

    gamma: Share = 0.99
    n_step: PositiveInt = 3
    double: bool = True
    target_every: PositiveInt = 1
    tau: PositiveShare = 0.02

    lr: PositiveFloat = 1e-3
    max_grad_norm: PositiveFloat = 10.0
    batch_size: Annotated[int, Field(ge=1, le=2**16)] = 64
    warmup: NonNegativeInt = 200
    train_every: PositiveInt = 8
    updates: PositiveInt = 8

    buffer_size: PositiveInt = 100_000
    prioritised: bool = False
    priority_alpha: Share = 0.6
    priority_beta: Share = 0.5

    epsilon_start: Share = 1.0
    epsilon_end: Share = 0.05
    epsilon_steps: PositiveInt = 1000
    random_hold: Annotated[float, Field(ge=1)] = 1.0


def choose_method(method: str | None, symmetry: Symmetry | None) -> str:
    """The method that was asked for, checked against the symmetry, or else the best that fits."""
    if method is None:
        if symmetry is None or symmetry.order == 1:
            return "none"
        small = isinstance(symmetry, FiniteSymmetry) and symmetry.order <= LARGEST_LISTED_BY_DEFAULT
        return "equivariant" if small and symmetry.relabel is None else "random"
    if method not in get_args(Method):
        raise ValueError(f"unknown method {method!r}; {suggest(method, get_args(Method))}")
    if method == "none":
        return method
    if symmetry is None or symmetry.order == 1:
        raise ValueError(f"method={method} needs a symmetry: declare one, or use method=none")
    if method != "random":
        symmetry.require_finite(f"method={method}")
    if method == "equivariant":
        symmetry.require_symmetric_rewards("method=equivariant")
        if not isinstance(symmetry, FiniteSymmetry):
            raise ValueError("method=equivariant needs a group declared by generators: use orbit")
    return method
