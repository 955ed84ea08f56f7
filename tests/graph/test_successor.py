import copy

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from symtorch.graph import greedy_policy, successor_representation
from tests.graph.graphs import (
    dense,
    dense_sr,
    grid,
    mask,
    quick,
    shuffled,
    symmetric_graphs,
    tensors,
)


def build(graph, gamma=0.99, **options):
    edge_index, size, weight = graph
    return successor_representation(edge_index, size, gamma, weight, **options)


def normal(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-9)


TREE = tensors(nx.barabasi_albert_graph(300, 1, seed=0))


@quick
@given(symmetric_graphs(), st.sampled_from([0.0, 0.5, 0.99]))
def test_the_operator_and_its_transpose_match_a_dense_inverse(graph, gamma):
    sr, expected = build(graph, gamma), dense_sr(dense(*graph), gamma)
    close(sr.to_dense(), expected)
    close(sr.rows(range(graph[1])), expected)


@quick
@given(symmetric_graphs(), st.booleans())
def test_a_policy_that_breaks_the_symmetry_is_evaluated_exactly(graph, deterministic):
    edge_index, size, _ = graph
    if deterministic:
        policy = greedy_policy(edge_index, normal(size))
        transitions = torch.eye(size, dtype=torch.float64)[policy]
    else:
        preference = 1.0 + (normal(edge_index.shape[1]) > 1.5).double()
        policy = preference / dense(edge_index, size, preference).sum(1)[edge_index[0]]
        transitions = dense(edge_index, size, policy)
    close(build(graph, policy=policy).to_dense(), dense_sr(transitions, 0.99))


@pytest.mark.parametrize(
    "graph",
    [
        nx.barabasi_albert_graph(900, 1, seed=0),
        nx.barabasi_albert_graph(900, 3, seed=0),
        nx.DiGraph(nx.scale_free_graph(900, seed=0)),
        nx.grid_2d_graph(30, 30),
        nx.cycle_graph(900, nx.DiGraph),
        nx.balanced_tree(2, 8),
    ],
)
def test_graphs_past_the_dense_size_are_exact(graph):
    graph = tensors(shuffled(graph))
    sr, expected, rewards = build(graph), dense_sr(dense(*graph), 0.99), normal(graph[1], 3)
    close(sr @ rewards, expected @ rewards)
    close(rewards.T @ sr, rewards.T @ expected)
    assert sr.numel() < graph[1] ** 2 / 3


def test_rows_columns_and_single_rewards_keep_their_shapes():
    sr, expected = build(TREE), dense_sr(dense(*TREE), 0.99)
    close(sr.rows(7), expected[7])
    close(sr.columns(7), expected[:, 7])
    close(sr.columns([9, 2]), expected[:, [9, 2]])
    close(sr @ normal(300), expected @ normal(300))
    assert (sr @ normal(300, 0)).shape == (300, 0)


def test_a_result_has_its_rewards_dtype_and_leaves_them_alone():
    sr, rewards = build(TREE), normal(300, 2)
    assert (sr @ rewards.float()).dtype == torch.float32
    close(sr @ torch.ones(300, dtype=torch.int64), torch.full((300,), 100.0).double())
    single = build(TREE, dtype=torch.float32)
    assert single.to_dense().dtype == torch.float32
    torch.testing.assert_close(single @ rewards, sr @ rewards, rtol=0, atol=2e-3)
    assert torch.equal(rewards, normal(300, 2))


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_values_are_twice_differentiable_in_the_rewards(method):
    sr = build(tensors(nx.barabasi_albert_graph(12, 1, seed=1)), method=method)
    rewards = normal(12, 2).requires_grad_()
    assert torch.autograd.gradcheck(lambda r: sr @ r, rewards)
    assert torch.autograd.gradgradcheck(lambda r: (sr @ r).square(), rewards)


@quick
@given(symmetric_graphs(), st.integers(0, 99))
def test_terminal_nodes_and_a_discount_for_each_node_match_a_dense_inverse(graph, seed):
    edge_index, size, weight = graph
    generator = np.random.default_rng(seed)
    gamma, terminal = generator.choice([0, 0.3, 0.9], size), generator.random(size) < 0.2
    walk = (torch.eye(size) - torch.linalg.inv(dense_sr(dense(*graph), 0.5))) / 0.5
    expected = torch.linalg.inv(torch.eye(size) - torch.tensor(gamma * ~terminal)[:, None] * walk)
    sr = build(graph, gamma, terminal=terminal)
    close(sr.to_dense(), expected)
    close(sr.rows(range(size)), expected)
    paid = normal(len(weight))
    mean = dense(edge_index, size, paid * weight).sum(1) / dense(*graph).sum(1).clamp(min=1e-9)
    close(sr.expected_reward(paid), mean * torch.tensor(~terminal))


