import math
from unittest.mock import patch

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from symtorch.graph import decompose
from symtorch.graph.structure import decomposition, search
from tests.graph.graphs import (
    bliss,
    component_ids,
    dense,
    hexagons,
    quick,
    shuffled,
    symmetric_graphs,
    tensors,
)


def motifs_by_definition(weights, orbit):
    members = [(orbit == index).nonzero()[:, 0] for index in range(orbit.max() + 1)]
    moved = [index for index, nodes in enumerate(members) if len(nodes) > 1]
    linked = nx.empty_graph(moved)
    for first in moved:
        for second in moved:
            if len(weights[members[first]][:, members[second]].unique()) > 1:
                linked.add_edge(first, second)
    motif = dict(zip(moved, component_ids(linked), strict=True))
    return [motif.get(index, -1) for index in orbit.tolist()]


@quick
@given(symmetric_graphs(), st.integers(0, 2))
def test_orbits_order_and_motifs_agree_with_bliss(graph, marked):
    colour = (torch.arange(graph[1]) < marked) * 0.5
    found = decompose(*graph, node_colour=colour)
    orbit, log10_order = bliss(dense(*graph), colour)
    assert found.orbit.tolist() == orbit
    assert found.log10_order == pytest.approx(log10_order, abs=1e-9)
    assert found.motif.tolist() == motifs_by_definition(dense(*graph), found.orbit)


ROOMS = [nx.cycle_graph(5), nx.cycle_graph(6), nx.house_graph(), nx.barbell_graph(3, 0)]


@st.composite
def rooms_off_a_ring(draw):
    """A pattern of rooms, some with a ring of rooms of their own, repeated round a ring."""
    pattern = draw(st.lists(st.lists(st.sampled_from(ROOMS), max_size=3), min_size=1, max_size=3))
    graph = nx.cycle_graph(len(pattern) * draw(st.integers(3, 4)))
    nested, door = draw(st.booleans()), draw(st.integers(0, 4))
    for node in list(graph):
        for room in pattern[node % len(pattern)]:
            if nested and room is ROOMS[0]:
                room = nx.convert_node_labels_to_integers(nx.rooted_product(room, ROOMS[0], 0))
            name = {each: len(graph) + i for i, each in enumerate(set(room) - {door})}
            graph.add_edges_from(nx.relabel_nodes(room, name | {door: node}).edges)
    return tensors(graph)


@st.composite
def forests_of_blocks(draw):
    """Copies of chains of blocks, among which are two that refinement cannot tell apart."""
    blocks = [*ROOMS, nx.complete_bipartite_graph(3, 3), nx.circular_ladder_graph(3)]
    links = draw(st.lists(st.sampled_from(blocks), min_size=2, max_size=3))
    graphs = []
    for chain in (links, links[::-1], links + links[::-1], links):
        graph, door = nx.empty_graph(1), 0
        for block in chain:
            name = {each: len(graph) + each - 1 for each in block} | {0: door}
            graph.add_edges_from(nx.relabel_nodes(block, name).edges)
            door = name[3]
        graphs.append(graph)
    return tensors(shuffled(nx.disjoint_union_all(graphs)))


@quick
@given(rooms_off_a_ring() | forests_of_blocks() | symmetric_graphs())
def test_searching_block_by_block_agrees_with_bliss(graph):
    with patch.object(decomposition, "SEARCHED_WHOLE", 0):
        found = decompose(*graph)
    orbit, log10_order = bliss(dense(*graph), torch.zeros(graph[1]))
    assert found.orbit.tolist() == orbit
    assert found.log10_order == pytest.approx(log10_order, abs=1e-9)


def test_twenty_thousand_rooms_off_a_ring_are_searched_as_one():
    found = decompose(*tensors(nx.rooted_product(nx.cycle_graph(20_000), ROOMS[0], 0)))
    assert found.num_orbits == 3
    assert found.log10_order == pytest.approx(math.log10(40_000) + 20_000 * math.log10(2))


def test_a_chain_of_hexagons_is_searched_link_by_link_and_a_ring_of_them_is_refused():
    found = decompose(hexagons(600, closed=False))
    assert (found.num_orbits, found.log10_order) == (1200, pytest.approx(601 * math.log10(2)))
    with pytest.raises(ValueError, match=r"24,000 nodes and about 3,999 independent"):
        decompose(hexagons(4000, closed=True))


@quick
@given(symmetric_graphs())
def test_copies_of_a_motif_match_node_for_node(graph):
    edge_index, size, weight = graph
    # A second, shuffled copy with other colours on its core has the same motifs.
    order = torch.randperm(size, generator=torch.Generator().manual_seed(0)) + size + 1
    first = torch.cat([edge_index, torch.stack([torch.full((size,), size), torch.arange(size)])], 1)
    second = torch.cat([order, torch.tensor([2 * size + 1])])[first]
    weight = torch.cat([weight, torch.ones(size), weight, torch.full((size,), 2.0)])
    both = (torch.cat([first, second], 1), 2 * size + 2, weight)
    found, weights = decompose(*both), dense(*both)
    moved = found.motif[:size] >= 0
    kinds = [found.motif_kind[found.motif[nodes][moved]] for nodes in (torch.arange(size), order)]
    assert torch.equal(*kinds)
    blocks = {}
    for motif, kind in enumerate(found.motif_kind.tolist()):
        members = (found.motif == motif).nonzero()[:, 0]
        members = members[found.motif_position[members].argsort()]
        block = torch.column_stack([weights[members][:, members], weights[members].sum(1)])
        assert torch.allclose(blocks.setdefault(kind, block), block)


