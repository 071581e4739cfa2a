"""Every failure is a clear error, and leaves the graph as it was."""

from contextlib import contextmanager

import numpy as np
import pytest

from loom import LoomError
from loom.aql import AQLError
from tests.support.graphs import build, found, state

RULE = {"select": "a => b {B} => c", "rewrite": "a {k: 2} => x {X, rewire: b} => c"}


@pytest.fixture
def graph(host):
    """Two matches of `RULE`, and a vertex outside both."""
    edges = [(0, 1, {"w": 1}), (0, 6), (1, 2, {"w": 2}), (6, 2), (3, 4), (4, 5)]
    return build(host, "ABCABCD", edges, name="example")


@pytest.fixture
def refused(graph, processor):
    @contextmanager
    def refused(error, words=None, *, ours=True):
        before, read_only = state(graph), graph.read_only
        with pytest.raises(error, match=words) as caught:
            yield caught
        assert isinstance(caught.value, LoomError) is ours
        assert (state(graph), graph.read_only) == (before, read_only)
        assert found(processor, graph, "a {A} ={w: 1}> b {B} => c") == [(0, 1, 2)]
        assert found(processor, graph, "x {X}") == []

    return refused


@pytest.mark.parametrize("side", ["select", "rewrite"])
@pytest.mark.parametrize("text", ["a =>", "a {"])
def test_bad_aql(graph, processor, refused, side, text):
    with refused(AQLError, "column"):
        processor.run(graph, **RULE | {side: text})


@pytest.mark.parametrize("select", [RULE["select"], "a => b {Absent} => c"])
@pytest.mark.parametrize(
    ("rewrite", "words"),
    [
        ("a => x {rewire: nobody} => c", "nobody"),
        ("a => x {rewire_in: c}; c", "rewire_in"),
        ("x {rewire_out: y}; y", "rewire_out"),
        ("x {rewire: 3}", "rewire"),
        ("a; x {rewire_in: b}", "a => x"),
        ("c; x {rewire_out: b}", "x => c"),
        ("x {rewire_out: a}; y {rewire_in: b}", "x => y"),
    ],
)
def test_a_bad_right_hand_side_even_without_matches(
    graph, processor, refused, select, rewrite, words
):
    with refused(RuntimeError, words):
        processor.run(graph, select=select, rewrite=rewrite)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"overlap": "ignore"}, "overlap"),
        ({"max_n": -1}, "max_n"),
        ({"max_n": "3"}, "max_n"),
        ({"where": 1}, "where"),
        ({"where": lambda graph, typo: True}, "typo"),
        ({"finalize": lambda graph, typo: True}, "typo"),
        ({"rewrite": None, "finalize": lambda graph: True}, "rewrite"),
    ],
)
def test_a_bad_argument(graph, processor, refused, options, words):
    with refused(ValueError, words):
        processor.run(graph, **RULE | options)


def test_something_that_is_not_a_graph(processor):
    with pytest.raises(ValueError, match="dict"):
        processor.run({}, select="a")


def test_a_read_only_graph_can_be_matched_but_not_rewritten(graph, processor, refused):
    graph.read_only = True
    with refused(RuntimeError, "read.only"):
        processor.run(graph, **RULE)
    assert len(found(processor, graph, RULE["select"], where=lambda g: True)) == 2
    assert graph.read_only is True


def test_where_changing_the_structure(graph, processor):
    before = state(graph)
    with pytest.raises(RuntimeError, match=r"read.only"):
        processor.run(graph, **RULE, where=lambda g: g.add_vx())
    assert (state(graph), graph.read_only) == (before, False)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("rewrite", [None, RULE["rewrite"]])
def test_where_raising_after_it_wrote_properties(graph, processor, refused, error, rewrite):
    def where(graph, a, b):
        graph.pmap[a]["_type"] = "X"
        graph.pmap[a, b] = {"w": 9}
        if a == 3:
            raise error
        return True

    with refused(error, ours=False):
        processor.run(graph, select=RULE["select"], rewrite=rewrite, where=where)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_finalize_raising_after_it_changed_everything(graph, processor, refused, error):
    kept = graph.pmap[0]

    def finalize(graph, a):
        if a == 3:
            raise error
        kept["_type"] = "X"
        graph.pmap["name"] = "changed"
        graph.pmap[5] = {"replaced": True}
        del graph.pmap[0, 1]["w"]
        graph.add_edge(graph.add_vx(), 0)
        graph.in_vx(2, order=[1])
        graph.rm_edge((0, 6))
        graph.rm_vx(6)
        return True

    with refused(error, ours=False):
        processor.run(graph, **RULE, finalize=finalize)
    kept["k"] = 5
    assert found(processor, graph, "a {k: 5}") == [(0,)]


@pytest.mark.parametrize("name", ["where", "finalize"])
def test_a_callbacks_exception_names_the_match(graph, processor, refused, name):
    with refused(ZeroDivisionError, ours=False) as caught:
        processor.run(graph, **RULE, **{name: lambda graph, b: 1 / (b - 4) < 0})
    [note] = caught.value.__notes__
    assert name in note
    assert all(str(vertex) in note for vertex in (3, 4, 5))


@pytest.mark.parametrize("answer", [None, 1, "yes", np.True_])
def test_finalize_returning_something_other_than_a_bool(graph, processor, refused, answer):
    with refused(RuntimeError, "bool|True or False"):
        processor.run(graph, **RULE, finalize=lambda graph: answer)


def test_finalize_removing_a_vertex_that_the_pass_will_remove(graph, processor, refused):
    with refused(RuntimeError, "finalize"):
        processor.run(graph, **RULE, finalize=lambda graph, b: graph.rm_vx(b) is None)


def test_finalize_removing_an_edge_that_the_pass_will_remove(graph, processor, refused):
    with refused(RuntimeError, "finalize"):
        processor.run(
            graph,
            select="a => b {B}",
            rewrite="b => a",
            finalize=lambda graph, a, b: graph.rm_edge((a, b)) is None,
        )
