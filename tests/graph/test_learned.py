import networkx as nx
import pytest
import torch

from symtorch.graph import LearnedSR, sample_walk

# Node 0 has two leaves and node 2 has three; then come two arms, a triangle and a lone leaf.
EDGES = [(0, 1), (1, 2), (0, 3), (0, 4), (2, 5), (2, 6), (2, 7), (1, 8), (8, 9), (1, 10), (10, 11)]
EDGES += [(0, 12), (0, 13), (12, 13), (2, 14), (14, 15)]
GRAPHS = {
    "motifs": nx.Graph(EDGES),
    "one motif": nx.petersen_graph(),
    "directed": nx.DiGraph([(0, 1), (0, 2), (1, 3), (2, 3), (3, 0), (3, 4), (4, 5), (4, 6)]),
    "weighted": nx.Graph([(a, b, {"weight": 1 + 4 * (b in (3, 9, 11))}) for a, b in EDGES]),
}


def tensors(graph):
    weights = torch.tensor(nx.to_numpy_array(graph, sorted(graph)))
    edge_index = weights.nonzero().T
    return edge_index, weights[tuple(edge_index)], weights + (weights.sum(1) == 0).diag()


@pytest.mark.parametrize("sharing", ["none", "motifs", "branches"])
@pytest.mark.parametrize("name", GRAPHS)
def test_it_converges_to_the_analytic_sr(name, sharing):
    edge_index, weight, dense = tensors(GRAPHS[name])
    exact = torch.linalg.inv(torch.eye(len(dense)) - 0.7 * dense / dense.sum(1, keepdim=True))
    learned = LearnedSR(edge_index, None, 0.7, weight, sharing=sharing, lr_decay=0.8)
    learned.update(sample_walk(edge_index, 300_000, None, weight, episode_steps=10))
    torch.testing.assert_close(learned.to_dense(), exact, atol=0.03, rtol=0)
    torch.testing.assert_close(learned.rows(range(len(dense))), learned.to_dense())


def test_a_walk_ends_at_a_terminal_node_which_breaks_a_symmetry():
    graph, terminal = GRAPHS["motifs"], torch.arange(16) == 3
    dense = tensors(graph)[2]
    exact = torch.linalg.inv(torch.eye(16) - 0.7 * (dense / dense.sum(1) * ~terminal).T)
    learned = LearnedSR(graph, gamma=0.7, terminal=terminal, lr_decay=0.8)
    learned.update(sample_walk(graph, 300_000, terminal=terminal, episode_steps=10))
    torch.testing.assert_close(learned.to_dense(), exact, atol=0.03, rtol=0)


def changed_rows(graph, sharing, *steps):
    learned = LearnedSR(tensors(graph)[0], gamma=0.5, sharing=sharing)
    learned.update(torch.tensor(steps).T)
    dense = learned.to_dense()
    return dense, ((dense - torch.eye(len(dense))).abs().sum(1) > 1e-9).nonzero()[:, 0].tolist()


@pytest.mark.parametrize(
    ("sharing", "rows"),
    [("none", [3]), ("motifs", [3, 4]), ("branches", [3, 4, 5, 6, 7, 9, 11, 15])],
)
def test_a_step_from_a_leaf_teaches_its_copies(sharing, rows):
    dense, changed = changed_rows(GRAPHS["motifs"], sharing, (3, 0))
    assert changed == rows
    assert dense[3, [0, 3, 4]].tolist() == [0.5, 1, 0]


def test_copies_of_a_motif_share_their_local_table():
    """No automorphism exchanges the triangles on nodes 0 and 2."""
    graph = nx.Graph([(0, 1), (1, 2), (2, 3), (0, 4), (0, 5), (4, 5), (2, 6), (2, 7), (6, 7)])
    dense, _ = changed_rows(graph, "motifs", (4, 5))
    assert dense[4, 4] - dense[4, 5] == dense[6, 6] - dense[6, 7] == 0.5


def test_a_step_along_no_edge_is_refused():
    with pytest.raises(ValueError, match="from node 3 to 4, which is no edge"):
        changed_rows(GRAPHS["motifs"], "branches", (3, 4))


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="limit"):
        LearnedSR(torch.stack([torch.arange(9999), torch.arange(1, 10_000)]))
