import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import symtorch
from symtorch import DQN, known_symmetry, load_symmetry
from symtorch.envs.dispatch import finish_times
from symtorch.rl.methods import choose_method, quotient_for
from symtorch.tabular import TabularLearner, TabularSettings
from tests.toy_tasks import TRAPDOOR_MIRROR, Dials, Trapdoor

QUICK = {"hidden": [32, 32], "n_step": 1, "lr": 4e-3, "warmup": 50, "bins": 21, "policy_tau": 0.02}


def trained(task, steps, **settings):
    env = gymnasium.make(f"symtorch/{task}-v0")
    agent = DQN(env, known_symmetry(env), **QUICK | settings)
    agent.learn(steps)
    return agent


@pytest.mark.parametrize(
    ("declared", "own_network", "method"),
    [
        ({"permutation": {"obs": {"axis": 0}, "action": "all"}}, False, "equivariant"),
        ({"permutation": {"obs": {"axis": 0}, "action": "all"}}, True, "quotient"),
        ({"translation": {"obs": [0]}}, False, "quotient"),
        ({"rotation": {"obs": [[0, 1]], "action": []}}, False, "quotient"),
        ({"generators": [{"obs": {"negate": [0]}, "action": {}}]}, False, "equivariant"),
    ],
)
def test_the_default_method_suits_the_group(declared, own_network, method):
    spaces = symtorch.Spaces(Box(-np.inf, np.inf, (3, 2)), gymnasium.spaces.Discrete(3))
    assert choose_method(None, load_symmetry(declared, spaces), own_network) == method


def test_reacher_is_folded_by_all_its_turns_and_keeps_the_mirror():
    listed = known_symmetry(gymnasium.make("Reacher-v5"))
    assert (listed.order, choose_method("auto", listed)) == (8, "quotient")
    assert quotient_for(listed, own_network=False, most_views=8).remaining.order == 2


def test_a_set_network_learns_ten_servers_in_400_steps_and_acts_on_a_hundred(tmp_path):
    agent = trained("Dispatch", 400, gamma=0.5)
    assert agent.evaluate(40).mean() > -60
    symtorch.save_policy(agent.policy(), tmp_path / "policy.pt")
    policy, many = (
        symtorch.load_policy(tmp_path),
        gymnasium.make("symtorch/Dispatch-v0", servers=100),
    )
    obs = np.stack([many.reset(seed=seed)[0] for seed in range(50)])
    times = finish_times(obs)
    assert (times[range(50), policy(obs)] < np.quantile(times, 0.1, axis=1)).all()
    assert (policy(obs, action_mask=np.eye(100)[[97] * 50]) == 97).all()


@pytest.mark.parametrize(
    ("task", "method"),
    [("Reach", "quotient"), ("Dispatch", "quotient"), ("Dispatch", "equivariant")],
)
def test_saved_and_exported_policies_are_equivariant_on_raw_observations(tmp_path, task, method):
    agent = trained(task, 100, method=method)
    symtorch.save_policy(agent.policy(), tmp_path / "policy.pt")
    policy, symmetry = symtorch.load_policy(tmp_path), agent.symmetry
    symtorch.export_policy(policy, tmp_path / "policy.pt2")
    obs = agent.agents[0].replay.recent(20)["next_obs"]
    element = symmetry.draw((20,), torch.Generator().manual_seed(0))
    there = policy.q_values(symmetry.map_obs(element, obs))
    wanted = symmetry.map_action_indexed(element, policy.q_values(obs))
    torch.testing.assert_close(there, wanted, atol=1e-2, rtol=1e-3)
    assert torch.equal(torch.export.load(tmp_path / "policy.pt2").module()(obs), policy(obs))


def test_a_quotient_learns_to_reach_with_n_step_returns():
    agent = trained("Reach", 1500, gamma=0.8, n_step=3, epsilon_steps=500)
    assert agent.evaluate(20).mean() > -8


def test_each_end_of_a_transition_has_its_mask_in_its_own_frame():
    env = Trapdoor()
    agent = DQN(env, load_symmetry(TRAPDOOR_MIRROR, env), method="quotient", **QUICK, gamma=0.8)
    agent.learn(1200)
    q = agent.policy().q_values([0, 1, 2])
    np.testing.assert_allclose([q[0, 0], q[1, 1], q[2].max()], [-1, -1, -0.8], atol=0.03)


def test_a_set_network_gives_each_row_its_own_action():
    env, rows = Dials([3] * 5), {"permutation": {"obs": "all", "action": "all"}}
    agent = DQN(env, load_symmetry(rows, env), **QUICK, epsilon_end=1)
    agent.learn(600)
    assert agent.evaluate(30).min() == 1


def test_a_table_shares_across_a_small_permutation_group():
    class Pick(Dials):
        def __init__(self):
            super().__init__([2] * 3)
            self.action_space = gymnasium.spaces.Discrete(3)

        def reset(self, *, seed=None):
            return np.array([0, -1, -1]), {}

        def step(self, action):
            return np.array([0, -1, -1]), float(action == 0), True, False, {}

    orders = load_symmetry({"permutation": {"obs": "all", "action": "all"}}, env := Pick())
    learner = TabularLearner(env, TabularSettings(lr=1), orders)
    learner.train(30)
    assert [learner.greedy(np.roll([0, -1, -1], by)) for by in range(3)] == [0, 1, 2]
