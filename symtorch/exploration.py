"""Schedules for the chance of a random action, in plain arithmetic that numba can compile."""


def linear_epsilon(step: int, start: float, end: float, steps: float) -> float:
    """A straight line from `start` at step 0 to `end` at `steps`, and `end` from then on."""
    return end if step >= steps else start + (end - start) * step / steps


def geometric_epsilon(step: int, decay: float, end: float) -> float:
    """The ε^k of Matei et al.: `decay ** step`, but never below `end`."""
    return max(decay**step, end)
