"""Seeking out rare rewards and ends, by playing on from the rarest states seen so far."""

import numpy as np

from symtorch.diagnose.data.events import REWARD
from symtorch.diagnose.state.stage import Stage

BURST = 20
ROUNDS = 12
GRIDS = 12
BINS = 8
# How strongly an empty cell is favoured: at 1, every cell would be as likely.
GREED = 3.0


def explore(stage: Stage, until: float) -> None:
    """Record short bursts of play until this share of the budget is spent.

    Each starts from a state that play has reached, so none is one that the task cannot be in.
    """
    player, recording = stage.player, stage.recording
    rng = np.random.default_rng(player.budget.taken)
    columns = stage.sample.obs_columns
    points = np.c_[stage.sample.obs, stage.sample.effect[:, REWARD]]
    for goal in np.linspace(player.budget.spent, until, ROUNDS + 1)[1:]:
        known = len(recording.steps)
        for row in rng.choice(known, known, p=_novelty(points, rng)):
            if player.budget.spent >= goal:
                break
            stage.enter(row)
            recording.steps += player.wander(BURST, recording.note_state)
        if new := recording.steps[known:]:
            points = np.vstack([points, [np.append(columns.encode(s.obs), s.reward) for s in new]])
    stage.update()


def _novelty(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Chances that favour rows in the emptiest cells of coarse grids, each over a few columns."""
    varying = np.flatnonzero(np.ptp(points, 0) > 0)
    if not len(varying):
        return np.full(len(points), 1 / len(points))
    grids = [rng.choice(varying, rng.integers(1, 4)) for _ in range(GRIDS)]
    chances = np.zeros(len(points))
    for grid in grids + [varying[-1:]] * (
        GRIDS // 4
    ):  # The last column is the reward, if it varies.
        values = points[:, grid] - points[:, grid].min(0)
        bins = (values / values.max(0) * (BINS - 1) + rng.random(len(grid))).astype(int)
        cell = bins @ (BINS + 1) ** np.arange(len(grid))
        weight = np.bincount(cell)[cell] ** -GREED
        chances += weight / weight.sum()
    return chances / chances.sum()
