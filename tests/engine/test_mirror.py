"""Queries see the graph as it is now, however it was changed, and do not keep it alive."""

import gc
import weakref

import pytest

from loom import Graph
from tests.support.graphs import build, chain, found

# Statements on `d`, which holds {"j": 0, "k": 1}, and the value of `k` after each.
DICT_WRITES = {
    "d['k'] = 2": 2,
    "d['k'] = True": True,
    "d['k'] += 1": 2,
    "d.update(k=2)": 2,
    "d.update([('k', 2)])": 2,
    "d |= {'k': 2}": 2,
    "del d['k']": None,
    "d.pop('k')": None,
    "d.popitem()": None,
    "d.clear()": None,
    "d.clear(); d.setdefault('k', 2)": 2,
}

# Statements on `also`, which holds [{"k": 1}], and whether a dict in it has k == 2 after each.
LIST_WRITES = {
    "also.append({'k': 2})": True,
    "also.extend([{'k': 2}])": True,
    "also.insert(0, {'k': 2})": True,
    "also += [{'k': 2}]": True,
    "also[0] = {'k': 2}": True,
    "also[:] = [{'k': 2}]": True,
    "also[0]['k'] = 2": True,
    "also[:1][0]['k'] = 2": True,
    "list(also)[0]['k'] = 2": True,
    "for item in also: item['k'] = 2": True,
    "del also[0]": False,
    "also.pop()": False,
    "also.remove({'k': 1})": False,
    "also.clear()": False,
    "also *= 0": False,
}


@pytest.mark.parametrize(("statement", "value"), DICT_WRITES.items())
def test_a_write_through_a_kept_dict_is_seen(host, processor, statement, value):
    props = {"j": 0, "k": 1}
    graph = build(host, [props, {}], [(0, 1, props)])
    kept = graph.pmap[0], graph.pmap[0, 1]
    assert found(processor, graph, "a {k: 1} ={k: 1}> b") == [(0, 1)]
    for d in kept:
        exec(statement, {"d": d})
    assert found(processor, graph, "a {k: 1}") == found(processor, graph, "a ={k: 1}> b") == []
    if value:
        assert found(processor, graph, f"a {{k: {value}}} ={{k: {value}}}> b") == [(0, 1)]


@pytest.mark.parametrize(("statement", "has_two"), LIST_WRITES.items())
def test_a_write_into_a_kept_nested_list_is_seen(host, processor, statement, has_two):
    graph = build(host, 2, [(0, 1, {"_also": [{"k": 1}]})])
    also = graph.pmap[0, 1]["_also"]
    assert found(processor, graph, "a ={k: 1}> b") == [(0, 1)]
    exec(statement, {"also": also})
    assert bool(found(processor, graph, "a ={k: 1}> b")) is ({"k": 1} in also)
    assert bool(found(processor, graph, "a ={k: 2}> b")) is has_two


@pytest.mark.parametrize(
    "reach",
    [
        lambda props: props.get("_also"),
        lambda props: props.setdefault("_also", []),
        lambda props: next(iter(props.values())),
        lambda props: next(iter(props.items()))[1],
        lambda props: dict(props)["_also"],
    ],
    ids=["get", "setdefault", "values", "items", "dict"],
)
def test_every_way_to_a_nested_dict_is_watched(host, processor, reach):
    graph = build(host, 2, [(0, 1, {"_also": [{"k": 0}]})])
    [item] = reach(graph.pmap[0, 1])
    for value in (1, 2):
        item["k"] = value
        assert found(processor, graph, f"a ={{k: {value}}}> b") == [(0, 1)]


def test_a_kept_dict_stays_live_across_a_rewrite(host, processor):
    graph = chain(host, 3)
    kept = graph.pmap[0]
    processor.run(graph, select="a => b => c", rewrite="a {k: 1} => c")
    assert kept == {"k": 1}
    kept["k"] = 2
    assert found(processor, graph, "a {k: 2}") == [(0,)]


def test_a_dict_kept_from_a_removed_element_affects_nothing(host, processor):
    graph = chain(host, 3)
    kept = graph.pmap[2], graph.pmap[0, 1]
    graph.rm_vx(2)
    graph.rm_edge((0, 1))
    graph.add_edge(0, 1)
    assert found(processor, graph, "a => b") == [(0, 1)]
    for props in kept:
        props["k"] = 1
    assert found(processor, graph, "a {k: 1}") == found(processor, graph, "a ={k: 1}> b") == []


