"""The settings of the loop round a learner."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from symtorch.settings import Settings, Share
from symtorch.symmetry import Symmetry


class LoopSettings(Settings):
    """docs/dqn.md describes each setting. Intervals count environment steps."""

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
