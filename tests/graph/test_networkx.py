"""NetworkX graphs and GraphML files."""

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loom import Database, Graph, Program, read_graph
from loom.engine import Processor
from loom.errors import ArgumentError, FileError

KEYS = st.one_of(
    st.integers(-2, 5), st.sampled_from(["1", "a", "", (), (1, "a"), 1.5, 2**70, frozenset({1})])
)
NAMES = st.sampled_from(["id", "src", "dst", "key", "_type", "type", "_in_port", 7])
ATTRIBUTES = st.dictionaries(NAMES, st.sampled_from([None, 1, "1", (1, 2), [{}], len]), max_size=2)


@given(
    st.sampled_from([nx.DiGraph, nx.MultiDiGraph]),
    st.lists(st.tuples(KEYS, ATTRIBUTES), max_size=4),
    st.lists(st.tuples(KEYS, KEYS, KEYS, ATTRIBUTES), max_size=12),
    ATTRIBUTES,
)
def test_any_directed_graph_comes_back(kind, nodes, edges, own):
    g = kind()
    g.graph.update({str(key): value for key, value in own.items()})
    g.add_nodes_from(nodes)
    edges += [(tail, head, 0, {}) for tail, head, *_ in edges[:3]]
    g.add_edges_from(edge if g.is_multigraph() else (*edge[:2], edge[3]) for edge in edges)
    back = Graph.from_networkx(g).to_networkx()
    assert type(back) is kind
    assert nx.utils.graphs_equal(back, g)
    assert all(list(back.pred[node]) == list(g.pred[node]) for node in g)


def test_both_port_orders_are_networkxs_and_integer_keys_are_ids():
    g = nx.DiGraph()
    g.add_nodes_from([1, 5, 9])
    g.add_edges_from([(5, 9), (1, 9), (5, 1), (9, 9)])
    graph = Graph.from_networkx(g)
    assert (graph.in_vx(9), graph.out_vx(5), graph.loops) == ([5, 1, 9], [9, 1], True)
    assert dict(graph.pmap[5]) == {}


def test_neither_copy_shares_a_container_with_the_other():
    g = nx.DiGraph(tags=[])
    g.add_node("a", tags=[])
    g.add_edge("a", "b", tags=[])
    graph = Graph.from_networkx(g)
    for each in (g, graph.to_networkx()):
        for own in (each.graph, each.nodes["a"], each.edges["a", "b"]):
            own["tags"].append(1)
    assert graph.pmap["tags"] == graph.pmap[0]["tags"] == graph.pmap[0, 1]["tags"] == []


def test_vertices_and_uses_that_rules_make_or_merge_get_keys_of_their_own():
    g = nx.MultiDiGraph()
    g.add_nodes_from([("x", {"_type": "In"}), (4, {"_type": "Id"}), ("m", {"_type": "Mul"})])
    g.add_node("n", _type="Neg")
    g.add_edges_from([("x", 4, "k", {}), ("x", "m", "k", {}), (4, "m", "k", {}), ("m", "n", 0, {})])
    g.add_node(5)
    graph = Graph.from_networkx(g)
    Program("rule a: Id(x) -> x. rule b: Neg(x) -> Abs(Exp(x) {_id: x._id}).").rewrite(graph)
    back = graph.to_networkx()
    assert (len(back), back.number_of_edges(), back.number_of_edges("x", "m")) == (5, 4, 2)
    assert (back.nodes["m"], back.nodes[5]) == ({"_type": "Mul"}, {})


def test_repeated_uses_make_a_multigraph_from_a_stored_graph_too():
    graph = Graph.from_arrow({"id": [0, 1]}, {"src": [0, 0], "dst": [1, 1], "index": [0, 1]})
    with Database() as db:
        for each in (graph, db.add("square", graph)):
            assert list(each.to_networkx().edges(data="index")) == [(0, 1, 0), (0, 1, 1)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (nx.path_graph(2), r"undirected; pass g\.to_directed\(\)"),
        (nx.MultiGraph(), "undirected"),
        ({0: [1]}, "expected a NetworkX graph, not dict"),
        (nx.DiGraph([(0, 1, {"_also": 1})]), r"edge \(0, 1\) has the attribute '_also'"),
    ],
)
def test_what_cannot_be_converted_is_refused(given, message):
    with pytest.raises(ArgumentError, match=message):
        Graph.from_networkx(given)


def graphml(body, keys="", direction="directed"):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="{direction}">{body}</graph></graphml>'
    )


