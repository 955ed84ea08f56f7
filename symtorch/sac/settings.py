"""The settings of SAC."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from symtorch.rl.settings import ValueSettings
from symtorch.settings import AnyCase, PositiveShare, Share


class SACSettings(ValueSettings):
    """docs/reference/config.md describes each setting. Intervals count environment steps."""

    batch_size: Annotated[int, Field(ge=1, le=2**16)] = 128
    buffer_size: PositiveInt = 1_000_000
    epsilon_start: Share = 0.0
    epsilon_end: Share = 0.0
    policy_tau: PositiveShare = 0.005

    critics: Annotated[int, Field(ge=1, le=32)] = 2
    critic_value: Annotated[Literal["min", "mean"], AnyCase] = "min"
    policy_delay: PositiveInt = 2
    weight_decay: Share = 0.0

    temperature: PositiveFloat = 0.002
    temperature_lr: NonNegativeFloat = 0.005
    target_entropy: float = -0.5
    entropy_in_target: bool = True
