"""Candidate generators: proposed by moments, and sifted by a model of the dynamics."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from symtorch.diagnose.data.events import REWARD, TERMINATED
from symtorch.diagnose.data.model import Model
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import take
from symtorch.diagnose.discovery.moments import Proposals, measure, propose
from symtorch.diagnose.discovery.variables import Pinned, Values, Variables
from symtorch.diagnose.judging.evidence import MIN_EXERCISE

SIFTING_ROWS = 256
FITTING_ROWS = 8192
PLAUSIBLE_ERROR = 0.25
BEST_KEPT = 4


def candidates(real: Sample, pinned: Pinned, sets: list[np.ndarray]) -> Iterator[dict[str, Any]]:
    """Declarations of the plausible maps that treat the pinned leaves as given, likeliest first.

    None exchanges the rows of one of `sets`, tables `(rows, entries)` of the flat encoding.
    """
    variables = Variables(real.spaces, pinned, sets)
    halves = [np.flatnonzero(real.segment % 2 == half) for half in (0, 1)]
    still, moved = (
        variables.values(take(real.transitions, rows), moved)
        for rows, moved in zip(halves, (False, True), strict=True)
    )
    outcomes = [real.effect[rows][:, [REWARD, TERMINATED]] for rows in halves]
    target, moving = (
        measure(values, outcome[:, 0], outcome[:, 1] != 0)
        for values, outcome in zip((still, moved), outcomes, strict=True)
    )
    allowed = _without_idle(variables.allowed, still, moved)
    proposals = propose(target, moving, allowed, width=min(1024, 2**15 // allowed.shape[1]))
    errors = _model_errors(still, moved, outcomes, proposals)
    limit = max(PLAUSIBLE_ERROR, np.sort(errors)[:BEST_KEPT][-1])
    for index in np.flatnonzero(errors <= limit):
        yield variables.declare(proposals.source[index], proposals.sign[index])


def _without_idle(allowed: np.ndarray, *values: Values) -> np.ndarray:
    """Keep a variable that hardly varies in its place: the data could not test a move of it."""
    before, after = (np.vstack(part) for part in zip(*values, strict=True))
    usual = np.median(before[:: max(1, len(before) // 255)], 0)
    idle = np.count_nonzero((before != usual) | (after != usual), 0) < 2 * MIN_EXERCISE
    allowed = allowed & ~idle & ~idle[:, None]
    allowed[0, idle, idle] = True
    return allowed


def _model_errors(
    still: Values, moved: Values, outcomes: list[np.ndarray], proposals: Proposals
) -> np.ndarray:
    """For each map, how much worse than usual a model predicts its worst effect."""
    rng = np.random.default_rng(0)
    held_out, fitted = np.split(rng.permutation(len(still.before)), [len(still.before) // 8])
    sifted = rng.permutation(len(moved.before))[:SIFTING_ROWS]
    mean, spread = still.before.mean(0), still.before.std(0) + 1e-6

    def problem(before: np.ndarray, after: np.ndarray, outcome: np.ndarray) -> list[torch.Tensor]:
        parts = (before - mean) / spread, np.hstack([after - before, outcome])
        return [torch.from_numpy(each) for each in parts]

    points, effects = problem(*still, outcomes[0])
    model = Model(points[fitted[:FITTING_ROWS]], effects[fitted[:FITTING_ROWS]], features=128)
    unit = torch.maximum(effects.std(0), torch.from_numpy(np.append(spread, [1, 1])).float() / 100)

    def error(points: torch.Tensor, effects: torch.Tensor) -> torch.Tensor:
        return ((effects - model(points)) / unit).abs().clamp(max=1).mean(0)

    usual = error(points[held_out], effects[held_out])
    before, after, outcome = moved.before[sifted], moved.after[sifted], outcomes[1][sifted]
    images = (
        (before[:, at] * sign, after[:, at] * sign) for at, sign in zip(*proposals, strict=True)
    )
    return np.array([float((error(*problem(*each, outcome)) - usual).max()) for each in images])