@pytest.mark.parametrize(("a", "b", "c"), [("a", "b", "é"), ("3", "7", "8"), ("1", "01", "2")])
def test_graphml_keeps_types_defaults_and_the_order_of_operands(tmp_path, a, b, c):
    keys = (
        '<key id="t" for="node" attr.name="type" attr.type="string"><default>In</default></key>'
        '<key id="w" for="edge" attr.name="weight" attr.type="double"/>'
    )
    body = (
        f'<node id="{a}"/><node id="{b}"/><node id="{c}"><data key="t">Sub</data></node>'
        f'<edge source="{b}" target="{c}"><data key="w">0.5</data></edge>'
        f'<edge source="{a}" target="{c}"/>'
    )
    (path := tmp_path / "g.GraphML").write_text(graphml(body, keys), encoding="utf-16")
    graph = read_graph(path)
    first, second, last = graph.vertices
    assert Processor().match(graph, "Sub(x {In}, y)").to_pylist() == [{"x": second, "y": first}]
    assert (dict(graph.pmap[second, last]), dict(graph.pmap)) == ({"weight": 0.5}, {})
    assert list(graph.to_networkx()) == ([3, 7, 8] if a == "3" else [a, b, c])


def test_a_multigraph_that_networkx_wrote_is_read(tmp_path):
    g = nx.MultiDiGraph([("a", "b", {"n": 1}), ("a", "b", {"n": 2}), ("b", "b", {"ok": True})])
    nx.write_graphml(g, path := tmp_path / "g.graphml")
    assert nx.utils.graphs_equal(read_graph(path).to_networkx(), g)


NUMBER = '<key id="n" for="node" attr.name="n" attr.type="{}"/>'
NODE = '<node id="a"><data key="n">many</data></node>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no element found: line 1"),
        (graphml("<node>"), "mismatched tag: line 1"),
        ("<svg/>", "not valid GraphML"),
        (graphml("", direction="undirected"), 'set edgedefault="directed"'),
        (graphml(NODE), "no key n"),
        (graphml(NODE, NUMBER.format("int")), "'many'"),
        (graphml(NODE, NUMBER.format("boolean")), "'many' is no type or boolean"),
        (graphml('<edge source="a"/>'), "no source or target"),
        (graphml("<hyperedge/>"), "hyperedges"),
    ],
)
def test_bad_graphml_is_refused_with_its_file(tmp_path, text, message):
    (path := tmp_path / "bad.graphml").write_text(text)
    with pytest.raises(FileError, match=f"bad.graphml: .*{message}"):
        read_graph(path)


TWO = '<node id="a"/><node id="b"/>'
INNER = '<graph edgedefault="directed"><node id="c"/></graph>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (graphml(f'<node id="a">{INNER}</node>'), "the node 'a' holds a nested graph"),
        (graphml(f'{TWO}<edge source="a" target="b">{INNER}</edge>'), "'b' holds a nested graph"),
        (graphml(TWO + INNER), "a graph holds a nested graph"),
        (graphml(TWO, INNER), "it holds 2 graphs"),
        (graphml(f'{TWO}<edge source="a" target="z"/>'), "undeclared node 'z'"),
        (graphml(TWO * 2), "'a' is declared 2 times"),
        (graphml(TWO + '<edge id="e" source="a" target="b"/>' * 2), "the same id"),
        (graphml('<node id="a"><locator/></node>'), "another file"),
    ],
)
def test_graphml_that_would_be_read_in_part_is_refused(tmp_path, text, message):
    (path := tmp_path / "bad.graphml").write_text(text)
    with pytest.raises(FileError, match=f"bad.graphml: .*{message}"):
        read_graph(path)


@pytest.mark.parametrize("kind", ["group", "folder"])
def test_graphml_keeps_groups_ports_and_defaults_for_all(tmp_path, kind):
    keys = '<key id="k" attr.name="k" attr.type="int"><default>7</default></key>'
    body = (
        f'<node id="a"/><node id="b" yfiles.foldertype="{kind}">{INNER}</node>'
        '<edge source="a" target="c" sourceport="out"/>'
    )
    (path := tmp_path / "g.graphml").write_text(graphml(body, keys))
    read = read_graph(path).to_networkx()
    assert dict(read.nodes(data=True)) == {
        "a": {"k": 7},
        "b": {"k": 7},
        "c": {"k": 7, "_group": "b"},
    }
    assert list(read.edges(data=True)) == [("a", "c", {"k": 7, "sourceport": "out"})]
