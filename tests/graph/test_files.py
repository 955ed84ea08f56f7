import gzip
from functools import partial

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch.graph import read_graph
from symtorch.graph.files import read_graph_file, read_rewards, text


@pytest.fixture
def save(tmp_path):
    def write(content, name="graph.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def edges(path, **options):
    graph = read_graph_file(path, **options)
    pairs = [(graph.node_id[u], graph.node_id[v]) for u, v in graph.edge_index.T.tolist()]
    return dict(zip(pairs, graph.edge_weight.tolist(), strict=True))


def both_ways(one_way):
    return one_way | {(v, u): weight for (u, v), weight in one_way.items()}


@pytest.mark.parametrize(
    "content",
    [
        "1 20\n20 3\n",
        "1 20\n20 1\n20 3\n3 20",
        "\ufeffid_1,id_2\r\n1,20\r\n\r\n,\r\n20,3\r\n",
        "# Undirected graph\n# FromNodeId\tToNodeId\n1   20\n20\t3\n",
        "# Source Target Time\n1 20 1999\n20 3 2001\n",
        "% sym unweighted\n% 2 3 3\n1 20 \n20 3 \n",
        "Roads of 2024;;\nFrom;To;\n1;20;\n20;3;\n",
        "My own road map\n1 20\n20 3\n",
        '"a","b"\n"1", "20"\n"20", "3"\n',
        ",source,target\n0,1,20\n1,20,3\n",
        "Id,Source,Target,Type\n0,1,20,Undirected\n1,20,3,Undirected\n",
        "1 20 {}\n20 3 {}\n",
        "1.000e+00 2.000e+01\n2.000e+01 3.000e+00\n",
        ",a,,b\n,1,,20.0\n,20,,3.0\n",
        ",0,1\n0,1,20\n1,20,3\n",
        "sep=;\nfrom;to\n1;20\nfrom;to\n20;3\n",
        "1,20\n#20,7\n20,3 # the last\n",
        "% sym unweighted\n1 20 1 1082040961\n20 3 1 1082155839\n",
    ],
)
def test_an_edge_list_is_read_however_it_was_saved(save, content):
    assert edges(save(content)) == both_ways({(1, 20): 1, (20, 3): 1})


@pytest.mark.parametrize(
    "content",
    [
        "São Paulo,Rio,0.5\nRio,Belém,5e4\n",
        "city;next city;Weight\nSão Paulo;Rio;0,5\nRio;Belém;50_000\n",
        "Flights\nweight\tsource\ttarget\n.5\tSão Paulo\tRio\n50000\tRio\tBelém\n",
        '"São Paulo" Rio 0.5\nRio Belém 50000\nBelém Rio 50000\n',
    ],
)
def test_names_and_weights(save, content):
    assert edges(save(content)) == both_ways({("São Paulo", "Rio"): 0.5, ("Rio", "Belém"): 50_000})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("# Directed graph (each unordered pair of nodes is saved once)\n1 2\n", {}),
        ("% asym unweighted\n1 2\n", {}),
        ("Source,Target,Type\n1,2,Directed\n", {}),
        ("% sym\n1 2\n", {"directed": True}),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", {}),
    ],
)
def test_the_file_or_the_caller_makes_edges_one_way(save, content, options):
    assert edges(save(content), **options) == {(1, 2): 1}
    assert ", directed as " in read_graph_file(save(content), **options).read_as


def test_networkx_attribute_dicts_give_weights(save):
    content = "1 2 {'colour': 'red', 'weight': 0.5}\n2 3 {}\n"
    assert edges(save(content)) == both_ways({(1, 2): 0.5, (2, 3): 1})


def test_repeats_add_and_loops_are_not_doubled(save):
    assert edges(save("1 2\n1 2\n3 3\n")) == {(1, 2): 2, (2, 1): 2, (3, 3): 1}


def test_ids_that_only_look_alike_stay_apart(save):
    assert read_graph_file(save("007,7\n7,8\n")).node_id == ["007", "7", "8"]
    assert read_graph_file(save("% bip unweighted\n1 1\n2 1\n")).node_id == ["L1", "L2", "R1"]


