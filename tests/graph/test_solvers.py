"""Every way of solving gives every value a small relative error."""

import copy
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings

from symtorch.graph import successor_representation
from symtorch.graph.successor.solvers import factor, iteration, rooms, solver
from tests.graph.graphs import (
    assert_right_at_every_node,
    both_ways,
    dense,
    dense_sr,
    grid,
    mask,
    quick,
    superlu,
    symmetric_graphs,
    tensors,
)


def building(copies, side=6, shuffle=False):
    """Rooms in a row, each with a door to the next, and a third to a corridor with a dead end."""
    first, corridor = torch.arange(copies) * side**2, torch.arange(copies + 1) + copies * side**2
    insides = (grid(side)[:, None] + first[:, None]).flatten(1)
    doors = [(first[:-1] + side - 1, first[1:] + 3 * side), (first + 2, corridor[:-1])]
    links = torch.cat([*map(torch.stack, doors), torch.stack([corridor[:-1], corridor[1:]])], 1)
    edges = torch.cat([insides, both_ways(links)], dim=1)
    order = torch.randperm(int(corridor[-1]) + 1, generator=torch.Generator().manual_seed(0))
    return order[edges] if shuffle else edges


def uneven(edges):
    return 10 ** (
        torch.rand(edges.shape[1], generator=torch.Generator().manual_seed(0)).double() * 2
    )


def knotted_rope():
    """Expanders, which iteration must solve, joined by a strip along which values fall far."""
    knot = tensors(nx.random_regular_graph(8, 150, seed=0))[0]
    return torch.cat([knot, grid(120, 2) + 148, knot + 386], dim=1)


GRAPHS = {
    "strip": (grid(400, 5), None),
    "tiny weights": (grid(400, 5), torch.full((grid(400, 5).shape[1],), 1e-200, dtype=float)),
    "one-way weights": (grid(300, 5), uneven(grid(300, 5))),
    "tree": (tensors(nx.random_labeled_tree(2000, seed=0))[0], None),
    "hubs": (
        tensors(nx.barabasi_albert_graph(500, 3, 0, nx.complete_bipartite_graph(4, 300)))[0],
        None,
    ),
    "one-way edges": (tensors(nx.gnm_random_graph(600, 1300, 0, directed=True))[0], None),
    "building": (building(70), None),
    "building, shuffled": (building(70, shuffle=True), None),
    "building with a draught": (building(70), 1.0 + (building(70)[0] < building(70)[1]).double()),
    "rope": (knotted_rope(), None),
}


def check(name, gamma, terminal=False):
    edges, weight = GRAPHS[name]
    size = int(edges.max()) + 1
    ends = mask(size, 7, size // 2) if terminal else None
    sr = copy.deepcopy(successor_representation(edges, size, gamma, weight, terminal=ends))
    rewards = np.column_stack(
        [mask(size, 0), 1e-30 * mask(size, size - 1).double(), np.zeros(size)]
    )
    lu = superlu(edges, size, weight, gamma, ends)
    assert_right_at_every_node(sr @ rewards, lu.solve(rewards))
    assert_right_at_every_node(sr @ rewards[:, 0], lu.solve(rewards[:, 0]))
    assert_right_at_every_node(rewards.T @ sr, lu.solve(rewards, "T").T)
    return sr, lu


@pytest.fixture
def iterating(monkeypatch):
    monkeypatch.setattr(solver, "MAX_WORK", 0)
    monkeypatch.setattr(solver, "MAX_WORK_PER_EDGE", 10)


@pytest.mark.parametrize(("gamma", "terminal"), [(0.3, False), (0.95, True), (0.9999, False)])
@pytest.mark.parametrize("name", GRAPHS)
def test_elimination_is_right_at_every_node_and_stores_no_more_than_superlu(name, gamma, terminal):
    sr, lu = check(name, gamma, terminal)
    assert sr._inverse.solver.remainder is None
    assert sr.numel() <= lu.nnz


@pytest.mark.parametrize("gamma", [0.05, 0.9, 0.9999])
@pytest.mark.parametrize("name", ["rope", "one-way edges"])
def test_iteration_is_right_at_every_node(name, gamma, iterating):
    assert check(name, gamma)[0]._inverse.solver.remainder


def test_iteration_converges_even_if_bicgstab_breaks_down(monkeypatch, iterating):
    monkeypatch.setattr(iteration, "_bicgstab", lambda _, b: b * torch.nan)
    check("rope", 0.9)


def test_eigenvectors_need_no_factors(iterating):
    sr = successor_representation(knotted_rope(), gamma=0.9)
    expected = torch.linalg.eigvals(sr.to_dense()).real.topk(3).values
    torch.testing.assert_close(sr.eigenvectors(3)[0], expected)


@pytest.mark.parametrize("uneven_weights", [False, True])
def test_iteration_keeps_its_digits_where_walks_are_very_long(uneven_weights, iterating):
    edges, gamma = tensors(nx.random_regular_graph(8, 300, seed=0))[0], 1 - 1e-10
    sr = successor_representation(edges, None, gamma, uneven(edges) if uneven_weights else None)
    assert sr._inverse.solver.remainder
    assert_right_at_every_node(sr @ np.ones(300), 1 / (1 - gamma))


def test_iteration_passes_nan_on(iterating):
    sr = successor_representation(knotted_rope())
    assert (sr @ torch.full((sr.num_nodes,), torch.nan)).isnan().all()


@pytest.mark.filterwarnings("ignore:torch.triangular_solve is deprecated")
@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch needs MKL on a CPU")
@pytest.mark.parametrize("name", ["strip", "one-way edges", "building with a draught"])
def test_torch_alone_substitutes_as_the_compiled_loops_do(name, monkeypatch):
    monkeypatch.setattr(factor, "is_compiled_for", lambda _: False)
    sr, _ = check(name, 0.9)
    torch.testing.assert_close(copy.deepcopy(sr).columns(3), sr.columns(3))


@pytest.mark.parametrize("name", ["strip", "one-way edges", "building"])
def test_float32_factors_keep_their_digits_near_gamma_one(name):
    single, double = (
        successor_representation(GRAPHS[name][0], gamma=1 - 1e-9, dtype=dtype).columns(0)
        for dtype in (torch.float32, torch.float64)
    )
    torch.testing.assert_close(single, double.float(), rtol=1e-4, atol=0)


@pytest.mark.parametrize("shuffle", [False, True])
def test_copies_of_a_room_are_stored_once(shuffle):
    sr = successor_representation(building(100, side=12, shuffle=shuffle))
    assert sr.numel() < 1.5 * sr.num_nodes  # and 9 a node otherwise


@settings(quick, max_examples=60)
@given(symmetric_graphs())
def test_sharing_any_room_at_all_is_exact(graph):
    edge_index, size, weight = graph
    edge_index, weight = torch.cat([edge_index, edge_index + size], 1), weight.repeat(2)
    with patch.multiple(rooms, MIN_ROOM=2, MIN_SPARED=1, MIN_SHARE=0.01):
        sr = successor_representation(edge_index, 2 * size, 0.9, weight)
    torch.testing.assert_close(sr.to_dense(), dense_sr(dense(edge_index, 2 * size, weight), 0.9))
