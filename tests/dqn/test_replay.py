import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TransformObservation
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch import DQN
from symtorch.dqn import DQNSettings
from symtorch.dqn.priorities import FLOOR, Priorities
from symtorch.dqn.replay import Replay
from tests.toy_tasks import Counter, PointAtTheLight

steps = st.tuples(st.integers(0, 1), st.sampled_from([None, None, "terminated", "truncated"]))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(steps, min_size=1, max_size=40), st.integers(1, 5), st.integers(4, 30))
def test_n_step_returns_equal_a_walk_along_the_episode(script, n_step, capacity):
    config = DQNSettings(n_step=n_step, gamma=0.5, buffer_size=capacity, batch_size=50)
    replay = Replay(Box(0, 100, ()), config, lanes=2)
    for time, (lane, end) in enumerate(script):
        replay.add(lane, [time], 0, time + 1, [time + 0.5], end == "terminated")
        if end:
            replay.end_episode(lane)
    columns = replay.sample(1, np.random.default_rng(0))
    for _, reward, terminated, discount, _, obs, next_obs in zip(
        *(c[0] for c in columns), strict=True
    ):
        assert obs >= len(script) - capacity
        walk = []
        for time in range(int(obs), len(script)):
            if script[time][0] == script[int(obs)][0] and len(walk) < n_step:
                walk.append(time)
                if script[time][1]:
                    break
        assert reward == sum(0.5**k * (time + 1) for k, time in enumerate(walk))
        assert (discount, next_obs) == (0.5 ** len(walk), walk[-1] + 0.5)
        assert terminated == (script[walk[-1]][1] == "terminated")


def test_rows_are_drawn_in_proportion_to_priority_and_weighted_against_it():
    priorities = Priorities(capacity=7, alpha=0.5, beta=1.0)
    priorities.update(np.arange(3), np.array([1.0, 4.0, 9.0]) - FLOOR)
    priorities.admit(np.array([3]))
    rows, weights = priorities.sample((1, 40_000), np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(rows[0]) / 40_000, np.array([1, 2, 3, 3]) / 9, atol=0.01)
    np.testing.assert_allclose(weights, 1 / np.array([1, 2, 3, 3])[rows], rtol=1e-6)


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_no_stored_step_spans_two_episodes(mode):
    makers = [lambda: Counter(3), lambda: Counter(4, terminate=True)]
    if mode is AutoresetMode.SAME_STEP:
        # Gymnasium itself loses the last observation here if its array is reused.
        makers = [lambda make=make: TransformObservation(make(), np.copy, None) for make in makers]
    if mode is None:
        agent = DQN(lambda: makers.pop()(), num_envs=2, warmup=100)
    else:
        agent = DQN(SyncVectorEnv(makers, autoreset_mode=mode), warmup=100)
    (progress,) = agent.learn(60)
    stored = agent.members[0].replay.recent(60)
    assert (stored["next_obs"] == stored["obs"] + 1).all()
    assert (stored["terminated"] == (stored["next_obs"][:, 0] == 4)).all()
    assert (stored["reward"] == 1).all()
    assert set(progress.returns) == {3, 4}


def test_images_stay_uint8():
    assert DQN(PointAtTheLight).members[0].replay.obs[0].dtype == np.uint8


def test_a_buffer_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match=r"lower agent\.buffer_size"):
        DQN(PointAtTheLight, buffer_size=10**12)
