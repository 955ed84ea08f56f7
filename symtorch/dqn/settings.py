"""The settings of DQN."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from symtorch.fields import keeps_rewards
from symtorch.rl.settings import LoopSettings
from symtorch.settings import AnyCase, PositiveShare
from symtorch.symmetry import Symmetry

Width = Annotated[int, Field(ge=1, le=2**14)]
FEWEST_BINS, MOST_BINS = 11, 1024


class DQNSettings(LoopSettings):
    """docs/dqn.md describes each setting. Intervals count environment steps."""

    architecture: Annotated[Literal["auto", "mlp", "cnn"], AnyCase] = "auto"
    channel_axis: Annotated[Literal["auto", "first", "last", "shorter"], AnyCase] = "auto"
    hidden: Annotated[tuple[Width, ...], Field(max_length=32)] | None = None
    pooling: Annotated[Literal["mean", "max", "attention"], AnyCase] = "mean"
    layer_norm: bool = True
    dueling: bool = False
    bins: int = 51
    bfloat16: bool | None = None
    scale_inputs: bool = True
    robust_inputs: bool = True
    scale_values: bool = True

    double: bool = True
    target_every: PositiveInt = 1
    tau: PositiveShare = 0.02
    policy_tau: PositiveShare = 0.002

    lr: PositiveFloat = 1e-3
    max_grad_norm: PositiveFloat = 10.0
    wait_for_reward: bool = True

    def widths(self, for_each_row: bool = False) -> tuple[int, ...]:
        """`hidden` or its default, which is narrower where every row of a set has those units."""
        default = (64, 64) if for_each_row else (128, 128)
        return default if self.hidden is None else self.hidden

    def for_symmetry(self, symmetry: Symmetry | None, method: str) -> Self:
        """Bins cover only the rewards in replay, so mapped rewards need a plain value."""
        settings = super().for_symmetry(symmetry, method)
        if symmetry is None or method == "none" or keeps_rewards(symmetry):
            return settings
        return settings.model_copy(update={"bins": 1, "wait_for_reward": False})

    @field_validator("bins")
    @classmethod
    def _one_or_many(cls, bins: int) -> int:
        if bins != 1 and not FEWEST_BINS <= bins <= MOST_BINS:
            raise ValueError(f"give 1, or from {FEWEST_BINS} to {MOST_BINS}, not {bins}")
        return bins
