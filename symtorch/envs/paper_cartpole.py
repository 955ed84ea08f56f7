"""The cart-pole of Matei et al., Section IV. The compiled learner runs these same functions."""

import math
from typing import Annotated, Any

import gymnasium
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from symtorch.settings import Settings

State = tuple[float, float, float, float]  # position, velocity, angle, angular velocity

# Table I, in SI units.
CART_MASS, POLE_MASS, FRICTION, LENGTH, INERTIA, GRAVITY = 1.0, 0.1, 0.1, 0.3, 0.006, 9.81
# Table II.
ACTION_SPACES = {1: (-1.0, 1.0), 2: (-1.0, 0.0, 1.0), 3: (-1.0, -0.5, 0.5, 1.0)}
GRID = (
    (-1.0, -0.5, -0.25, 0.0, 0.25, 0.5, 1.0),
    (-1.0, 1.0),
    (-0.2094, -0.1571, -0.1047, -0.0524, 0.0, 0.0524, 0.1047, 0.1571, 0.2094),
    (-1.0, 1.0),
)
MAX_POSITION, MAX_ANGLE = 4.0, math.sqrt(2) / 2


class CartPoleConstants(Settings):
    """What the paper leaves out. The defaults were fitted to its failure counts.

    Attributes:
        time_step: Seconds in one Euler step.
        force: Newtons for an action of 1.
        failure_reward: Paid in place of the paper's reward on the step that leaves the bounds.
        start: The mean first state.
        start_noise: Each entry of the first state is uniform within this distance of `start`.
    """

    time_step: Annotated[PositiveFloat, Field(le=1)] = 0.0085
    force: Annotated[PositiveFloat, Field(le=1e4)] = 17.0
    failure_reward: float = -3000.0
    start: State = (0.0, 0.0, 0.0, 0.01)
    start_noise: NonNegativeFloat = 0.001

    def draw_starts(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """First states, `(count, 4)`."""
        return self.start + generator.uniform(-self.start_noise, self.start_noise, (count, 4))


def advance(
    state: State, force: float, time_step: float, failure_reward: float
) -> tuple[State, float, bool]:
    """One Euler step of equations 7 and 8: the next state, its reward, and whether it failed."""
    x, velocity, angle, spin = state
    moment, sin = POLE_MASS * LENGTH, math.sin(angle)
    mass, inertia = CART_MASS + POLE_MASS, INERTIA + moment * LENGTH
    coupling = moment * math.cos(angle)
    push = force - (FRICTION * velocity + moment * spin * spin * sin)
    torque = moment * GRAVITY * sin
    scale = time_step / (mass * inertia - coupling * coupling)
    x, angle = x + time_step * velocity, angle + time_step * spin
    velocity += scale * (inertia * push + coupling * torque)
    spin += scale * (coupling * push + mass * torque)
    failed = abs(x) > MAX_POSITION or abs(angle) > MAX_ANGLE
    reward = 10 - 1000 * angle * angle - 5 * abs(x) - 10 * abs(spin)
    return (x, velocity, angle, spin), failure_reward if failed else reward, failed


class PaperCartPole(gymnasium.Env[np.ndarray, Any]):
    """Keep a pole up for 1000 steps. The observation is `(x, ẋ, θ, θ̇)`.

    It has the paper's equations 7 and 8, the parameters of its Table I, and its reward and bounds.

    Args:
        action_space: Which of the paper's three sets of forces the actions index, from 1 to 3.
        constants: The fields of `CartPoleConstants`.

    Attributes:
        tabular_grid: The paper's 252 states, on which a tabular learner projects observations.
    """

    tabular_grid = GRID

    def __init__(self, action_space: int = 1, **constants: Any) -> None:
        if action_space not in tuple(ACTION_SPACES):
            raise ValueError(f"action_space must be 1, 2 or 3, not {action_space!r}")
        self.constants = CartPoleConstants(**constants)
        self.forces = [self.constants.force * each for each in ACTION_SPACES[action_space]]
        largest = float(np.finfo(np.float32).max)
        self.observation_space = gymnasium.spaces.Box(-largest, largest, (4,), np.float64)
        self.action_space = gymnasium.spaces.Discrete(len(self.forces))
        self.state = np.array(self.constants.start)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        (self.state,) = self.constants.draw_starts(1, self.np_random)
        return self.state.copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self.forces):
            raise ValueError(f"the action must be from 0 to {len(self.forces) - 1}, not {action}")
        constants, force = self.constants, self.forces[action]
        state, reward, failed = advance(
            self.state.tolist(), force, constants.time_step, constants.failure_reward
        )
        self.state = np.array(state)
        return self.state.copy(), reward, failed, False, {}
