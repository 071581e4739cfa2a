"""Matching: order, duplicates, attributes, policies and callbacks."""

import numpy as np
import pyarrow as pa
import pytest

from loom.aql import parse
from loom.engine import IsoMatchPolicy, MatchPolicy, Processor
from tests.support.graphs import build, chain, found

FAN = [(0, 3), (0, 1), (0, 2)]


def using(policy):
    return Processor(match_policy=policy, snapshot=False)


def test_matches_are_sorted_by_the_nodes_in_order_of_appearance(host, processor):
    graph = build(host, 4, [(1, 2), (0, 3)])
    assert found(processor, graph, "a => b") == [(0, 3), (1, 2)]
    assert found(processor, graph, "b; a => b") == [(2, 1), (3, 0)]


def test_matches_on_the_same_vertices_count_once(host, processor):
    graph = build(host, 4, FAN)
    assert found(processor, graph, "a => (b | c)") == [(0, 1, 2), (0, 1, 3), (0, 2, 3)]
    assert len(found(processor, graph, "a => (b | c)", deduplicate=False)) == 6


def test_the_duplicate_that_counts_is_the_first_to_pass_where(host, processor):
    matches = found(processor, build(host, 4, FAN), "a => (b | c)", where=lambda g, b, c: b > c)
    assert matches == [(0, 2, 1), (0, 3, 1), (0, 3, 2)]


def test_max_n_cuts_after_duplicates_are_dropped(host, processor):
    assert found(processor, build(host, 4, FAN), "a => (b | c)", max_n=3)[-1] == (0, 2, 3)


def test_max_n_stops_calling_where(host, processor):
    asked = []

    def odd(graph, a):
        asked.append(a)
        return a % 2

    assert found(processor, build(host, 9), "a", where=odd, max_n=2) == [(1,), (3,)]
    assert asked == [0, 1, 2, 3]


def test_further_positional_values_are_readable_but_constrain_nothing(host, processor):
    result = processor.run(build(host, ["Add", "Mul"]), select="a {Mul, note, 3}")
    assert result["matches"] == [{"a": 1}]
    assert result["pattern"].node("a").args == ("Mul", "note", 3)


def test_a_policy_may_treat_attributes_as_annotations(host):
    processor = using(IsoMatchPolicy(attributes=False))
    assert found(processor, chain(host, 2), "a {Add, k: 1} ={data}> b") == [(0, 1)]


def test_a_policy_may_allow_further_edges(host):
    graph = build(host, 3, [(0, 1), (1, 2), (0, 2)])
    assert found(using(IsoMatchPolicy(induced=False)), graph, "a => b => c") == [(0, 1, 2)]


def test_a_policy_may_filter_in_python(host):
    class AtLeast(IsoMatchPolicy):
        def check(self, graph, pattern, match):
            return graph.pmap[match["a"]]["size"] >= pattern.node("a").kwargs["size"]

    assert issubclass(AtLeast, MatchPolicy)
    graph = build(host, [{"size": size} for size in (1, 5, 9)])
    assert found(using(AtLeast(attributes=False)), graph, "a {size: 5}") == [(1,), (2,)]


VALUES = {
    "int": 1,
    "float": 1.0,
    "numpy int": np.int32(1),
    "numpy float": np.float32(1),
    "text": "1",
    "true": True,
    "true text": "true",
    "false": False,
    "zero": 0,
    "negative zero": -0.0,
    "none": None,
    "null text": "null",
    "half": 0.5,
    "2**53": 2**53,
    "2**53 float": 2.0**53,
    "2**53 + 1": 2**53 + 1,
    "2**200": 2**200,
    "2**200 + 1": 2**200 + 1,
    "list": [1],
    "tuple": (1,),
    "list text": "[1]",
    "dict": {"k": 1},
    "nan": float("nan"),
    "infinity": float("inf"),
    "array": np.ones(3),
    "bytes": b"1",
    "function": len,
}


@pytest.mark.parametrize(
    ("literal", "equal"),
    [
        ("1", ["int", "float", "numpy int", "numpy float"]),
        ("1.0", ["int", "float", "numpy int", "numpy float"]),
        ('"1"', ["text"]),
        ("True", ["true"]),
        ("False", ["false"]),
        ("0", ["zero", "negative zero"]),
        ("None", ["none", "missing"]),
        ("0.5", ["half"]),
        ('"[1]"', ["list text"]),
        (str(2**53), ["2**53", "2**53 float"]),
        (str(2**53 + 1), ["2**53 + 1"]),
        (str(2**200 + 1), ["2**200 + 1"]),
    ],
)
@pytest.mark.parametrize("key", ["k", "_type"])
def test_values_are_equal_within_their_kind(host, processor, key, literal, equal):
    values = (
        VALUES | {"function": b"a database refuses functions"}
        if hasattr(host(), "load")
        else VALUES
    )
    graph = build(host, [*({key: value} for value in values.values()), {}])
    select = f"a {{{literal}}}" if key == "_type" else f"a {{k: {literal}}}"
    assert [[*VALUES, "missing"][a] for (a,) in found(processor, graph, select)] == equal


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_values_that_json_cannot_hold_survive_a_rewrite(host, processor):
    odd = {"array": np.arange(3), "function": len, "nan": float("nan"), "text": "\ud800", 7: {1}}
    graph = build(host, [odd, "old"], [(0, 1, odd)])
    assert found(processor, graph, 'a {text: "x"} ={array: 0}> b') == []
    processor.run(graph, select="b {old}", rewrite="x {rewire: b}")
    for props in graph.pmap[0], graph.pmap[0, 2]:
        assert repr(dict(props)) == repr(odd)
    assert graph.pmap[0]["array"] is odd["array"]


