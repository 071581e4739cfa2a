"""A stored graph keeps only part of itself in Python, which must never show."""

import numpy as np
import pytest
from hypothesis import given, settings

from loom import Database, Graph
from loom.graph.pages import PagedTable
from loom.sql.stored import paging
from tests.support.edits import random_edit
from tests.support.graphs import build, chain, realize, state
from tests.support.strategies import random_model, randoms


@pytest.fixture(scope="module")
def database():
    with pytest.MonkeyPatch.context() as patch, Database() as opened:
        patch.setattr(paging.PagedOverlay, "page_size", 2)
        patch.setattr(paging, "CACHED_VERTICES", 3)
        yield opened


@settings(max_examples=8)
@given(random=randoms)
def test_edits_survive_a_cache_that_is_dropped_all_the_time(database, random):
    model = random_model(random)
    graph = database.add("g", realize(Graph, model), replace=True)
    for _ in range(12):
        random_edit(random, model, graph)
    assert state(graph) == state(graph.load()) == model.state()


def test_dict_that_was_kept_stays_live_past_the_cache_and_a_rewrite(database, processor):
    graph = database.add("g", chain(Graph, 12), replace=True)
    graph.pmap[0]["shape"] = [1]
    props, shape = graph.pmap[0], graph.pmap[0]["shape"]
    assert not any(graph.pmap[vertex] for vertex in range(1, 12))
    shape.append(2)
    processor.run(graph, select="a", rewrite="a {seen: True}")
    assert props == {"shape": [1, 2], "seen": True}
    props["late"] = 1
    assert graph.load().pmap[0] == {"shape": [1, 2], "seen": True, "late": 1}


def test_rewrite_without_callbacks_reads_no_pages(database, processor, monkeypatch):
    exotic = {"_type": "old", "shape": (1, 2.0), "weights": np.arange(3), "$tuple": b"\0"}
    graph = database.add("g", build(Graph, [{}, exotic], [(0, 1, exotic)]), replace=True)
    with monkeypatch.context() as patch:
        patch.setattr(PagedTable, "__missing__", None)
        processor.run(graph, select="a => b", rewrite="a => b {new} => c")
    loaded = graph.load()
    assert repr(loaded.pmap[1]) == repr(exotic | {"_type": "new"})
    assert repr(loaded.pmap[0, 1]) == repr(exotic)


def test_pass_inside_a_callback_can_fail_alone(database, processor):
    graph = database.add("g", chain(Graph, 3), replace=True)

    def finalize(graph):
        with pytest.raises(RuntimeError, match="bool"):
            processor.run(graph, select="a", rewrite="0", finalize=lambda graph: None)
        return processor.run(graph, select="a", rewrite="a {inner}")["modified"]

    processor.run(graph, select="a => b => c", rewrite="a => c", finalize=finalize)
    assert state(graph.load()) == state(graph)
    assert (graph.edges, graph.pmap[2]) == ([(0, 2)], {"_type": "inner"})


def test_value_that_cannot_be_stored_is_refused_at_once(database):
    graph = database.add("g", chain(Graph, 2), replace=True)
    graph.pmap[0]["kept"] = [1]
    with pytest.raises(ValueError, match="vertex 0"):
        graph.pmap[0]["kept"].append({"f": len})
    with pytest.raises(ValueError, match=r"edge \(0, 1\)"):
        graph.pmap[0, 1] = {"f": len}
    with pytest.raises(ValueError, match="a key that is of type complex"):
        graph.pmap[0][7j] = "x"
    with pytest.raises(ValueError, match="a key that is of type complex"):
        graph.pmap[0]["nested"] = [{7j: "x"}]
    with pytest.raises(ValueError, match="own properties"):
        graph.pmap["set"] = {1}
    assert graph.load().pmap[0] == {"kept": [1]}
