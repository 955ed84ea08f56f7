"""Graphs on a GPU, against dense solves and the CPU."""

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

from symtorch import graph
from tests.graph.graphs import dense, dense_sr, tensors

GRAPHS = {
    "tree": nx.barabasi_albert_graph(300, 1, seed=0),
    "grid": nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)),
    "one-way": nx.gnm_random_graph(200, 1600, seed=0, directed=True),
    "expander": nx.random_regular_graph(8, 4000, seed=0),  # Too much fill-in, so it is iterated.
}


def edges_of(name):
    return tensors(GRAPHS[name])[:2]


def assert_as_on_the_cpu(function, name):
    edge_index, _ = edges_of(name)
    found = function(edge_index.cuda())
    assert found.is_cuda
    assert_close(found.cpu(), function(edge_index))


def rewards(edge_index):
    size = int(edge_index.max()) + 1
    values = torch.rand(size, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return values.to(edge_index.device)


@pytest.mark.parametrize("name", GRAPHS)
def test_products_equal_a_dense_solve(name):
    edge_index, size = edges_of(name)
    sr = graph.successor_representation(edge_index.cuda(), gamma=0.95)
    ones = torch.ones(edge_index.shape[1], dtype=torch.float64)
    wanted, paid = dense_sr(dense(edge_index, size, ones), 0.95).cuda(), rewards(edge_index).cuda()
    assert_close(sr @ paid, wanted @ paid)
    assert_close(paid.T @ sr, paid.T @ wanted)
    assert_close(sr.rows([0, 5]), wanted[[0, 5]])


def gradient(edge_index):
    weight = torch.ones(edge_index.shape[1], device=edge_index.device, requires_grad=True)
    sr = graph.successor_representation(edge_index, gamma=0.9, edge_weight=weight)
    return torch.autograd.grad((sr @ rewards(edge_index)).square().mean(), weight)[0]


def revalued(edge_index):
    sr = graph.successor_representation(edge_index, gamma=0.9)
    return sr.with_edges(edge_index[:, :2], 3.0) @ rewards(edge_index)


def learned(edge_index):
    sr = graph.LearnedSR(edge_index, gamma=0.9)
    sr.update(graph.sample_walk(edge_index, 500, seed=0))
    return sr @ rewards(edge_index)


def improved(edge_index):
    features = rewards(edge_index)
    successors = graph.SuccessorFeatures(edge_index, features, [None], gamma=0.9)
    return successors.improved_policy(w=features[0])


CALLS = {
    "gradient": gradient,
    "revalued": revalued,
    "learned": learned,
    "improved": improved,
    "eigenvalues": lambda x: graph.successor_representation(x, gamma=0.9).eigenvectors(3)[0],
    "paper": lambda x: graph.successor_representation(x, gamma=0.9, method="paper") @ rewards(x),
    "greedy": lambda x: graph.greedy_policy(x, rewards(x)[:, 0]),
    "plan": lambda x: graph.policy_iteration(x, rewards(x)[:, 0], 0.9).values(),
    "orbits": lambda x: graph.decompose(x).orbit,
    "collapse": lambda x: graph.collapse_motifs(x).edge_index,
}


@pytest.mark.parametrize("name", ["tree", "grid"])
@pytest.mark.parametrize("call", CALLS)
def test_a_call_gives_what_it_gives_on_the_cpu(call, name):
    assert_as_on_the_cpu(CALLS[call], name)
