import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from symtorch.graph import CollapseMotifs, TwoLevelSR, collapse_motifs, successor_representation
from symtorch.graph.successor.accuracy import compare_methods
from tests.graph.graphs import dense, dense_sr, quick, symmetric_graphs, tensors

# Node 0 has three leaves, node 1 two legs of two nodes, and node 2 two legs of three.
SPIDERS = nx.Graph([(0, 1), (1, 2), (0, 3), (0, 4), (0, 5)])
for leg in ([1, 6, 7], [1, 8, 9], [2, 10, 11, 12], [2, 13, 14, 15]):
    nx.add_path(SPIDERS, leg)


def test_only_motifs_of_at_most_two_orbits_collapse():
    collapsed = collapse_motifs(*tensors(SPIDERS))
    assert collapsed.node_map.tolist() == [0, 1, 2, 3, 3, 3, 4, 4, 4, 4, 5, 6, 7, 8, 9, 10]
    assert collapsed.storage == (11**2 + 4**2 + 5**2) / 16**2
    assert collapsed.mean(torch.arange(16.0))[:5].tolist() == [0, 1, 2, 4, 7.5]
    reduced = dense(collapsed.edge_index, collapsed.num_nodes, collapsed.edge_weight)
    assert reduced[3:5, :5].tolist() == [[3, 0, 0, 0, 0], [0, 2, 0, 0, 0]]


def test_a_local_sr_ends_in_an_absorbing_exit():
    local = TwoLevelSR(collapse_motifs(*tensors(SPIDERS)), gamma=0.5).local(3)
    assert local.tolist() == [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 2]]


@settings(quick, max_examples=50)
@given(symmetric_graphs())
def test_values_are_reduced_ones_in_the_core_and_local_ones_in_motifs(graph):
    collapsed = collapse_motifs(*graph)
    sr, node_map = TwoLevelSR(collapsed, 0.9), collapsed.node_map
    reduced = dense_sr(dense(collapsed.edge_index, collapsed.num_nodes, collapsed.edge_weight), 0.9)
    identity = torch.eye(graph[1], dtype=torch.float64)
    lifted = (reduced @ collapsed.mean(identity))[node_map]
    walk = torch.nn.functional.normalize(dense(*graph), p=1)
    expected = lifted.clone()
    for node in (collapsed.size > 1).nonzero()[:, 0].tolist():
        inside, outside = collapsed.members(node), node_map != node
        paid = identity[inside] + 0.9 * walk[inside][:, outside] @ lifted[outside]
        expected[inside] = sr.local(node)[:-1, :-1] @ paid
    torch.testing.assert_close(sr.to_dense(), expected)
    torch.testing.assert_close(sr.rows(range(graph[1])), expected)


def test_the_greedy_policy_enters_a_motif_at_its_best_node_and_leaves_it():
    rewards = torch.zeros(16, 2)
    rewards[9, 0] = rewards[5, 1] = 1
    policy = TwoLevelSR(collapse_motifs(*tensors(SPIDERS)), 0.9).greedy_policy(rewards)
    assert policy[[3, 0, 1, 8], 0].tolist() == [0, 1, 8, 9]
    assert policy[[9, 8, 1, 0], 1].tolist() == [8, 1, 0, 5]


def test_without_symmetry_the_papers_method_is_exact():
    rewards = torch.randn(12, 5, generator=torch.Generator().manual_seed(0))
    paper = compare_methods(tensors(nx.frucht_graph())[0], rewards, 0.9)["paper"]
    assert paper == pytest.approx((0, 0, 1))


def test_a_motif_that_holds_a_terminal_node_stays_whole():
    terminal = torch.isin(torch.arange(16), torch.tensor([7, 9]))
    sr = successor_representation(SPIDERS, gamma=0.9, terminal=terminal, method="paper")
    assert sr.collapsed.size.tolist() == [1, 1, 1, 3] + [1] * 10
    assert torch.equal(sr.rows(7), torch.eye(16).double()[7])


def test_transformed_graphs_batch():
    graphs = []
    for graph in (SPIDERS, nx.star_graph(4), SPIDERS):
        edge_index, size, weight = tensors(graph)
        ids = torch.arange(size)
        data = Data(ids[:, None].float(), edge_index, weight, torch.tensor([7]), node_id=ids)
        graphs.append(CollapseMotifs()(data))
    (batch,) = DataLoader(graphs, batch_size=3)
    assert batch.validate() and batch.num_nodes == 24 and batch.edge_attr is None
    assert batch.y.tolist() == [7, 7, 7]
    assert batch.batch[batch.node_map].tolist() == [0] * 16 + [1] * 5 + [2] * 16
    assert batch.x[batch.node_map][16:21, 0].tolist() == [0, 2.5, 2.5, 2.5, 2.5]
    assert batch.node_id[16:21].tolist() == [0, 1, 2, 3, 4]
    assert torch.equal(batch[2].node_map, graphs[2].node_map)
