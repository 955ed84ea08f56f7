import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from symtorch import Spaces
from symtorch.rl import LoopSettings
from symtorch.rl.collecting.episode import Step
from symtorch.rl.losses import bin_centres, cross_entropy, hl_gauss, huber, td_target
from symtorch.rl.networks.choices import Choices
from symtorch.rl.replay.buffer import Replay
from symtorch.rl.value_range import ValueRange


def test_the_target_and_the_losses_by_hand():
    reward, discount, value = torch.tensor([[1.0, 2.0], [0.5, 0.5], [3.0, torch.inf]])
    assert td_target(reward, discount, torch.tensor([False, True]), value).tolist() == [2.5, 2.0]
    assert huber(torch.tensor([0.5, -3.0]), torch.zeros(2)).tolist() == [0.125, 2.5]
    loss = cross_entropy(torch.tensor([1.0, 3.0]).log(), torch.tensor([0.5, 0.5]))
    assert loss.item() == pytest.approx(-(math.log(0.25) + math.log(0.75)) / 2)


@pytest.mark.parametrize("target", [-1.0, -0.37, 0.0, 0.98, 7.0])
def test_the_histogram_is_a_gaussians_and_keeps_its_mean_at_the_ends_too(target):
    centres = bin_centres(21)
    histogram, width, clipped = hl_gauss(torch.tensor(target), centres), 2 / 14, min(target, 1)
    below = [norm(clipped, 0.75 * width).cdf(centres + side * width / 2) for side in (1, -1)]
    np.testing.assert_allclose(histogram, below[0] - below[1], atol=1e-5)
    assert (histogram @ centres).item() == pytest.approx(clipped, abs=1e-4)


def range_after(rewards, gamma, terminated=True):
    replay = Replay(Spaces(Box(0, 1, ()), Discrete(2)), LoopSettings(gamma=gamma))
    for time, reward in enumerate(rewards, 1):
        last = terminated and time == len(rewards)
        replay.add(Step(0, time == 1, 0, None, 0, reward, 0, None, last, False))
    (found := ValueRange()).follow(replay, len(rewards))
    return found.low, found.high


def test_the_range_of_values_by_hand():
    assert range_after([1] * 5, 0.9) == pytest.approx((0, 10))
    assert range_after([-2] * 5, 0.9, terminated=False) == pytest.approx((-20, 0))
    assert range_after([0, 0, 1e-6], 0.9) == pytest.approx((0, 1e-6))
    assert range_after([0, 5, 0, 0], 1.0) == (0, 10)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=5), st.integers(0, 999))
def test_the_best_legal_action_is_found_among_combinations_and_among_branches(counts, seed):
    rng, space = np.random.default_rng(seed), MultiDiscrete(counts, start=[-1] * len(counts))
    choices = Choices(space)
    legal = [np.r_[rng.random(count - 1) < 0.6, True] for count in counts]
    every = np.stack(np.meshgrid(*map(np.flatnonzero, legal)), -1).reshape(-1, len(counts)) - 1
    scores = torch.from_numpy(rng.random(choices.outputs))
    worth = scores[choices.columns(torch.from_numpy(every))].sum(1)
    found = choices.greedy(scores[None], torch.from_numpy(np.concatenate(legal))[None])
    assert found.tolist() == [every[worth.argmax()].tolist()]
