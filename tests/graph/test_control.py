import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch.envs.graph_mdp import GraphMDP
from symtorch.graph import (
    FiniteMDP,
    OptionsAgent,
    Plan,
    greedy_policy,
    policy_iteration,
    successor_representation,
)
from symtorch.graph.successor.exact import ExactSR
from tests.graph.graphs import grid, mask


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
    plan.values(env.rewards)
    monkeypatch.setattr(ExactSR, "__init__", None)
    rewards = torch.tensor(np.random.default_rng(1).normal(size=(100, 3)))
    step = torch.eye(100).double()[plan.policy]
    expected = torch.linalg.solve(torch.eye(100) - 0.9 * step, step @ rewards)
    torch.testing.assert_close(plan.values(rewards), expected)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_edge_rewards_ends_and_discounts_reach_value_iterations_optimum(seed, undiscounted, ties):
    generator, size = np.random.default_rng(seed), 12
    ring = np.stack([np.arange(size), np.roll(np.arange(size), 1)])
    source, target = edges = np.hstack([ring, generator.integers(size, size=(2, 20))])
    terminal = (generator.random(size) < 0.15) | (np.arange(size) == 0)
    gamma = np.ones(size) if undiscounted else generator.choice([0, 0.5, 0.9], size)
    rewards, paid = (generator.normal(size=n).round(0 if ties else 9) for n in (size, len(source)))
    if undiscounted:  # steps gain and lose, but every cycle loses
        paid = rewards[target] - rewards[source] - np.abs(paid) - 0.5
        rewards = 5 * rewards * terminal
    expected = np.zeros(size)
    for _ in range(300):
        best = np.full(size, -np.inf)
        np.maximum.at(best, source, paid + (rewards + gamma * expected)[target])
        expected = np.where(terminal, 0, best)
    plan = policy_iteration(edges, rewards, gamma, terminal=terminal, edge_reward=paid)
    np.testing.assert_allclose(plan.values(rewards), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 20_000), (90, 90)])
@pytest.mark.parametrize(
    ("gamma", "goal", "cost", "ends"),
    [(0.9, 1, 0, 0), (0.01, 1, 0, 1), (1, 0, 1, 1), (0.6, 0, 1, 1), (0.95, 9, 1, 0)],
)
def test_every_cell_takes_the_shortest_way_to_the_goal(shape, gamma, goal, cost, ends):
    """Most of these values underflow, or level off at the cost of walking for ever."""
    edges, is_goal = grid(*shape), mask(np.prod(shape), np.prod(shape) - 1)
    rewards, terminal = goal * is_goal.double() - cost, is_goal & bool(ends)
    plans = []
    policies = [
        policy_iteration(edges, rewards, gamma, None, plans.append, terminal=terminal).policy
    ]
    sr = successor_representation(edges, gamma=gamma, terminal=terminal)
    policies += [
        greedy_policy(edges, sr @ x, terminal=terminal) for x in (rewards, rewards.float())
    ]
    for policy in policies:
        assert (policy > torch.arange(len(policy)))[:-1].all()
    assert len(plans) <= 2


def test_a_goal_is_reached_though_every_cell_is_worth_the_same():
    edges, goal = grid(30), mask(900, 465)
    values = successor_representation(edges, gamma=1, terminal=goal) @ goal
    best = policy_iteration(edges, goal, 1, terminal=goal).policy
    for policy in (best, greedy_policy(edges, values, terminal=goal)):
        assert Plan(edges, policy, 1, terminal=goal).values(goal)[~goal].eq(1).all()


def test_a_far_goal_that_pays_more_wins_in_one_improvement():
    rewards, plans = torch.zeros(5000), []
    rewards[0], rewards[-1] = 1, 2
    plan = policy_iteration(grid(1, 5000), rewards, 1, None, plans.append, terminal=rewards > 0)
    assert (plan.route(1), plan.route(0), len(plans)) == (list(range(1, 5000)), [0], 1)


def test_without_a_discount_a_plan_ends_though_staying_would_cost_less():
    plan = policy_iteration(grid(1, 4), [0, 0, 0, -1], 1, terminal=mask(4, 3))
    assert plan.values([0, 0, 0, -1]).tolist() == [-1, -1, -1, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rewards": torch.ones(6)}, "rewards on edges are edge_reward="),
        ({"rewards": [0, 0, 0, np.nan]}, "finite"),
        ({}, "give rewards"),
        ({"edge_reward": torch.ones(3)}, "listed both ways"),
        ({"edge_reward": -1, "gamma": 1}, "every walk to end"),
        ({"edge_reward": 1, "gamma": 1, "terminal": mask(4, 3)}, "pays without end"),
    ],
)
def test_a_bad_task_names_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        policy_iteration(grid(1, 4), **options)


def test_isolated_nodes_at_the_end_are_not_taken_for_edges():
    assert policy_iteration(grid(1, 4), torch.ones(5)).policy[4] == 4
    assert policy_iteration(grid(1, 4), torch.ones(6), num_nodes=6).policy[5] == 5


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