def test_options_settle_what_the_file_leaves_open(save):
    path = save("ann,bob\ncy,di\n")
    assert len(edges(path, header=False)) == 4
    assert len(edges(path, header=True)) == 2
    path = save("from,to,miles\n1,2,-30\n1,3,5\n")
    assert set(edges(path, weight=False).values()) == {1}
    assert edges(save("from,to,miles\n1,2,30\n"), weight="Miles")[1, 2] == 30


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("name", "write"), [("a.gml", nx.write_gml), ("a.graphml.gz", nx.write_graphml)]
)
def test_markup_keeps_names_weights_repeats_and_isolated_nodes(tmp_path, name, write, directed):
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_weighted_edges_from([("z", "é", 2.0), ("z", "é", 0.5), ("é", "é", 3.0)])
    graph.add_node("alone")
    write(graph, tmp_path / name)
    expected = {("z", "é"): 2.5, ("é", "é"): 3}
    assert edges(tmp_path / name) == (expected if directed else both_ways(expected))
    assert read_graph_file(tmp_path / name).node_id == ["z", "é", "alone"]


def test_gml_without_labels_and_with_undeclared_repeats(save):
    edge = "edge [ source 9 target 4 value 2 ]"
    path = save(f'Creator "x"\ngraph\n[ node [ id 9 ] node [ id 4 ] {edge} {edge} ]')
    assert edges(path) == both_ways({(9, 4): 4})


PATH = both_ways({(1, 2): 1, (2, 3): 1})
HEAVY = both_ways({(1, 2): 3, (2, 3): 1})
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("% sym positive\n1 2\n2 1\n1 2\n2 3\n", HEAVY),
        ("% sym positive\n1 2 2 1082040961\n2 1 1 1082040962\n2 3 1 1082040963\n", HEAVY),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1.5D+02", {(1, 2): 150}),
        (
            "graph [ directed 1 node [id 1] node [id 2] edge [source 1 target 2 weight 1e-05] ]",
            {(1, 2): 1e-5},
        ),
        ("*Vertices 3\n\n*Arcs\n*Edges\n1 2 2\n\n2 1\n2 3\n", HEAVY),
        ("*Vertices 3\n*Arcs\n3 1 5\n*Edges\n1 2\n2 3", PATH | {(3, 1): 5}),
        ('*Network x\n*vertices 2\n 1 "a b"\n 2 "c"\n*arcslist\n 2 1\n', {("c", "a b"): 1}),
        ("c a path\np edge 3 2\ne 1 2\ne 2 3\n", PATH),
        ("p col 3 4\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n", PATH),
        ("c\np sp 3 2\nc roads\na 1 2 7\na 3 2 4\n", {(1, 2): 7, (3, 2): 4}),
        ("from,to\n#ai,b\n#ai,c\n", both_ways({("#ai", "b"): 1, ("#ai", "c"): 1})),
        ("####\n#..#\n####\n", both_ways({("1_1", "2_1"): 1})),
        (
            GRAPHML.format(
                '<key id="w" for="all" attr.name="weight"><default>3</default></key>'
                '<graph edgedefault="undirected"><node id="1"/><edge source="1" target="2"/>'
                '<node id="2"><graph edgedefault="directed"><node id="3"/>'
                '<edge source="2" target="3" directed="false"><data key="w">1</data></edge>'
                '<edge source="3" target="1"/></graph></node></graph>'
            ),
            HEAVY | {(3, 1): 3},
        ),
    ],
)
def test_a_format_is_known_by_its_content_and_read_by_its_definition(save, content, expected):
    assert edges(save(content)) == expected


