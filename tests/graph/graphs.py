"""Graphs to test on, and independent answers: bliss on the whole graph, and a dense inverse."""

import math

import igraph
import networkx as nx
import numpy as np
import torch
from hypothesis import settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import splu

quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)


def tensors(graph):
    """(edge_index, num_nodes, edge_weight) of a networkx graph, with nodes in sorted order."""
    matrix = nx.to_scipy_sparse_array(graph, sorted(graph), dtype=float).tocoo()
    return torch.tensor(np.stack(matrix.coords)).long(), len(graph), torch.tensor(matrix.data)


def dense(edge_index, size, weight):
    matrix = torch.zeros(size, size, dtype=torch.float64)
    return matrix.index_put_(tuple(edge_index), weight, accumulate=True)


def dense_sr(weights, gamma):
    weights = weights + torch.diag(weights.sum(1) == 0)
    return torch.linalg.inv(
        torch.eye(len(weights)) - gamma * weights / weights.sum(1, keepdim=True)
    )


def grid(rows, columns=None):
    """An open grid's edge_index, with cells numbered row by row."""
    cells = torch.arange(rows * (columns or rows)).view(rows, -1)
    pairs = [(cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])]
    return both_ways(torch.cat([torch.stack(pair).flatten(1) for pair in pairs], dim=1))


def both_ways(edges):
    edges = torch.as_tensor(edges)
    return torch.cat([edges, edges.flip(0)], dim=1)


def hexagons(count, closed):
    """Each has an edge to the next, from the corner opposite the edge from the last."""
    node = torch.arange(6 * count)
    doors = torch.stack([node[3::6], node[::6].roll(-1)])[:, : count - (not closed)]
    return both_ways(torch.cat([torch.stack([node, node - node % 6 + (node + 1) % 6]), doors], 1))


def mask(size, *nodes):
    return torch.isin(torch.arange(size), torch.tensor(nodes, dtype=torch.int64))


def superlu(edge_index, size, weight, gamma, terminal=None):
    """Without pivoting, SuperLU too keeps the digits of tiny values."""
    weight = np.ones(edge_index.shape[1]) if weight is None else weight.numpy()
    weights = csr_array((weight, tuple(edge_index.numpy())), (size, size))
    weights += diags_array((weights.sum(1) == 0).astype(float))
    goes_on = 1 if terminal is None else ~terminal.numpy()
    system = eye_array(size) - diags_array(gamma * goes_on / weights.sum(1)) @ weights
    return splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})


def assert_right_at_every_node(actual, expected):
    assert actual.min() >= 0
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-299)


def bliss(weights, colour=None):
    """Orbits by lowest member, and log10 of the order. Each edge becomes a coloured node."""
    size, edges = len(weights), weights.nonzero().tolist()
    keys = [("node", value) for value in ([0] * size if colour is None else colour.tolist())]
    keys += [("edge", float(weights[u, v])) for u, v in edges]
    colours = [sorted(set(keys)).index(key) for key in keys]
    arcs = [arc for at, (u, v) in enumerate(edges, size) for arc in ((u, at), (at, v))]
    graph = igraph.Graph(len(keys), arcs, directed=True)
    moves = nx.empty_graph(size)
    for generator in graph.automorphism_group(color=colours):
        moves.add_edges_from(enumerate(generator[:size]))
    return component_ids(moves), math.log10(graph.count_automorphisms(color=colours))


def component_ids(graph):
    parts = sorted(nx.connected_components(graph), key=min)
    ids = {node: index for index, part in enumerate(parts) for node in part}
    return [ids[node] for node in sorted(ids)]


def shuffled(graph, seed=0):
    order = np.random.default_rng(seed).permutation(len(graph)).tolist()
    return nx.relabel_nodes(graph, dict(zip(graph, order, strict=True)))


@st.composite
def _pieces(draw):
    seed, size = draw(st.integers(0, 999)), draw(st.integers(1, 6))
    graph = draw(
        st.sampled_from(
            [
                lambda: nx.gnp_random_graph(size, 0.4, seed, directed=True),
                lambda: nx.gnp_random_graph(size, 0.5, seed),
                lambda: nx.random_regular_graph(3, 2 * size + 2, seed),
                lambda: nx.random_labeled_tree(2 * size, seed=seed),
                lambda: nx.cycle_graph(size + 2),
                lambda: nx.cycle_graph(size + 1, nx.DiGraph),
                lambda: nx.complete_graph(size),
            ]
        )
    )().to_directed()
    for _ in range(draw(st.integers(0, 2))):
        ends = (draw(st.integers(0, len(graph) - 1)) for _ in range(2))
        graph.add_edge(*ends, weight=draw(st.sampled_from([1, 2, 0.3])))
    return graph


@st.composite
def symmetric_graphs(draw):
    """Directed, weighted graphs with loops, made of copies, products and regular pieces."""
    graph = draw(_pieces())
    for _ in range(draw(st.integers(0, 3))):
        other = draw(_pieces())
        how = draw(st.sampled_from(["union", "copies", "hang", "root", "blow up", "product"]))
        if how == "union" or len(graph) * len(other) > 50:
            graph = nx.disjoint_union(graph, other)
        elif how == "copies":
            graph = nx.disjoint_union_all([graph, shuffled(graph), other])
        elif how == "hang":
            roots = [len(graph), len(graph) + len(other)]
            graph = nx.disjoint_union_all([graph, other, other])
            graph.add_edges_from([edge for root in roots for edge in ((0, root), (root, 0))])
        elif how == "root":
            graph = nx.DiGraph(nx.rooted_product(graph, other, 0))
        else:
            product = nx.lexicographic_product if how == "blow up" else nx.cartesian_product
            graph = nx.DiGraph(product(graph, other).edges) or graph
        graph = nx.convert_node_labels_to_integers(graph)
    return tensors(shuffled(graph, draw(st.integers(0, 99))))
