"""A real SIGINT at any moment is a `KeyboardInterrupt`, and damages nothing."""

from contextlib import suppress
from copy import deepcopy
from functools import partial

import pytest

from loom import Database, Graph, edit
from loom.engine import Processor, RewriteRule, Runner
from loom.errors import GraphError, QueryError
from loom.graph.host import host_of
from tests.support.graphs import build, found, state
from tests.support.signals import count_steps, interrupt, moments

SELECT, REWRITE = "a => b {B} => c", "a {k: 2} => x {X, rewire: b} => c"
RULES = [RewriteRule("replace", SELECT, REWRITE), RewriteRule("drop", "a {D}", "0")]


def make(host):
    edges = [(0, 1, {"w": 1}), (0, 6), (1, 2, {"w": 2}), (6, 2), (3, 4), (4, 5), (7, 5)]
    graph = build(host, "ABCABCDE", edges)
    Processor(snapshot=False).match(graph, SELECT)
    graph.rm_vx(7)  # which the call under test has to write to the store
    return graph


def finalize(graph, x):
    graph.pmap[x]["seen"] = True
    return True


def in_a_block(graph):
    with edit(graph) as change:
        graph.pmap[0]["k"] = 1
        graph.rm_vx(3)
        change.redirect({"old": [1], "new": change.add_vertices({"_type": ["X"]})})
        change.remove_vertices([1])


def in_a_small_block(graph):
    with edit(graph, only=[0, 1]):
        graph.add_edge(graph.add_vx(), [0, 1])
        graph.pmap[0, 1]["w"] = 3


def in_a_runner(graph):
    runner = Runner()
    for rule in RULES:
        runner.add_rule(rule)
    runner.execute(graph)


CALLS = {
    "match": lambda graph: Processor().run(graph, SELECT),
    "where": lambda graph: Processor().run(graph, SELECT, where=lambda graph, a: a),
    "explain": lambda graph: Processor().explain(graph, SELECT),
    "rewrite": lambda graph: Processor(snapshot=False).run(graph, SELECT, rewrite=REWRITE),
    "snapshots": lambda graph: Processor().run(graph, SELECT, rewrite=REWRITE, finalize=finalize),
    "edit": in_a_block,
    "only": in_a_small_block,
    "runner": in_a_runner,
}


def observed(graph):
    """Also by a query and from the store, since an overlay can hide damage to that."""
    seen = state(graph)
    assert found(Processor(snapshot=False), graph, "a => b") == seen["edges"]
    if hasattr(graph, "load"):
        assert state(graph.load()) == seen
    elif hasattr(graph, "_overlay"):
        assert state(deepcopy(graph)) == seen
    assert not graph.read_only
    return seen


@pytest.mark.parametrize("name", CALLS)
def test_a_call_that_raises_leaves_the_graph_as_it_was(host, name, request):
    call, before = CALLS[name], observed(make(host))
    call(control := make(host))
    after, allowed = observed(control), [before]
    if name == "runner":
        RULES[0].apply(between := make(host))
        allowed += [observed(between), after]
    tries = 3 if request.node.callspec.params["host"] == "stored" else 15
    for moment in moments(partial(call, make(host)), tries):
        graph = make(host)
        raised = interrupt(partial(call, graph), moment)
        seen = observed(graph)
        assert seen in (allowed if raised else [after]), moment
        if seen == before:
            call(graph)
            assert observed(graph) == after, moment


@pytest.mark.parametrize("work", ["replace", "delete"])
def test_a_databases_names_agree_with_its_rows(work):
    old, new = build(Graph, "A"), build(Graph, "AB")
    with Database() as db:
        add = partial(db.add, "g", replace=True)
        call = partial(add, new) if work == "replace" else partial(db.__delitem__, "g")
        add(old)
        steps, outcomes = count_steps(call), set()
        # The name is claimed in the first steps, and the commit is in the last.
        for moment in [*range(0, 60, 6), *range(steps - 120, steps, 4)]:
            add(old)
            interrupt(call, moment)
            rows = db.sql("SELECT graph, count(*) FROM vertices GROUP BY ALL").fetchall()
            assert [(name, len(db[name].load().vertices)) for name in db] == rows, moment
            outcomes.add(tuple(rows))
    assert outcomes == {(("g", 1),), (("g", 2),) if work == "replace" else ()}


def test_a_write_to_the_store_can_be_cut_short_anywhere():
    def flush():
        graph = build(Graph, "ABC", [(0, 1, {"w": 1}), (1, 2), (0, 2)])
        (overlay := host_of(graph).overlay).flush()
        graph.rm_vx(1)
        graph.add_edge(graph.add_vx(), 2)
        return graph, overlay.flush

    expected = state(flush()[0])
    for moment in range(count_steps(flush()[1])):
        graph, call = flush()
        assert interrupt(call, moment)
        with edit(graph) as change:  # which takes the counts from the store
            change.remove_vertices([])
        assert state(graph) == state(deepcopy(graph)) == expected, moment


def test_a_block_that_swallows_an_interrupt_still_damages_nothing(host):
    def swallowing(graph):
        with edit(graph) as change:
            graph.pmap[0]["k"] = 1
            with suppress(KeyboardInterrupt):
                change.remove_vertices([1])

    allowed = [observed(graph := make(host))]
    graph.pmap[0]["k"] = 1
    allowed.append(observed(graph))
    graph.rm_vx(1)
    allowed.append(observed(graph))
    for moment in moments(partial(swallowing, make(host)), 10):
        graph = make(host)
        with suppress(GraphError, QueryError):  # a database cannot go on after half a write
            interrupt(partial(swallowing, graph), moment, may_be_swallowed=True)
        assert observed(graph) in allowed, moment


@pytest.mark.parametrize("cause", [KeyboardInterrupt, QueryError])
@pytest.mark.parametrize("is_caught", [False, True])
@pytest.mark.parametrize("name", ["bulk", "rewrite"])
def test_an_aborted_transaction_does_not_hide_its_cause(name, is_caught, cause, monkeypatch):
    def abort(session, *_):
        with suppress(QueryError):
            session.execute("SELECT error('stopped') FROM range(1)")
        raise cause("the first cause")

    def block(graph):
        with edit(graph) as change, monkeypatch.context() as patch:
            change.remove_vertices([5])
            patch.setattr("loom.sql.stored.rows.apply_edit", abort)
            with pytest.raises(cause, match="the first cause") as caught:
                change.remove_vertices([1]) if name == "bulk" else CALLS[name](graph)
            if not is_caught:
                raise caught.value

    with Database() as db:
        before = observed(graph := make(partial(db.add, "g", Graph())))
        with pytest.raises((GraphError, QueryError) if is_caught else cause):
            block(graph)
        assert observed(graph) == before