@pytest.mark.parametrize(
    ("content", "cause", "options", "expected"),
    [
        ("3 2\n1 2\n2 3\n", "counts of nodes and edges", {"header": True}, PATH),
        ("3 2\n1 2 3\n2 3 1\n", "header=True", {"header": True}, HEAVY),
        ("1 2 1082040961\n2 3 1082155839\n", "time stamp", {"weight": False}, PATH),
        ("1 2 20240131 3\n2 3 20240201 1\n", "time stamp", {"weight": "4"}, HEAVY),
        ("id,a,b\n7,1,2\n8,2,3\n", "columns=", {"columns": ("a", "b")}, PATH),
        ("7,1,2\n8,2,3\n", "columns=", {"columns": (2, 3)}, PATH),
        (",1,2,3\n1,0,3,0\n2,3,0,1\n3,0,1,0\n", "adjacency", {"format": "adjacency"}, HEAVY),
        ("0 1 0\n0 0 0\n0 0 0\n", "adjacency", {"format": "Adjacency"}, {(0, 1): 1}),
        ("1;2;3.000\n2;3;1\n", "decimal=", {"decimal": "."}, HEAVY),
        ("1;2;1.200\n", "decimal=", {"decimal": ","}, both_ways({(1, 2): 1200})),
        ('1,2,"1,200.5"\n', "decimal=", {"decimal": "."}, both_ways({(1, 2): 1200.5})),
    ],
)
def test_an_ambiguous_table_is_refused_until_an_option_settles_it(
    save, content, cause, options, expected
):
    with pytest.raises(ValueError, match=cause):
        edges(save(content))
    assert edges(save(content), **options) == expected


WRITERS = {
    "a.gml": nx.write_gml,
    "a.graphml": nx.write_graphml,
    "a.net": nx.write_pajek,
    "a.txt": nx.write_edgelist,
    "a.csv": partial(nx.write_weighted_edgelist, delimiter=","),
}
CELLS = st.tuples(st.integers(0, 3), st.integers(0, 3)).map(str)
WEIGHTS = st.sampled_from([1, 7, 0.5, 1e-7, 2.5e20])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(WRITERS)), st.lists(st.tuples(CELLS, CELLS, WEIGHTS), min_size=1))
def test_what_networkx_writes_comes_back(tmp_path_factory, name, listed):
    graph, path = nx.Graph(), tmp_path_factory.getbasetemp() / name
    graph.add_weighted_edges_from(listed)
    WRITERS[name](graph, path)
    expected = {(u, v): weight for u, v, weight in graph.to_directed().edges(data="weight")}
    assert edges(path) == expected


def test_symmetric_matrix_market_keeps_its_size(save):
    content = b"%%MatrixMarket matrix coordinate real symmetric\r\n4 4 2\r\n2 1 0.5\r\n3 3 2"
    path = save(gzip.compress(content), "a.mtx.gz")
    assert edges(path) == both_ways({(2, 1): 0.5, (3, 3): 2})
    assert read_graph_file(path).num_nodes == 4


