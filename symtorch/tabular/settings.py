"""The settings of a tabular learner."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from symtorch.settings import AnyCase, PositiveShare, Settings, Share

Decay = Annotated[float, Field(gt=0, lt=1)]
Algorithm = Annotated[Literal["q_learning", "sarsa"], AnyCase]
Ties = Annotated[Literal["random", "first"], AnyCase]
# Algorithms 1, 2 and 3 of Matei et al.
Method = Literal["none", "orbit", "copy"]


class TabularSettings(Settings):
    """How a table is learned.

    Attributes:
        algorithm: Whether the target takes the best next action, or the one that was chosen.
        lr, lr_decay: A pair's n-th update has the step size `lr / n ** lr_decay`. In a random
            task, the table converges for a decay above 0.5.
        gamma: The discount.
        initial_q: What the table holds at first.
        epsilon_start, epsilon_end, epsilon_steps: The chance of a random action falls in a
            straight line over so many steps.
        epsilon_decay: If set, that chance is `epsilon_decay ** step`, down to `epsilon_end`.
        ties: Which of several equally good actions is taken.
    """

    algorithm: Algorithm = "q_learning"
    lr: PositiveShare = 0.1
    lr_decay: Share = 0.0
    gamma: Share = 0.99
    initial_q: float = 0.0
    epsilon_start: Share = 1.0
    epsilon_end: Share = 0.05
    epsilon_steps: NonNegativeInt = 10_000
    epsilon_decay: Decay | None = None
    ties: Ties = "random"

    @property
    def settling_steps(self) -> float:
        """When the chance of a random action reaches `epsilon_end`, to double precision."""
        if self.epsilon_decay is None:
            return float(self.epsilon_steps)
        return math.log(max(self.epsilon_end, 2.0**-53), self.epsilon_decay)
