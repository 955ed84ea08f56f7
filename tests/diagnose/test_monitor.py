from functools import cache

import gymnasium
import numpy as np
import pytest
import torch

from benchmarks.checks.tasks import Scrambled, faulty_maps
from symtorch import known_symmetry
from symtorch.diagnose import Monitor
from symtorch.diagnose.data.transitions import take
from tests.diagnose.toys import record


class Leaning(gymnasium.Wrapper):
    """Mostly overrules the action, to balance the pole while driving to the right."""

    def step(self, action):
        _, speed, angle, spin = self.unwrapped.state
        if self.np_random.random() > 0.1:
            action = int(angle + 0.3 * spin + 0.05 * (speed - 0.5) > 0)
        self.taken.append(action)
        return self.env.step(action)


@cache
def leaning_play(seed):
    env = Leaning(gymnasium.make("CartPole-v1"))
    env.taken = []
    return record(env, 4000, seed) | {"action": torch.tensor(env.taken)}


@pytest.mark.parametrize("seed", range(4))
def test_a_lopsided_policy_does_not_stop_a_run(seed):
    monitor = Monitor(known_symmetry(gymnasium.make("CartPole-v1")))
    for rows in (0, 10, 64, 1000, 2000, 4000):
        assert monitor.check(take(leaning_play(seed), slice(rows))).verdict != "fails"


@pytest.mark.parametrize(
    "env_id", ["CartPole-v1", "Acrobot-v1", "LunarLander-v3", "symtorch/GridGoal-v0"]
)
def test_faulty_maps_stop_a_run(env_id):
    env = Scrambled(gymnasium.make(env_id), seed=0)
    played, true = record(env, 4000), env.true_symmetry()
    obs = played["obs"].numpy()
    moving = np.flatnonzero((obs != played["next_obs"].numpy()).mean(0) > 0.02)
    assert Monitor(true).check(played).verdict != "fails"
    for faulty in faulty_maps(true, obs, moving, seed=0).values():
        report = Monitor(faulty).check(played)
        # Negating Acrobot's cosine turns it upside down, where early play never takes it.
        assert report.verdict == ("fails" if report.reach > 0.2 else "inconclusive")


def test_interleaved_rows_from_a_vector_do_not_stop_a_run():
    lanes = [take(leaning_play(seed), slice(1000)) for seed in range(4)]
    rows = {key: torch.stack([each[key] for each in lanes], 1).flatten(0, 1) for key in lanes[0]}
    assert Monitor(known_symmetry(gymnasium.make("CartPole-v1"))).check(rows).verdict != "fails"


def test_a_check_is_repeatable_and_leaves_global_generators_alone():
    monitor, played = Monitor(known_symmetry(gymnasium.make("CartPole-v1"))), leaning_play(0)
    before = torch.get_rng_state(), np.random.get_state()[1:3]  # noqa: NPY002
    assert monitor.check(played) == monitor.check(played)
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[0])
