"""Graphs to test on, and independent answers: bliss on the whole graph, and a dense inverse."""

import math

import igraph
import networkx as nx
import numpy as np
import torch
from hypothesis import settings
from hypothesis import strategies as st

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
