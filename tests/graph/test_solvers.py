import copy

import networkx as nx
import pytest
import torch

from symtorch.graph.adjacency import adjacency, random_walk
from symtorch.graph.successor.solvers import Elimination, Entries, elimination, krylov, remainder
from tests.graph.graphs import dense, dense_sr, tensors

MESH = nx.grid_2d_graph(25, 25)
EXPANDER = nx.random_regular_graph(6, 700, seed=0)
ONE_WAY = nx.gnm_random_graph(700, 4000, seed=0, directed=True)


@pytest.fixture(autouse=True)
def small_graphs_count_as_large(monkeypatch):
    for module in (elimination, remainder):
        monkeypatch.setattr(module, "MAX_DENSE", 64)
    monkeypatch.setattr(remainder, "MAX_INVERTED", 64)


def factorise(graph, gamma, dtype=torch.float64):
    walk = Entries.of(random_walk(adjacency(*tensors(graph))), dtype, torch.device("cpu"))
    return Elimination(walk, len(graph), gamma)


def relative_error(solver, graph, gamma, dtype=torch.float64):
    b = torch.randn(len(graph), 4, generator=torch.Generator().manual_seed(0)).double()
    b[:, 0], b[1:, 1], b[:, 2] = 0, 0, 1e-30 * b[:, 2]
    inverse = dense_sr(dense(*tensors(graph)), gamma)
    errors = []
    for transposed, expected in ((False, inverse @ b), (True, inverse.T @ b)):
        error = solver.solve_(b[solver.order].to(dtype), transposed) - expected[solver.order]
        errors.append(error.abs().amax(0) / expected.abs().amax(0).clamp(min=1e-300))
    return torch.cat(errors).max()


@pytest.mark.parametrize("gamma", [0.5, 0.99, 0.9999])
@pytest.mark.parametrize(
    ("graph", "kind"),
    [(MESH, remainder.SuperLU), (EXPANDER, remainder.Iterative), (ONE_WAY, remainder.Iterative)],
)
def test_a_large_remainder_stays_sparse_and_exact(graph, kind, gamma):
    solver = factorise(graph, gamma)
    assert isinstance(solver._remainder, kind)
    assert solver.numel() < len(graph) ** 2 / 10
    assert relative_error(copy.deepcopy(solver), graph, gamma) < 1e-14 / (1 - gamma)


@pytest.mark.parametrize("graph", [MESH, EXPANDER])
def test_float32_is_as_exact_as_it_can_be(graph):
    solver = factorise(graph, 0.99, torch.float32)
    assert relative_error(solver, graph, 0.99, torch.float32) < 1e-4


def test_a_mesh_is_solved_by_torch_alone_where_there_is_no_superlu(monkeypatch):
    monkeypatch.setattr(remainder, "_has_small_separators", lambda _: False)
    assert relative_error(factorise(MESH, 0.999), MESH, 0.999) < 1e-11


def test_iteration_converges_even_if_bicgstab_breaks_down(monkeypatch):
    monkeypatch.setattr(krylov, "_bicgstab", lambda _, b: b * torch.nan)
    assert relative_error(factorise(EXPANDER, 0.99), EXPANDER, 0.99) < 1e-12