def test_a_grid_map_joins_free_cells(save):
    data = read_graph(save("type octile\nheight 2\nwidth 3\nmap\n..@\nT.G\n", "a.map"))
    assert data.node_id == ["0_0", "1_0", "1_1", "2_1"]
    assert data.pos.tolist() == [[0, 0], [1, 0], [1, 1], [2, 1]]
    assert data.edge_index.tolist() == [[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "source,target\n", "nothing else"),
        ("a.csv", "1,2\n3\n4,5\n", "line 2: expected 2 columns"),
        ("a.csv", "1,2\n,3\n4,5\n", "line 2: column 1 is empty"),
        ("a.txt", "a b 3\nb c\nc d\n", "line 1: expected 2 columns"),
        ("a.csv", "1,2,3\n2,3,n/a\n", "line 2: 'n/a' is not a finite number"),
        ("a.csv", "1,2,3\n2,3,-1\n", "line 2: the edge from 2 to 3 has the negative"),
        ("a.csv", "1;2;3\n2;3;1,500\n", "line 2: in '1,500', which mark is the decimal"),
        ("a.csv", "1,2,3\n2,1,4\n", "line 1: the edge from 1 to 2 weighs 3"),
        ("a.csv", "ann,bob\ncy,di\n", "line 1: .* could be a header or an edge"),
        ("a.csv", "from,to,miles\n1,2,30\n", "line 2: is 30 in column 'miles' a weight"),
        ("a.csv", "a,b\nb,c\n#ai,b\n", "line 3: .* could start a comment or be a name"),
        ("a.csv", "1,2\n2,NaN\n", "line 2: a node's id is missing"),
        ("a.csv", "1,2\n#REF!,2\n", "line 2: a node's id is missing"),
        ("a.csv", "source,weight\n1,2\n", "no second column of nodes"),
        ("a.csv", "é,b\n".encode("latin-1"), "UTF-8"),
        ("a.gz", "1 2\n", "gzip"),
        ("a.gml", "graph [ node [ id 1 ]", "not valid GML"),
        ("a.gml", "graph [" + " a [" * 5000, "not valid GML"),
        ("a.graphml", "<graphml", "not valid GraphML"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 0\n", "square"),
        ("a.mtx", f"%%MatrixMarket matrix coordinate real general\n{10**9} {10**9} 0\n", "limit"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1,5", "line 3"),
        ("a.csv", "a,b\nb,c\n#a,c\n#a,d\n", "line 3: '#a' could start a comment"),
        ("a.csv", 'a,b\nb,"c\nc,d\n', "line 2: a quotation mark is not closed"),
        ("a.txt", "Roads 2024\n1 2\n2 3\n", "line 1: .* could be a header or an edge"),
        ("a.gml", "graph [ node [ id 1 ] ] graph [ node [ id 2 ] ]", "holds 2 graphs"),
        ("a.gml", f"graph [ node [ id {2**53 + 1} ] ]", "whole id below"),
        ("a.graphml", "<graphml><graph/><graph/></graphml>", "holds 2 graphs"),
        ("a.graphml", "<graphml><graph><hyperedge/></graph></graphml>", "two ends"),
        ("a.gexf", '<?xml version="1.0"?><gexf/>', "not valid GraphML"),
        ("a.net", f"*Vertices {10**9}\n", "limit"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "not valid Pajek"),
        ("a.col", "p edge 2 1\ne 1 3\n", "nodes from 1 to 2"),
        ("a.col", "p edge 4 3\ne 1 3\n", "declares 3 edges, but lists 1"),
        ("a.json", '{"nodes": [], "links": []}', "JSON is not read"),
        ("a.dot", "digraph G {\n a -> b\n}", "Graphviz is not read"),
        ("a.txt", "#####\n#A..#\n#####\n", "format='map'"),
        ("a.map", "..\n.?\n", "line 2: '?'"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_cause(save, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_graph_file(save(content, name))


def test_a_file_that_unpacks_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(text, "MAX_CHARACTERS", 2**20)
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        read_graph_file(save(gzip.compress(b"1 2\n" * 2**19), "a.txt.gz"))


@pytest.mark.parametrize(
    "content",
    [
        "30 -1\n10.0 0.5\n",
        "\ufeffGoals;\r\nnode;reward\r\n30;-1\r\n\r\n10;0,5\r\n",
        "value,node\n-1,30\n0.5,10\n",
        "bonus,state\n-1,30\n0.5,10\n",
        "Reward,Node,note\n-1,30,pit\n5e-1,10,\n",
        ",node,reward\n0,30,-1\n1,10,.5\n",
    ],
)
def test_rewards_follow_the_graphs_ids(save, content):
    node_id = read_graph(save("30 20\n20 10\n")).node_id
    assert torch.equal(node_id, torch.tensor([10, 20, 30]))
    assert read_rewards(save(content, "r.csv"), node_id).tolist() == [0.5, 0, -1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("c,1\na,2\n", "line 1: the graph has no node 'c'"),
        ("a,1\na,2\n", "line 2: node 'a' already has a reward on line 1"),
        ("a,high\nb,2\n", "line 1: 'high' is not a finite number"),
        ("1\n2\n", "line 1: expected 2 columns"),
    ],
)
def test_a_bad_reward_file_names_the_line(save, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_rewards(save(content), ["a", "b"])
