import io

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch import DQN, Spaces
from symtorch.rl import LoopSettings
from symtorch.rl.collecting.episode import Step
from symtorch.rl.replay.buffer import Replay
from symtorch.rl.replay.priorities import FLOOR, Priorities
from tests.toy_tasks import PointAtTheLight

steps = st.tuples(st.integers(0, 1), st.sampled_from([None, None, "terminated", "truncated"]))


def step(obs, next_obs, env=0, first=False, reward=0.0, terminated=False):
    return Step(env, first, obs, None, 0, reward, next_obs, None, terminated, False)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(steps, min_size=1, max_size=40), st.integers(1, 5), st.integers(4, 30))
def test_n_step_returns_equal_a_walk_along_the_episode(script, n_step, capacity):
    config = LoopSettings(n_step=n_step, gamma=0.5, buffer_size=capacity, batch_size=50)
    replay, first = Replay(Spaces(Box(0, 100, ()), Discrete(2)), config, 2), [True, True]
    for time, (env, end) in enumerate(script):
        replay.add(step(time, time + 0.5, env, first[env], time + 1, end == "terminated"))
        first[env] = bool(end)
    batch = replay.sample(1, np.random.default_rng(0))
    names = ("reward", "terminated", "discount", "obs", "next_obs")
    for reward, terminated, discount, obs, next_obs in zip(
        *(batch[name][0].tolist() for name in names), strict=True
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


@pytest.mark.parametrize("axis", [0, -1])
def test_each_frame_of_a_stack_is_kept_once_and_comes_back_whole(axis):
    frames = np.random.default_rng(0).integers(256, size=(2, 64, 40, 40), dtype=np.uint8)
    stacks = [[np.moveaxis(own[t : t + 4], 0, axis) for t in range(61)] for own in frames]
    spaces = Spaces(Box(0, 255, stacks[0][0].shape, np.uint8), Discrete(2))
    replay, restored = (Replay(spaces, LoopSettings(buffer_size=100), 2) for _ in range(2))
    for time in range(60):
        for env in range(2):
            replay.add(step(stacks[env][time], stacks[env][time + 1], env, first=not time))
    torch.save(replay.state_dict(), file := io.BytesIO())
    assert file.tell() < 1.2 * 108 * 40 * 40
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for name, later in (("obs", 0), ("next_obs", 1)):
        wanted = [stacks[env][time + later] for time in range(10, 60) for env in range(2)]
        np.testing.assert_array_equal(restored.recent(100)[name], wanted)


def test_a_buffer_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match=r"lower agent\.buffer_size"):
        DQN(PointAtTheLight, buffer_size=10**12)
