"""Rewards and ends that few steps have, and tasks that never pay."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from benchmarks.checks.hard_tasks import Ledge, Puck, Treasure
from symtorch import discover, known_symmetry, load_symmetry, verify
from symtorch.diagnose import Monitor
from symtorch.diagnose.data.transitions import take
from tests.diagnose.toys import record


def mirror(env):
    return load_symmetry({"generators": env.unwrapped.GROUP[:1]}, env)


def forgets_the_goal():
    right = Puck.GROUP[0]
    wrong = right | {"obs": right["obs"] | {"desired_goal": {}}}
    return load_symmetry({"generators": [wrong]}, Puck())


@pytest.mark.parametrize(("exact", "steps"), [(True, 4000), (False, 20_000)])
def test_a_rare_reward_counts_by_its_size(exact, steps):
    assert verify(Ledge(), mirror(Ledge()), steps=steps, exact=exact).verdict == "holds"
    report = verify(Ledge(discount=0.2), mirror(Ledge()), steps=steps, exact=exact)
    assert (report.verdict, report.component) == ("fails", "reward")
    assert report.violation == pytest.approx(0.2, abs=0.03)


def test_a_prize_that_plain_play_misses_is_sought_out():
    robbed = Treasure(robbed=1)
    robbed.length = 8
    assert record(robbed, 4000)["reward"].max() <= 0
    report = verify(robbed, mirror(robbed), steps=30_000)
    assert (report.verdict, report.component) == ("fails", "reward")


def test_compute_reward_speaks_for_goals_that_are_never_met():
    env = Puck()
    env.radius = 1e-4
    assert verify(env, mirror(env), steps=2000).verdict == "holds"
    assert verify(env, forgets_the_goal(), steps=2000).reward.verdict == "fails"
    assert verify(env, forgets_the_goal(), steps=2000, exact=False).verdict == "inconclusive"


def test_no_map_is_kept_while_the_reward_is_always_zero():
    env = wrappers.TransformReward(Ledge(), lambda reward: 0.0)
    report = verify(env, mirror(env), steps=2000)
    assert (report.verdict, report.dynamics.verdict) == ("inconclusive", "holds")
    assert "nothing exercised the reward" in report.cause
    found = discover(env, steps=2000)
    assert found.order == 1
    assert "nothing exercised the reward" in found.to_yaml()


def test_a_constant_reward_is_exercised_by_terminations():
    env = gymnasium.make("CartPole-v1")
    played, monitor = record(env, 4000), Monitor(known_symmetry(env))
    assert monitor.check(played).verdict == "holds"
    assert monitor.check(take(played, ~played["terminated"])).verdict == "inconclusive"


def test_training_finds_a_fault_in_rewards_that_are_long_past():
    env = Ledge(discount=1)
    env.length = 100
    played = record(env, 64_000)
    idle = take(played, np.flatnonzero(played["obs"][:, 0].abs() < 0.5)[:4096])
    played = take(played, played["obs"][:, 0].abs() > 0.5)
    monitor = Monitor(mirror(Ledge()))
    assert monitor.check(idle).verdict == "inconclusive"
    report = monitor.check({key: np.concatenate([played[key], idle[key]]) for key in played})
    assert (report.verdict, report.component) == ("fails", "reward")