def test_an_edge_pattern_holds_for_one_of_its_parallel_edges(host, processor):
    graph = build(host, 2, [(0, 1, {"index": 0, "w": 5, "_also": [{"index": 1, "w": 6}]})])
    assert found(processor, graph, "a ={index: 0}> b") == [(0, 1)]
    assert found(processor, graph, "a ={index: 1, w: 6}> b") == [(0, 1)]
    assert found(processor, graph, "a ={index: 1, w: 5}> b") == []


def test_an_empty_pattern_or_graph_has_no_matches(host, processor):
    assert found(processor, chain(host, 2), "0") == []
    assert found(processor, host(), "a {T, k: 1} => b") == []


def test_names_may_be_sql_keywords_and_differ_only_in_case(host, processor):
    graph, select = chain(host, 4), "select => from => a => A"
    expected = [{"select": 0, "from": 1, "a": 2, "A": 3}]
    assert processor.run(graph, select=select)["matches"] == expected
    assert processor.match(graph, select).to_pylist() == expected


def test_keys_may_differ_only_in_case(host, processor):
    graph = build(host, [{"k": 1, "K": 2, "id": 7}, {"k": 2, "K": 1, "id": 7}])
    assert found(processor, graph, "a {k: 2, K: 1, id: 7}") == [(1,)]


@pytest.mark.parametrize("literal", ["'; drop table vertices; --", r"\"\\", r"a\u0000b", "?$1%é"])
def test_a_string_is_data_whatever_it_holds(host, processor, literal):
    [text] = parse(f'a {{"{literal}"}}').node("a").args
    graph = build(host, [{"_type": text[:1], "k": text[:1]}, {"_type": text, "k": text}])
    assert found(processor, graph, f'a {{"{literal}", k: "{literal}"}}') == [(1,)]


def test_a_callback_gets_the_bindings_that_it_declares(host, processor):
    graph, calls = chain(host, 2), []
    for where in [
        lambda anything: calls.append(anything is graph),
        lambda g, b: calls.append(b),
        lambda g, b, *, a: calls.append((b, a)),
        lambda g, **all_of_them: calls.append(all_of_them),
        lambda g, a, limit=9: calls.append((a, limit)),
    ]:
        processor.run(graph, select="a => b", where=where)
    assert calls == [True, 1, (1, 0), {"a": 0, "b": 1}, (0, 9)]


def test_a_node_may_share_its_name_with_the_graph_parameter(host, processor):
    assert found(processor, chain(host, 3), "g => b", where=lambda g, b: b == 2) == [(1, 2)]


def test_the_structure_is_frozen_during_where(host, processor):
    graph = chain(host, 1)
    assert found(processor, graph, "a", where=lambda g: g.read_only) == [(0,)]
    assert graph.read_only is False


@pytest.mark.parametrize("length", [1, 3])
def test_match_gives_one_integer_column_for_each_node(host, processor, length):
    table = processor.match(chain(host, length), "b => a")
    assert (table.column_names, table.num_rows) == (["b", "a"], length - 1)
    assert all(pa.types.is_integer(kind) for kind in table.schema.types)


def test_to_sql_and_explain_describe_the_query(host, processor):
    graph = build(host, ["Add", "Mul"], [(0, 1)])
    assert "SELECT" in processor.to_sql(graph, "a {Add} => b").upper()
    assert {"estimated", "actual"} <= set(processor.explain(graph, "a {Add} => b").split())


def test_a_pattern_or_a_qgraph_may_stand_for_text(host, processor, qgraph):
    graph = chain(host, 3)
    processor.run(graph, select=qgraph("a => b => c"), rewrite=parse("a => c"))
    assert graph.edges == [(0, 2)]


def test_a_wrapper_hands_over_its_graph(host, processor):
    class Wrapper:
        graph = chain(host, 2)

        def __loom_graph__(self):
            return self.graph

    assert found(processor, Wrapper(), "a => b") == [(0, 1)]
