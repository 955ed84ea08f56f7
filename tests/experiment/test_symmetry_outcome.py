"""A run always says what became of its symmetry."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import symtorch

MIRROR = {"generators": [{"obs": {"negate": "all"}, "action": {"swap": [0, 1]}}]}


class LateBonus(gymnasium.Env):
    """A walk that pays for being near 0. From its `late`-th step on, the right side pays more."""

    observation_space, action_space = Box(-9, 9, (1,)), Discrete(2)

    def __init__(self, late=10**9, pay=1.0):
        self.left, self.pay = late, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(-3, 4))
        return np.float32([self.place]), {}

    def step(self, action):
        self.place, self.left = self.place + 2 * action - 1, self.left - 1
        reward = -self.pay * abs(self.place) + 50 * (self.left < 0 < self.place)
        return np.float32([self.place]), reward, False, False, {}


gymnasium.register("LateBonus-v0", LateBonus, max_episode_steps=5)


def train(out, **settings):
    shared = {"env": "LateBonus-v0", "symmetry": MIRROR, "workers": 1, "eval": {"every": 0}}
    return symtorch.train(out=out, **shared | {"steps": 300} | settings)


def test_a_true_symmetry_is_confirmed(tmp_path, capsys):
    assert train(tmp_path)["symmetry_confirmed"] is True
    assert "The symmetry was confirmed" in capsys.readouterr().out


def test_the_simulator_settles_what_a_short_run_leaves_open(tmp_path):
    summary = train(tmp_path, env="symtorch/Reach-v0", symmetry="auto", steps=100)
    assert summary["seeds"][0]["symmetry_check"]["verdict"] == "inconclusive"
    assert summary["symmetry_confirmed"] is True


def test_a_false_one_is_refused_before_training(tmp_path):
    with pytest.raises(symtorch.SymmetryError, match="nothing was trained"):
        train(tmp_path / "run", env_kwargs={"late": 0})
    assert not (tmp_path / "run").exists()


def test_one_that_no_reward_has_tested_is_not_confirmed_and_logs_no_violation(tmp_path, capsys):
    summary = train(tmp_path, env_kwargs={"pay": 0})
    assert summary["symmetry_confirmed"] is False
    assert summary["symmetry_check"]["verdict"] == "inconclusive"
    assert "NOT confirmed" in capsys.readouterr().out
    scalars = torch.load(tmp_path / "seed_0/checkpoint.pt")["history"]["scalars"]
    assert scalars[-1][1] == {"symmetry/verdict": 0}


@pytest.fixture
def bonus_in_training_alone(monkeypatch):
    """Starts the bonus once training has taken 1,100 steps, between two regular checks."""
    run = symtorch.rl.ReplayAgent.run

    def run_and_switch(agent, steps):
        if agent.steps >= 1100:
            agent.collector.envs[0].unwrapped.left = 0
        return run(agent, steps)

    monkeypatch.setattr(symtorch.rl.ReplayAgent, "run", run_and_switch)


def test_a_new_reward_is_checked_at_once_and_again_on_resuming(tmp_path, bonus_in_training_alone):
    for resume in (False, True):
        with pytest.raises(symtorch.SymmetryError, match="stopped at step 2,000"):
            train(tmp_path, steps=3000, resume=resume)
    scalars = torch.load(tmp_path / "seed_0/checkpoint.pt")["history"]["scalars"]
    assert [step for step, row in scalars if "symmetry/verdict" in row] == [1000, 1500, 2000, 2000]


def test_a_discovered_one_that_fails_is_dropped(tmp_path, capsys, bonus_in_training_alone):
    train(tmp_path, symmetry="discover", steps=2000)
    summary = train(tmp_path, symmetry="discover", steps=3500, resume=True)
    assert (summary["symmetry_confirmed"], summary["seeds"][0]["symmetry_dropped_at"]) == (
        False,
        2000,
    )
    assert "It failed:" in capsys.readouterr().out
    assert symtorch.load_policy(tmp_path)(np.float32([[-1], [0], [1]])).tolist() == [1, 1, 1]
