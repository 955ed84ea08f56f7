"""Eigenvectors, eigenoptions, successor features and revaluation."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch.graph import (
    Plan,
    SuccessorFeatures,
    eigenoptions,
    policy_iteration,
    successor_representation,
)
from symtorch.graph.successor.inverse import Revised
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

ISLANDS = nx.disjoint_union_all([nx.cycle_graph(20)] * 12)
SPECTRA = {
    "small": (nx.petersen_graph(), {}),
    "grid": (nx.grid_2d_graph(16, 16), {}),
    "cube": (nx.hypercube_graph(8), {}),
    "islands": (ISLANDS, {}),
    "one-way islands": (nx.disjoint_union_all([nx.cycle_graph(30, nx.DiGraph)] * 8), {}),
    "star": (nx.star_graph(250), {}),
    "one-way edges": (nx.gnm_random_graph(250, 1500, 0, directed=True), {}),
    "terminal": (nx.grid_2d_graph(16, 16), {"terminal": mask(256, 3), "gamma": 1}),
    "mostly terminal": (nx.path_graph(250), {"terminal": torch.arange(250) > 11}),
    "discounts": (nx.grid_2d_graph(16, 16), {"gamma": torch.linspace(0.5, 0.95, 256)}),
    "no discount left": (nx.path_graph(250), {"gamma": 0}),
    "paper": (nx.barabasi_albert_graph(250, 1, 0), {"method": "paper"}),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_eigenvectors_are_those_of_the_dense_matrix(name):
    graph, options = SPECTRA[name]
    sr = successor_representation(graph, **{"gamma": 0.9} | options)
    matrix, (values, vectors) = sr.to_dense(), sr.eigenvectors(10)
    expected = torch.linalg.eigvals(matrix).abs().sort(descending=True).values[:10]
    assert values.is_complex() == name.startswith("one-way")
    torch.testing.assert_close(values.abs(), expected)
    torch.testing.assert_close(matrix.to(vectors) @ vectors, vectors * values)
    torch.testing.assert_close(vectors.norm(dim=0), torch.ones(10).double())
    assert torch.linalg.matrix_rank(vectors, rtol=1e-6) == 10


def test_a_long_paths_eigenvalues_are_cosines():
    values, _ = successor_representation(grid(1, 5000), gamma=0.5).eigenvectors(4)
    np.testing.assert_allclose(1 - 1 / values, 0.5 * np.cos(np.arange(4) * np.pi / 4999), 1e-12)


@pytest.mark.parametrize(("size", "back"), [(250, 0.0), (150, 1 / 3)])
def test_eigenvalues_that_rounding_decides_are_refused(size, back):
    """The second is 1 on the one-way path, and real on the other; ARPACK and LAPACK miss both."""
    edges = grid(1, size)
    weight = torch.where(edges[0] < edges[1], 1, back)
    sr = successor_representation(edges, gamma=0.9, edge_weight=weight)
    assert sr.eigenvectors(1)[0].item() == pytest.approx(10)
    with pytest.raises(ValueError, match="rounding decides"):
        sr.eigenvectors(2)


def test_eigenoptions_run_to_the_ends_of_a_corridor():
    edges = grid(1, 30)
    _, vectors = successor_representation(edges).eigenvectors(2)
    still, one_way, _, other_way = eigenoptions(edges, torch.cat([vectors, -vectors], dim=1))
    assert still.terminal.all()
    assert sorted(option.route(12)[-1] for option in (one_way, other_way)) == [0, 29]
    climbs = vectors[one_way.route(12), 1].diff()
    assert one_way.values()[12] == pytest.approx(climbs @ 0.9 ** torch.arange(len(climbs)).double())


def test_generalised_policy_improvement_beats_each_policy_everywhere():
    edges, generator = grid(7), torch.Generator().manual_seed(0)
    features = torch.randn(49, 3, dtype=torch.float64, generator=generator)
    plans = [policy_iteration(edges, column, 0.9) for column in features.T]
    successors = SuccessorFeatures(edges, features, [plan.policy for plan in plans], 0.9)
    w = torch.tensor([0.6, -0.3, 1.0]).double()
    rewards, improved = features @ w, Plan(edges, successors.improved_policy(w), 0.9)
    each = torch.stack([dense_sr(torch.eye(49).double()[x.policy], 0.9) @ rewards for x in plans])
    torch.testing.assert_close(successors.values(w), each)
    gain = improved.sr @ rewards - each.amax(0)
    assert gain.min() > -1e-9 and gain.max() > 0.1


@settings(quick, max_examples=60)
@given(symmetric_graphs(), st.integers(0, 99))
def test_changing_edges_twice_matches_a_dense_inverse(graph, seed):
    edge_index, size, weight = graph
    generator, weights = np.random.default_rng(seed), dense(*graph)
    sr = first = successor_representation(edge_index, size, 0.9, weight)
    for _ in range(2):
        changed = np.unique(
            np.hstack([generator.integers(size, size=(2, 2)), edge_index[:, :2]]), axis=1
        )
        weights[tuple(changed)] = new = torch.tensor(generator.choice([0, 2.5], changed.shape[1]))
        sr = sr.with_edges(changed, new)
        torch.testing.assert_close(sr.to_dense(), dense_sr(weights, 0.9))
        torch.testing.assert_close(sr.rows(range(size)), dense_sr(weights, 0.9))
    torch.testing.assert_close(first.to_dense(), dense_sr(dense(*graph), 0.9))


@pytest.mark.parametrize("doors", [[(0, 1)], [(0, 1), (600, 601)]])
def test_closing_doors_leaves_the_tiny_values_behind_them_right(doors):
    """Two corridors, joined at both ends. The way round is 600 steps longer, or there is none."""
    lengthwise = both_ways([list(range(600)), list(range(2, 602))])
    edges = torch.cat([lengthwise, both_ways([[0, 600], [1, 601]])], dim=1)
    sr = successor_representation(edges, gamma=0.9).with_edges(both_ways(np.array(doors).T), 0)
    assert isinstance(sr._inverse, Revised)
    left = torch.cat([lengthwise, both_ways([[600], [601]])], 1) if len(doors) == 1 else lengthwise
    expected = superlu(left, 602, None, 0.9).solve(mask(602, 0).double().numpy())
    assert_right_at_every_node(sr.columns(0), expected)


def test_a_change_is_checked_and_has_a_gradient():
    edge_index, size, _ = tensors(nx.cycle_graph(5))
    sr = successor_representation(edge_index, gamma=0.9)
    weight = torch.tensor([0.5], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: sr.with_edges([[2], [0]], x).rows(3), weight)
    ending = successor_representation(edge_index, gamma=1, terminal=mask(size, 0))
    with pytest.raises(ValueError, match="every walk to end"):
        ending.with_edges([[1, 4], [0, 0]], 0)
    with pytest.raises(ValueError, match="node 5"):
        sr.with_edges([[1], [5]])
