import gymnasium
import networkx as nx
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from symtorch.envs.graph_mdp import GraphMDP
from symtorch.graph import FiniteMDP, read_graph

EDGES = [("hub", "a"), ("hub", "b"), ("hub", "c"), ("c", "end")]


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checks():
    check_env(gymnasium.make("symtorch/Graph-v0").unwrapped)


def test_rewards_are_paid_on_arrival_and_masked_actions_do_nothing():
    env = GraphMDP(nx.Graph(EDGES), {"c": 2, "end": 5}, goals=["end"], start="hub")
    assert (env.action_space.n, env.reset()[1]["action_mask"].tolist()) == (3, [1, 1, 1])
    *outcome, info = env.step(env.action_to(3))
    assert (outcome, info["action_mask"].tolist()) == ([3, 2, False, False], [1, 1, 0])
    assert env.step(2)[:3] == (3, 0, False)
    assert env.step(1)[:3] == (4, 5, True)


def test_every_form_of_a_graph_gives_the_same_task(tmp_path):
    edges, rewards = tmp_path / "edges.csv", tmp_path / "rewards.csv"
    edges.write_text("source,target\n2,1\n1,0\n1,3\n")
    rewards.write_text("node,reward\n3,4.5\n")
    data = read_graph(edges)
    expected = {0: {0: [(1, 1, 0, False)]}, 3: {0: [(1, 1, 0, False)]}, 2: {}}
    expected[1] = {0: [(1, 0, 0, False)], 1: [(1, 2, 0, True)], 2: [(1, 3, 4.5, False)]}
    for graph in (edges, str(edges), data, data.edge_index, nx.Graph([(2, 1), (1, 0), (1, 3)])):
        for paid in (rewards, {3: 4.5}, torch.tensor([0, 0, 0, 4.5])):
            assert expected == GraphMDP(graph, paid, goals=[2]).P


def test_its_transition_graph_is_the_graph_with_loops_at_dead_ends():
    env = GraphMDP(nx.DiGraph([(0, 1), (0, 2), (1, 0)]))
    assert FiniteMDP.from_env(env).transition_graph()[0].tolist() == [[0, 0, 1, 2], [1, 2, 0, 2]]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"goals": ["z"]}, "no node z"),
        ({"goals": "end"}, "list of node ids"),
        ({"goals": ["a"], "start": "a"}, "not a goal"),
        ({"rewards": [1, 2]}, "5 finite numbers"),
    ],
)
def test_bad_arguments_are_refused(bad, message):
    with pytest.raises(ValueError, match=message):
        GraphMDP(nx.Graph(EDGES), **bad)