@pytest.mark.parametrize(
    "statement",
    [
        "g.add_edge(g.add_vx(2), 0)",
        "g.add_edge(0, 3)",
        "g.rm_edge((1, 2))",
        "g.rm_edge((1, 2)); g.add_edge(1, 3)",
        "g.rm_vx([0, 3])",
        "g.rm_vx(g.add_vx())",
        "g.remove_subgraph(2)",
        "g.erase()",
        "g.erase(); g.add_vx(4); g.add_edge(3, [0, 1, 2])",
        "g.copy().copy(g=g)",
    ],
)
def test_a_change_of_structure_is_seen(host, processor, statement):
    graph = chain(host, 4)
    assert len(found(processor, graph, "a => b")) == 3
    exec(statement, {"g": graph})
    assert found(processor, graph, "a => b") == sorted(graph.edges)
    assert found(processor, graph, "a") == [(vertex,) for vertex in graph.vertices]


def test_a_key_that_went_unused_for_a_while_is_up_to_date(host, processor):
    graph = build(host, [{"k": 1}, {"j": 1}])
    assert found(processor, graph, "a {k: 1}") == [(0,)]
    graph.pmap[0], graph.pmap[1] = {"j": 1}, {"k": 1}
    assert found(processor, graph, "a {j: 1}") == [(0,)]
    assert found(processor, graph, "a {k: 1}") == [(1,)]


def test_a_write_made_in_where_is_seen_by_the_next_query(host, processor):
    graph = chain(host, 2)
    processor.run(graph, select="a {k: 1}")
    processor.run(graph, select="a => b", where=lambda g, b: g.pmap[b].update(k=1))
    assert found(processor, graph, "a {k: 1}") == [(1,)]


def test_a_callback_may_query_the_same_graph(host, processor):
    def has_a_grandchild(graph, a):
        return any(match[0] == a for match in found(processor, graph, "a => b => c"))

    assert found(processor, chain(host, 4), "a", where=has_a_grandchild) == [(0,), (1,)]


def test_a_copy_has_a_mirror_of_its_own(host, processor):
    graph = chain(host, 3)
    assert len(found(processor, graph, "a => b")) == 2
    copy = graph.copy()
    copy.rm_vx(0)
    assert found(processor, copy, "a => b") == [(1, 2)]
    assert found(processor, graph, "a => b") == [(0, 1), (1, 2)]


def objects_of_the_sql_layer():
    gc.collect()
    gc.collect()  # what the first collection's finalizers let go of
    return sum(str(type(item).__module__).startswith("loom.sql") for item in gc.get_objects())


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_the_mirror_is_freed_with_its_graph(host, processor):
    processor.run(chain(host, 3), select="a")  # so that whatever all graphs share exists
    before = objects_of_the_sql_layer()
    graph = chain(host, 3)
    result = processor.run(graph, select="a => b => c", rewrite="a => c")
    assert (objects_of_the_sql_layer() > before) is isinstance(graph, Graph)  # an HGraph keeps none
    reference = weakref.ref(graph)
    del graph
    assert objects_of_the_sql_layer() <= before
    assert reference() is None
    assert result["matches"] == [{"a": 0, "b": 1, "c": 2}]


@pytest.mark.parametrize("inputs", [0, 3, 70])
@pytest.mark.parametrize("change", ["a new loop", "a new type"])
def test_a_loop_on_a_type_that_had_none_breaks_an_induced_match(processor, change, inputs):
    graph = build(lambda: Graph(loops=True), "AACC" + "D" * inputs, [(0, 1), (2, 2), (2, 3)])
    graph.add_edge(list(range(4, 4 + inputs)), [0, 2])
    assert found(processor, graph, "a {A} => b {A}") == [(0, 1)]
    if change == "a new loop":
        graph.add_edge(0, 0)
    else:
        graph.pmap[2]["_type"] = graph.pmap[3]["_type"] = "A"
    plain, looping = ([], [(0, 1)]) if change == "a new loop" else ([(0, 1)], [(2, 3)])
    assert found(processor, graph, "a {A} => b {A}") == plain
    assert found(processor, graph, "a {A} => b {A}; a => a") == looping
