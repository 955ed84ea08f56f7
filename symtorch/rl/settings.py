"""The settings of the loop round a learner, and those that DQN and SAC share."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from symtorch.fields import keeps_rewards
from symtorch.nn.sets import Pooling
from symtorch.rl.methods import LARGEST_AVERAGED
from symtorch.settings import AnyCase, PositiveShare, Settings, Share
from symtorch.symmetry import Symmetry

Width = Annotated[int, Field(ge=1, le=2**14)]
FEWEST_BINS, MOST_BINS = 11, 1024
RELABELLED_SHARE = 0.8


class LoopSettings(Settings):
    """docs/reference/config.md describes each setting. Intervals count environment steps."""

    gamma: Share = 0.99
    n_step: PositiveInt = 3
    cut_at_random: bool | None = None
    batch_size: Annotated[int, Field(ge=1, le=2**16)] = 64
    warmup: NonNegativeInt = 200
    wait_for_reward: bool = False
    train_every: PositiveInt = 8
    updates: PositiveInt = 8

    buffer_size: PositiveInt = 100_000
    prioritised: bool = False
    priority_alpha: Share = 0.6
    priority_beta: Share = 0.5
    hindsight: Share | None = None
    hindsight_redraws: Annotated[int, Field(ge=0, le=64)] = 4

    epsilon_start: Share = 1.0
    epsilon_end: Share = 0.05
    epsilon_steps: PositiveInt = 1000
    random_hold: Annotated[float, Field(ge=1)] = 1.0

    def for_symmetry(self, symmetry: Symmetry | None, method: str) -> Self:
        """These settings, with single steps where mapped transitions are relabelled."""
        if symmetry is None or symmetry.relabel is None or method == "none":
            return self
        if "n_step" in self.model_fields_set and self.n_step != 1:
            raise ValueError("a symmetry of the dynamics alone relabels single steps: use n_step=1")
        return self.model_copy(update={"n_step": 1})

    @field_validator("hindsight", mode="before")
    @classmethod
    def _true_is_the_usual_share(cls, share: Any) -> Any:
        return RELABELLED_SHARE if share is True else share


class ValueSettings(LoopSettings):
    """For a learner that fits values to targets from a trailing network."""

    architecture: Annotated[Literal["auto", "mlp", "cnn"], AnyCase] = "auto"
    channel_axis: Annotated[Literal["auto", "first", "last", "shorter"], AnyCase] = "auto"
    hidden: Annotated[tuple[Width, ...], Field(max_length=32)] | None = None
    pooling: Annotated[Pooling, AnyCase] = "mean"
    quotient_views: Annotated[int, Field(ge=1, le=LARGEST_AVERAGED)] = LARGEST_AVERAGED
    layer_norm: bool = True
    bins: int = 51
    scale_inputs: bool = True
    robust_inputs: bool = True
    scale_values: bool = True

    target_every: PositiveInt = 1
    tau: PositiveShare = 0.02
    policy_tau: PositiveShare = 0.002

    lr: PositiveFloat = 1e-3
    max_grad_norm: PositiveFloat = 10.0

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
