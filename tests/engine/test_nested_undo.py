"""An undo reaches into nested values, and a pass keeps graph-tool's property maps."""

from collections import OrderedDict, defaultdict
from copy import deepcopy

import pytest

import loom
from loom.engine import Processor


def chain():
    graph = loom.Graph()
    for kind in "ABCD":
        graph.pmap[graph.add_vx()] = {"_type": kind}
    for vertex in range(3):
        graph.add_edge(vertex, vertex + 1)
    return graph


@pytest.fixture
def hgraph():
    pytest.importorskip("heterograph")
    return chain().to_hgraph()


@pytest.fixture(params=["memory", "stored", "hgraph"])
def graph(request):
    with loom.Database() as db:
        if request.param == "hgraph":
            yield request.getfixturevalue("hgraph")
        else:
            yield chain() if request.param == "memory" else db.add("g", chain())


def fail_in_edit(graph, harm):
    with loom.edit(graph):
        harm()


def fail_in_small_edit(graph, harm):
    with loom.edit(graph, only=[0, 1]):
        harm()


def fail_in_where(graph, harm):
    Processor().run(graph, "a {A}", where=lambda graph: harm(), rewrite="a {E}")


def fail_in_finalize(graph, harm):
    Processor().run(graph, "a {A}", rewrite="a {E}", finalize=lambda graph: harm())


@pytest.mark.parametrize(
    "fail", [fail_in_edit, fail_in_small_edit, fail_in_where, fail_in_finalize]
)
def test_nested_values_are_restored(graph, fail):
    value = {"list": [1, [2]], "tuple": ([3],), "ordered": OrderedDict(a=1, b=2)}
    value["default"] = defaultdict(list, a=[1])
    if not hasattr(graph, "flush"):  # a database cannot hold a set
        value["set"] = {1}
    for holder in (graph.pmap, graph.pmap[0], graph.pmap[0, 1]):
        holder["k"] = deepcopy(value)

    def values():
        return [graph.pmap["k"], graph.pmap[0]["k"], graph.pmap[0, 1]["k"]]

    def harm():
        for own in values():
            own["list"][1].append(0)
            own["tuple"][0].clear()
            own["ordered"]["a"] = own["ordered"].pop("a")
            own["default"]["a"].append(2)
            own.get("set", set()).add(2)
            own["new"] = 1
        graph.vstyle = {"shape": "box"}
        raise ZeroDivisionError

    held = graph.pmap["k"]["list"]
    with pytest.raises(ZeroDivisionError):
        fail(graph, harm)
    assert values() == [value] * 3
    assert graph.pmap["k"]["list"] is held
    assert graph.vstyle["shape"] == "Mrecord"
    assert Processor().match(graph, "a {k.default.a: [1]}").to_pylist() == [{"a": 0}]


@pytest.mark.parametrize(
    ("kind", "value", "blank"),
    [
        ("int", int, 0),
        ("string", str, ""),
        ("vector<int>", lambda n: [n, n], []),
        ("object", str, None),
    ],
)
def test_property_maps_follow_their_elements(hgraph, kind, value, blank):
    igraph = hgraph.igraph
    igraph.vp["own"] = of_vertex = igraph.new_vertex_property(kind)
    of_edge = igraph.new_edge_property(kind)
    for vertex in range(4):
        of_vertex[vertex] = value(vertex + 10)
    for edge in igraph.edges():
        of_edge[edge] = value(int(edge.source()) + 20)

    def seen():
        plain = list if kind.startswith("vector") else lambda own: own
        index = hgraph.to_ivx
        found = {v: plain(hgraph.igraph.vp["own"][index[v]]) for v in hgraph.vertices}
        edges = {(s, t): igraph.edge(index[s], index[t]) for s, t in hgraph.edges}
        return found | {pair: plain(of_edge[edge]) for pair, edge in edges.items()}

    def replace_b():
        Processor().run(hgraph, "b {B}", rewrite="n {N, rewire: b}")

    def harm():
        of_vertex[3] = value(0)
        replace_b()
        raise ZeroDivisionError

    before = seen()
    with pytest.raises(ZeroDivisionError):
        fail_in_edit(hgraph, harm)
    assert seen() == before
    replace_b()
    kept = {key: before[key] for key in (0, 2, 3, (2, 3))}
    assert seen() == kept | dict.fromkeys([4, (0, 4), (4, 2)], blank)
