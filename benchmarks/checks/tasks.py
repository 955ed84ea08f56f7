"""Disguised tasks and faulty maps, for the tests and benchmarks of the checks."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np

from symtorch.symmetry import FiniteSymmetry, SymmetryError, known_symmetry
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import SignedPermutation, check_stays_inside, compose, identity
from symtorch.symmetry.spaces import bounds


class Scrambled(gymnasium.ObservationWrapper):
    """Flattens the observation, shuffles it and flips signs, so that nothing can be looked up."""

    def __init__(self, env: gymnasium.Env, seed: int) -> None:
        super().__init__(gymnasium.wrappers.FlattenObservation(env))
        ends = np.stack(bounds(self.env.observation_space))
        rng, size = np.random.default_rng(seed), ends.shape[1]
        self.disguise = SignedPermutation(
            rng.permutation(size), rng.choice([-1.0, 1.0], size), np.zeros(size)
        )
        low, high = np.sort(self.disguise(ends), 0).astype(np.float32)
        self.observation_space = gymnasium.spaces.Box(low, high)

    def observation(self, observation: Any) -> np.ndarray:
        return self.disguise(observation).astype(np.float32)

    def true_symmetry(self) -> FiniteSymmetry:
        """The catalogue's symmetry, as it looks through the disguise."""
        back = np.argsort(self.disguise.source)
        undo = SignedPermutation(back, self.disguise.sign[back], self.disguise.offset)
        return known_symmetry(self.env).carried_to(
            self, lambda g: JointMap([compose(self.disguise, compose(g.obs[0], undo))], g.action)
        )


class Wind(gymnasium.Wrapper):
    """A steady side wind on CartPole's cart, as a share of the push."""

    def __init__(self, env: gymnasium.Env, share: float) -> None:
        super().__init__(env)
        self.share = share

    def step(self, action: int) -> tuple:
        self.unwrapped.force_mag = 10 * (1 + self.share if action == 1 else 1 - self.share)
        return self.env.step(action)


class FavourRight(gymnasium.Wrapper):
    """Pays 1% more while CartPole's cart is right of the centre."""

    def step(self, action: int) -> tuple:
        obs, reward, *rest = self.env.step(action)
        return obs, reward + 0.01 * (obs[0] > 0), *rest


def faulty_maps(
    true: FiniteSymmetry, obs: np.ndarray, exercised: np.ndarray, seed: int
) -> dict[str, FiniteSymmetry]:
    """The first generator with one sign, one index or the action map wrong.

    A fault lies in `exercised` entries, changes the image of at least 30 rows of `obs`, and stays
    inside the space, since loading a file refuses one that does not. So an image has no wrong sign.
    """
    (right,), action = true.generators[0]
    rng, image = np.random.default_rng(seed), right(obs)
    faults = {"action": JointMap([right], [identity(len(action[0].offset))])}
    for kind in ("sign", "index") * 200:
        if kind in faults:
            continue
        source, sign = right.source.copy(), right.sign.copy()
        pair = rng.choice(exercised, 2, replace=False)
        if kind == "sign":
            sign[pair[0]] *= -1
        else:
            source[pair], sign[pair] = source[pair[::-1]], sign[pair[::-1]]
        wrong = SignedPermutation(source, sign, right.offset)
        try:
            check_stays_inside(wrong, true.observation_space, "obs")
        except SymmetryError:
            continue
        if np.count_nonzero((np.abs(wrong(obs) - image) > 1e-6).any(1)) >= 30:
            faults[kind] = JointMap([wrong], action)
    return {kind: FiniteSymmetry(true, [joint]) for kind, joint in faults.items()}


def elements(symmetry: FiniteSymmetry) -> set[tuple[float, ...]]:
    """Each element of a group, in a form that can be compared."""
    pairs = zip(symmetry.obs.flat_maps, symmetry.action.flat_maps, strict=True)
    return {
        tuple(np.concatenate([each(np.arange(1, len(each.offset) + 1)) for each in pair]))
        for pair in pairs
    }


def tally(verdicts: Iterable[str] | Counter[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())
