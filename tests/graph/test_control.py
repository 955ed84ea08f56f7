import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch.envs.graph_mdp import GraphMDP
from symtorch.graph import FiniteMDP, OptionsAgent, Plan, policy_iteration, successor_representation
from symtorch.graph.successor.exact import ExactSR


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.sampled_from([0.0, 0.5, 0.95]))
def test_policy_iteration_reaches_value_iterations_optimum(seed, tree, ties, gamma):
    graph = (
        nx.barabasi_albert_graph(25, 1, seed) if tree else nx.gnp_random_graph(25, 0.08, seed, True)
    )
    rewards = np.random.default_rng(seed).normal(size=25)
    env = GraphMDP(graph, rewards.round() if ties else rewards)
    values = policy_iteration(env.edge_index, env.rewards, gamma).values(env.rewards)
    np.testing.assert_allclose(values, FiniteMDP.from_env(env).optimal_q(gamma).max(1), atol=1e-9)


def test_a_plan_values_new_rewards_with_no_new_factorisation(monkeypatch):
    env = GraphMDP()
    plan = policy_iteration(env.edge_index, env.rewards, 0.9)
    monkeypatch.setattr(ExactSR, "__init__", None)
    rewards = torch.tensor(np.random.default_rng(1).normal(size=(100, 3)))
    step = torch.eye(100).double()[plan.policy]
    expected = torch.linalg.solve(torch.eye(100) - 0.9 * step, step @ rewards)
    torch.testing.assert_close(plan.values(rewards), expected)


def agent_on(env, gamma):
    sr = successor_representation(env.edge_index, gamma=gamma, method="paper")
    return OptionsAgent(sr, env.rewards)


def test_an_option_starts_at_its_motif_and_ends_on_leaving_it():
    """A path leads to node 3, from which hang two arms; one of them ends in the reward."""
    arms = nx.Graph([(0, 1), (1, 2), (2, 3), (3, 4), (4, 6), (3, 5), (5, 7)])
    agent = agent_on(GraphMDP(arms, {7: 1.0}), 0.9)
    (option,) = agent.options.values()
    assert (option.node, option.policy) == (4, {4: 3, 5: 7, 6: 4, 7: 5})
    node, visits = 6, []
    for _ in range(5):
        following = agent.act(node)
        visits.append((node, agent.running is option))
        node = following
    assert visits == [(6, True), (4, True), (3, False), (5, True), (7, True)]


def test_the_agent_earns_in_the_environment_what_its_plan_predicts():
    env = GraphMDP()
    agent = agent_on(env, 0.8)
    predicted = Plan(env.edge_index, agent.policy, 0.8).values(env.rewards)
    for seed in range(10):
        start = node = env.reset(seed=seed)[0]
        earned = 0.0
        for step in range(120):
            node, reward, *_ = env.step(env.action_to(agent.act(node)))
            earned += 0.8**step * reward
        assert earned == pytest.approx(float(predicted[start]))
