import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import csr_array, csr_matrix
from torch_geometric.data import Data

from symtorch import graph
from tests.graph.graphs import tensors

NETWORK = nx.Graph([(2, 1, {"weight": 3.0}), (1, 0), (1, 3), (3, 3), (1, 5)])
NETWORK.add_nodes_from([4, 6])
EDGES, SIZE, WEIGHT = tensors(NETWORK)
REWARDS = np.array([0.0, 1, 0, 2, 0, 0, 1])
MATRIX = nx.to_scipy_sparse_array(NETWORK, range(SIZE))
CALLS = {
    "values": lambda x: graph.successor_representation(x) @ REWARDS,
    "visits": lambda x: REWARDS @ graph.successor_representation(x),
    "rows": lambda x: graph.successor_representation(x).rows(REWARDS.argsort()[::-1]),
    "paper": lambda x: graph.successor_representation(x, method="paper").greedy_policy(REWARDS),
    "greedy": lambda x: graph.greedy_policy(x, REWARDS[::-1]),
    "optimum": lambda x: graph.policy_iteration(x, REWARDS).values(REWARDS),
    "plan": lambda x: graph.Plan(x, np.array([1, 2, 1, 3, 4, 1, 6])).values(REWARDS.tolist()),
    "features": lambda x: graph.SuccessorFeatures(x, np.eye(SIZE)).improved_policy(REWARDS),
    "options": lambda x: graph.eigenoptions(x, REWARDS)[0].policy,
    "orbits": lambda x: graph.decompose(x, node_colour=REWARDS).orbit,
    "collapse": lambda x: graph.collapse_motifs(x).mean(REWARDS),
    "walk": lambda x: graph.sample_walk(x, 50),
    "learned": lambda x: graph.LearnedSR(x) @ REWARDS,
}


@pytest.mark.parametrize("name", CALLS)
def test_every_form_of_a_graph_gives_the_same_result(name):
    expected = CALLS[name](graph.as_graph(EDGES, SIZE, WEIGHT))
    data = Data(edge_index=EDGES.int(), edge_weight=WEIGHT.float(), num_nodes=SIZE)
    for form in (NETWORK, nx.MultiDiGraph(NETWORK), MATRIX, csr_matrix(MATRIX), data):
        torch.testing.assert_close(CALLS[name](form), expected)


def test_results_carry_the_graphs_own_ids_and_edges_keep_its_order():
    towns = nx.Graph(
        [("Ulm", "Bonn", {"km": 9}), ("Ulm", "Hof", {"km": 1}), ("Hof", "Bonn", {"km": 2})]
    )
    paid = [-km for *_, km in towns.to_directed().edges(data="km")]
    plan = graph.policy_iteration(towns, None, 1, terminal=[False, True, False], edge_reward=paid)
    assert [plan.node_id[node] for node in plan.route(0)] == ["Ulm", "Hof", "Bonn"]
    assert plan.values().tolist() == [-3, 0, -2]
    assert plan.sr.node_id == graph.decompose(towns).node_id == ["Ulm", "Bonn", "Hof"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: graph.as_graph(csr_array((2, 3))), "square"),
        (lambda: graph.as_graph(torch.eye(2).long().to_sparse()), "scipy.sparse"),
        (lambda: graph.as_graph("roads.csv"), "read_graph"),
        (lambda: graph.successor_representation(NETWORK, 0.9), "gamma="),
        (lambda: graph.eigenoptions(NETWORK, (np.ones(1), np.ones((7, 1)))), "vectors must be"),
        (lambda: graph.FiniteMDP.from_env("Taxi-v4"), "gymnasium.make"),
        (lambda: graph.as_graph(nx.Graph()), "no nodes"),
        (lambda: graph.as_graph(NETWORK, 9), "has 7 nodes, not 9"),
        (lambda: graph.as_graph(np.eye(3)), r"shape \(2, edges\)"),
        (lambda: graph.greedy_policy(NETWORK, np.ones(8)), "each of the 7 nodes, not 8"),
        (lambda: graph.greedy_policy(NETWORK, {0: 1.0}), "array of real numbers"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
