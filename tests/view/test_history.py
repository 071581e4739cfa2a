"""What is recorded, and at what cost."""

import gc
import sys
import weakref

import numpy as np
import pytest

from loom import Graph
from loom.engine.snapshots import History, capture
from loom.engine.snapshots import history as limits
from loom.graph.host import host_of
from tests.view.steps import chain, replace


@pytest.mark.parametrize("opaque", [True, False])
@pytest.mark.parametrize("size", [10, 200, 1000])
def test_a_step_marks_what_it_did(host, size, opaque):
    at = size - 4
    before, after = replace(chain(host, size), at, opaque=opaque).states
    assert (before.title, before.marks, after.title) == ("before", {}, "after")
    assert after.marks == {
        **dict.fromkeys([at, (at - 1, at), (at, at + 1)], "deleted"),
        **dict.fromkeys([size, (at - 1, size), (size, at + 1)], "created"),
        at + 1: "changed",
    }
    assert before.drawing.parts[at + 1].style["label"] == f"Op{at + 1}"
    assert after.parts[at].style["label"] == f"Op{at}"
    assert after.parts[at + 1].props == {"_type": "'Seen'"}
    assert (len(after.drawing.vertices) == size) == (size <= capture.WHOLE_VERTICES)


@pytest.mark.parametrize("size", [10, 1000])
def test_port_order_and_edge_properties_count_as_changes(host, size):
    graph, history = chain(host, size), History()
    graph.add_edge(0, 5)
    with history.step(host_of(graph), opaque=True) as step:
        graph.in_vx(5, order=[4])
        graph.pmap[7, 8]["weight"] = 2
        step.keep("after")
    assert history.states[0].marks == {5: "changed", (7, 8): "changed"}


def test_a_hub_brings_few_of_its_neighbours(host):
    graph, history = host(), History()
    hub, *rest = graph.add_vx(2000)
    graph.add_edge(rest, hub)
    with history.step(host_of(graph), opaque=False) as step:
        step.before_edit([np.zeros(1999, int), np.array(rest[::-1])])
        graph.rm_edge((1999, hub))
        step.keep("after")
    assert history.states[0].marks == {(1999, hub): "deleted"}
    assert len(history.states[0].drawing.vertices) <= capture.MAX_REGION


def test_a_large_graph_is_never_listed(monkeypatch):
    graph = chain(Graph, 1000)
    for name in ("vertices", "edges"):
        monkeypatch.delattr(Graph, name)
    history = replace(graph, 500)
    history.record("now", host_of(graph))
    assert [state.drawing.total for state in history.states] == [1000] * 3


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_states_neither_follow_the_graph_nor_keep_it_alive(host):
    graph, history = chain(host, 3), History()
    graph.pmap[0]["shape"] = [1, 2]
    graph.vstyle["tooltip"] = lambda _, vertex, graph=graph: graph.num_vx
    history.record("first", host_of(graph))
    graph.pmap[0]["shape"].append(3)
    reference = weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None
    assert history.states[0].parts[0].props["shape"] == "[1, 2]"


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_awkward_values_and_failing_styles_are_recorded_without_graphviz(host, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    graph, history, loop = chain(host, 2), History(), []
    loop.append(loop)
    graph.pmap[0].update(loop=loop, text="x" * 10**6, huge=10**5000, array=np.zeros((99, 99)))
    graph.vstyle["color"] = lambda graph, vertex: 1 / 0
    history.record("first", host_of(graph))
    part = history.states[0].parts[0]
    assert "color" not in part.style
    assert max(map(len, part.props.values())) < 500
    with pytest.raises(ImportError, match="'view' extra"):
        history.view()


def test_a_failed_step_leaves_no_trace():
    graph, history = chain(Graph, 1000), History()
    with pytest.raises(KeyError), history.step(host_of(graph), opaque=True):
        graph.rm_vx(5)
        raise KeyError
    assert (len(history.states), graph.num_vx, host_of(graph).overlay.recorders) == (0, 999, [])


@pytest.mark.parametrize(("limit", "value"), [("MAX_STATES", 3), ("MAX_BYTES", 10_000)])
def test_the_oldest_states_go(limit, value, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    history, host = History(), host_of(chain(Graph, 3))
    for number in range(20):
        history.record(str(number), host)
    assert history.dropped >= 15
    assert [state.title for state in history.states] == list(map(str, range(history.dropped, 20)))
