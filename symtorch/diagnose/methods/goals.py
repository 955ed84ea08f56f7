"""Exact rewards from a task's `compute_reward`, at goals that random play seldom meets."""

from typing import Any

import numpy as np
import torch

from symtorch.diagnose.data.events import REWARD
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import take
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.diagnose.state.stage import beyond_rounding, telling_rows
from symtorch.environments import layers

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"
ROWS = 1024
LAGS = (0, 1, 2, 4, 8, 16)


class Goals:
    """Gives steps the goals that were reached soon after them, as hindsight replay does."""

    method = "computing the reward"
    exact = True

    def __init__(self, compute_reward: Any, played: Sample) -> None:
        self._compute_reward, rng = compute_reward, np.random.default_rng(0)
        rows = rng.integers(len(played), size=ROWS)
        later = np.minimum(rows + rng.choice(LAGS, ROWS), len(played) - 1)
        steps, seen = take(played.transitions, rows), played.transitions["next_obs"]
        # A symmetry need not hold for goals that the task never sets.
        varies = (seen[DESIRED] != seen[DESIRED][0]).any(0)
        goal = seen[ACHIEVED][later].to(seen[DESIRED].dtype).where(varies, seen[DESIRED][0])
        steps["obs"][DESIRED] = steps["next_obs"][DESIRED] = goal
        steps["reward"] = torch.from_numpy(self._rewards(steps["next_obs"]))
        self.real = Sample(played.spaces, steps)

    @staticmethod
    def of(env: Any, played: Sample) -> Goals | None:
        """None unless the task has a `compute_reward` that gives the rewards that were played."""
        owner = next((layer for layer in layers(env) if hasattr(layer, "compute_reward")), None)
        seen = played.transitions["next_obs"]
        if owner is None or not isinstance(seen, dict) or not {ACHIEVED, DESIRED} <= seen.keys():
            return None
        rows = telling_rows(played, ROWS // 4)
        try:
            goals = Goals(owner.compute_reward, played)
            computed = goals._rewards(take(seen, rows))
        except KeyError, TypeError, ValueError, RuntimeError:  # It needs more than the goals.
            return None
        agrees = np.isclose(computed, played.effect[rows, REWARD], atol=1e-5).mean() > 0.99
        return goals if agrees else None

    def compare(self, mapped: Sample) -> Comparison:
        gap, every = np.zeros_like(mapped.effect), np.arange(len(mapped))
        computed = self._rewards(mapped.transitions["next_obs"]).astype(np.float32)
        gap[:, REWARD] = beyond_rounding(mapped.effect[:, REWARD], computed)
        return Comparison(mapped, every, gap, every)

    def _rewards(self, obs: dict[str, Any]) -> np.ndarray:
        pairs = zip(obs[ACHIEVED].numpy(), obs[DESIRED].numpy(), strict=True)
        return np.array(
            [np.asarray(self._compute_reward(*pair, {}), float).item() for pair in pairs]
        )