def test_motifs_that_differ_in_size_or_exits_are_not_copies():
    leaves = [(0, 4), (0, 5), (1, 6), (1, 7), (2, 8), (2, 9), (2, 10)]
    bridges = [(0, 11), (3, 11), (0, 12), (3, 12)]
    found = decompose(*tensors(nx.Graph([(0, 1), (1, 2), (2, 3), *leaves, *bridges])))
    assert found.motif.tolist() == [-1] * 4 + [0, 0, 1, 1, 2, 2, 2, 3, 3]
    assert found.motif_kind.tolist() == [0, 0, 1, 2]


def shrikhande_and_rook():
    steps = [(0, 1), (1, 0), (1, 1)]
    cells = [(x, y) for x in range(4) for y in range(4)]
    shrikhande = nx.Graph(((x, y), ((x + a) % 4, (y + b) % 4)) for x, y in cells for a, b in steps)
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    return nx.disjoint_union_all([shrikhande, rook, shrikhande])


@pytest.mark.parametrize(
    ("graph", "orbits", "order"),
    [
        (nx.frucht_graph(), 12, 1),
        (nx.disjoint_union(nx.frucht_graph(), nx.frucht_graph()), 12, 2),
        (nx.petersen_graph(), 1, 120),
        (nx.disjoint_union_all(map(nx.cycle_graph, (3, 3, 6))), 2, 6 * 6 * 2 * 12),
        (shrikhande_and_rook(), 2, 192 * 192 * 2 * 1152),
    ],
)
def test_regular_graphs_which_refinement_cannot_split(graph, orbits, order):
    found = decompose(*tensors(shuffled(graph)))
    assert found.num_orbits == orbits
    assert found.log10_order == pytest.approx(math.log10(order))


def test_repeated_edges_add_and_trailing_isolated_nodes_stay():
    edge_index = torch.tensor([[0, 0, 0, 0], [1, 1, 2, 3]], dtype=torch.int32)
    assert decompose(edge_index, 6).orbit.tolist() == [0, 1, 2, 2, 3, 3]
    weight = torch.tensor([1.0, 1.0, 2.0, 0.0])
    assert decompose(edge_index, 6, weight).orbit.tolist() == [0, 1, 1, 2, 2, 2]


def test_the_order_of_repeated_edges_does_not_break_symmetry():
    edge_index = torch.tensor([[0] * 6, [1, 1, 1, 2, 2, 2]])
    weight = torch.tensor([0.1, 0.2, 0.3, 0.3, 0.2, 0.1], dtype=torch.float64)
    assert decompose(edge_index, 3, weight).orbit.tolist() == [0, 1, 1]


def test_colours_may_be_rows_of_features():
    colour = torch.tensor([[0.0, 0.0], [1.0, 0.0], [1.0, -0.0], [0.0, 1.0]])
    assert decompose(*tensors(nx.star_graph(3)), colour).orbit.tolist() == [0, 1, 1, 2]


def test_trees_and_twins_need_no_search(monkeypatch):
    monkeypatch.setattr(search, "_bliss_graph", None)
    found = decompose(*tensors(nx.balanced_tree(3, 9)))
    assert found.num_orbits == 10
    assert found.log10_order == pytest.approx((3**9 - 1) / 2 * math.log10(6))
    cliques = nx.lexicographic_product(nx.path_graph(50), nx.complete_graph(3))
    assert decompose(*tensors(cliques)).log10_order == pytest.approx(math.log10(2 * 6**50))


def test_a_long_int32_path_keeps_every_edge():
    forward = torch.stack([torch.arange(99_999), torch.arange(1, 100_000)]).int()
    found = decompose(torch.cat([forward, forward.flip(0)], 1))
    assert torch.equal(found.orbit, found.orbit.flip(0))
    assert (found.num_orbits, found.num_motifs) == (50_000, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0], [1]], 2), "must be a tensor"),
        ((torch.zeros(3, 2).long(), 2), "shape"),
        ((torch.zeros(2, 2), 2), "integers"),
        ((torch.tensor([[0], [2]]), 2), "node 2"),
        ((torch.tensor([[0], [-1]]), 2), "node -1"),
        ((torch.tensor([[0], [10**12]]),), "num_nodes"),
        ((torch.tensor([[0], [1]]), 2, torch.ones(2)), "edge_weight must have shape"),
        ((torch.tensor([[0], [1]]), 2, torch.tensor([-1.0])), "edge 0 has -1"),
        ((torch.tensor([[0], [1]]), 2, torch.tensor([torch.nan])), "edge 0 has nan"),
        ((torch.tensor([[0], [1]]), 2, None, torch.ones(3)), "node_colour"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        decompose(*arguments)