def test_hitting_times_and_absorption_keep_their_digits_on_a_long_path():
    size, node = 100_001, torch.arange(100_001).double()
    sr = successor_representation(grid(1, size), gamma=1, terminal=mask(size, 0, size - 1))
    steps = sr @ sr.expected_reward(1)
    torch.testing.assert_close(steps, node * node.flip(0), rtol=1e-10, atol=0)
    torch.testing.assert_close(sr.columns(size - 1), node / (size - 1), rtol=1e-10, atol=0)


def test_a_walk_too_long_to_count_is_refused():
    edges = grid(1, 4000)
    away = torch.where(edges[1] > edges[0], 2.0, 1.0)
    with pytest.raises(ValueError, match="more steps to end than"):
        successor_representation(edges, None, 1, away, terminal=mask(4000, 0))


# Node 3 is a dead end, 4 is terminal, and the edge from 0 to 1 is there twice.
ONE_WAY = torch.tensor([[0, 0, 0, 1, 1, 1, 2, 2, 2, 4], [1, 1, 2, 0, 1, 3, 0, 1, 4, 2]])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", ["edge_weight", "policy"])
def test_values_are_twice_differentiable_in_weights_policy_and_discount(name, transposed):
    def values(weight, gamma, rewards, paid):
        sr = successor_representation(ONE_WAY, gamma=gamma, terminal=mask(5, 4), **{name: weight})
        return rewards.T @ sr if transposed else sr @ (rewards + sr.expected_reward(paid)[:, None])

    weight = normal(10).exp()
    weight /= dense(ONE_WAY, 5, weight).sum(1)[ONE_WAY[0]]
    inputs = [x.requires_grad_() for x in (weight, normal(5).sigmoid(), normal(5, 2), normal(10))]
    assert torch.autograd.gradcheck(values, inputs)
    assert torch.autograd.gradgradcheck(values, inputs, fast_mode=True)


def test_an_edge_of_weight_zero_has_a_gradient():
    weight = torch.tensor([1.0, 0.0], requires_grad=True)
    sr = successor_representation(torch.tensor([[0, 0], [1, 2]]), None, 0.5, weight)
    sr.columns(2)[0].backward()
    assert weight.grad.tolist() == [0, 1]


def test_a_huge_star_is_exact_and_refuses_to_be_dense():
    spokes = torch.stack([torch.zeros(200_000).long(), torch.arange(1, 200_001)])
    sr = successor_representation(torch.cat([spokes, spokes.flip(0)], 1), gamma=0.5)
    close(
        sr.columns(1)[:3], torch.tensor([2 / 3, 200_000 + 1 / 3, 1 / 3], dtype=sr.dtype) / 200_000
    )
    with pytest.raises(ValueError, match=r"298\.0 GiB"):
        sr.to_dense()


def test_an_operator_can_be_copied():
    sr = build(TREE)
    close(copy.deepcopy(sr) @ normal(300), sr @ normal(300))


def test_rounding_does_not_decide_between_symmetric_moves():
    edge_index, size, _ = graph = tensors(nx.grid_2d_graph(9, 9))
    policy = greedy_policy(edge_index, build(graph).columns(size - 1))
    assert policy[0:80:10].tolist() == list(range(1, 81, 10))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gamma": 1.0}, "gamma"),
        ({"gamma": -0.1}, "gamma"),
        ({"gamma": float("nan")}, "gamma"),
        (
            {"gamma": 1, "terminal": [True, False, False], "policy": [0, 2, 1]},
            "such as 1, it never",
        ),
        ({"gamma": [0.5, 0.5]}, r"shape \(3,\)"),
        ({"terminal": [2]}, "not a list of nodes"),
        ({"gamma": [0.5] * 3, "method": "paper"}, "one gamma"),
        ({"gamma": torch.tensor(0.5, requires_grad=True), "method": "paper"}, "no gradient"),
        ({"dtype": torch.float16}, "dtype"),
        ({"method": "approximate"}, "method"),
        ({"policy": torch.tensor([2, 0, 1])}, "from node 0 to 2"),
        ({"policy": torch.tensor([1, 0])}, "3 next nodes"),
        ({"policy": torch.tensor([1.0, 0.5, 0.2, 1.0])}, "node 1 sum to 0.7"),
        ({"policy": torch.tensor([1, 0, 1]), "method": "paper"}, "only the random walk"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        build(tensors(nx.path_graph(3)), **options)


def test_bad_rewards_and_nodes_name_their_cause():
    sr = build(TREE)
    with pytest.raises(ValueError, match=r"\(300, k\), not \(2, 300\)"):
        sr @ normal(2, 300)
    with pytest.raises(ValueError, match="from 0 to 299"):
        sr.rows(300)
