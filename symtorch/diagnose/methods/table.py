"""Exact answers from a transition table, as Gymnasium's toy text tasks offer in `P`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import Step, stack_steps
from symtorch.diagnose.methods.comparison import Comparison
from symtorch.symmetry import Spaces
from symtorch.symmetry.catalogue.wrappers import without_transparent_wrappers


def transition_table(env: Any) -> Mapping[int, Any] | None:
    """`P[state][action] = [(chance, next state, reward, terminated), ...]`, unless wrapped."""
    env = without_transparent_wrappers(env)
    table = getattr(env, "P", None)
    discrete = all(isinstance(space, Discrete) for space in Spaces.of(env))
    plain = discrete and not isinstance(env, gymnasium.Wrapper)
    return table if plain and isinstance(table, Mapping) else None


class Table:
    """Lists every transition that can be reached, and compares its chance with its image's."""

    method = "reading the transition table"
    exact = True

    def __init__(self, table: Mapping[int, Any], played: Sample) -> None:
        self._table, self._played = table, played
        self.real = played
        self._chances: list[float] = []

    def prepare(self) -> bool:
        """List the transitions, and say whether the table describes those that were played."""
        try:
            if not self._explains(self._played):
                return False
        except KeyError, IndexError, TypeError, ValueError:
            return False
        states = np.unique(self._played.cause[:, 0]).astype(int).tolist()
        seen, steps = set(states), []
        for state in states:
            for action in range(len(self._table[state])):
                for (after, reward, ended), chance in self._outcomes(state, action).items():
                    steps.append(Step(state, action, reward, after, ended))
                    self._chances.append(chance)
                    if not ended and after not in seen:
                        seen.add(after)
                        states.append(after)
        self.real = Sample(self._played.spaces, stack_steps(self._played.spaces, steps))
        return True

    def compare(self, mapped: Sample) -> Comparison:
        """One pair for each cause: the expected reward and termination, and a misplaced outcome."""
        claims: dict[tuple[int, ...], list[int]] = {}
        for row, cause in enumerate(mapped.cause.astype(int).tolist()):
            claims.setdefault(tuple(cause), []).append(row)
        rows, gaps = zip(*(self._gap(mapped, *claim) for claim in claims.items()), strict=True)
        return Comparison(mapped, np.array(rows), np.array(gaps, np.float32), np.array(rows))

    def _gap(self, mapped: Sample, cause: tuple[int, ...], rows: list[int]) -> tuple[int, Any]:
        outcomes = self._outcomes(*cause)
        true, true_chances = np.array(list(outcomes), float), np.array(list(outcomes.values()))
        claimed, chances = mapped.effect[rows], np.array([self._chances[row] for row in rows])
        surplus = {
            state: chances[claimed[:, 0] == state].sum() - true_chances[true[:, 0] == state].sum()
            for state in {*claimed[:, 0], *true[:, 0]}
        }
        row = max(rows, key=lambda each: surplus[mapped.effect[each, 0]])
        gap = chances @ claimed - true_chances @ true
        short = min(surplus, key=surplus.__getitem__)
        gap[0] = mapped.effect[row, 0] - short if surplus[short] < -1e-9 else 0
        return row, np.where(np.abs(gap) < 1e-6 * np.abs(claimed).max(0).clip(0, 1), 0, gap)

    def _outcomes(self, state: int, action: int) -> dict[tuple[int, float, bool], float]:
        outcomes: dict[tuple[int, float, bool], float] = {}
        for chance, after, reward, ended in self._table[state][action]:
            key = int(after), float(np.float32(reward)), bool(ended)
            if chance > 0:
                outcomes[key] = outcomes.get(key, 0) + chance
        return outcomes

    def _explains(self, played: Sample) -> bool:
        """Whether each outcome came about as often as the table says: `step` may not use it."""
        counts: dict[tuple[int, ...], Counter[tuple[Any, ...]]] = {}
        for cause, effect in zip(played.cause.astype(int), played.effect.tolist(), strict=True):
            counts.setdefault(tuple(cause.tolist()), Counter())[tuple(effect)] += 1
        for key, seen in counts.items():
            outcomes, visits = self._outcomes(*key), seen.total()
            # Hoeffding's bound, at a chance of 1e-8.
            misses = (abs(seen[each] - chance * visits) for each, chance in outcomes.items())
            if seen.keys() - outcomes.keys() or max(misses) > 3.1 * visits**0.5:
                return False
        return True
