import os
import signal
import threading

import numpy as np
import pyarrow as pa
import pytest

from loom import Graph, LoomError
from loom.sql import matcher


def from_pairs(count, sources, targets):
    edges = pa.table({"src": np.asarray(sources), "dst": np.asarray(targets)})
    return Graph.from_arrow(pa.table({"id": np.arange(count)}), edges)


def long_chain(count):
    return from_pairs(count, range(count - 1), range(1, count))


def test_result_that_would_not_fit_in_memory_is_refused_with_advice(processor, monkeypatch):
    monkeypatch.setattr(matcher, "_physical_memory", lambda: 1 << 26)
    with pytest.raises(LoomError, match="max_n"):
        processor.match(long_chain(5000), "a; b; c")


def test_ctrl_c_stops_a_query_and_leaves_the_graph_usable(processor):
    graph = long_chain(600)
    processor.match(graph, "a; b => c", max_n=1)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        processor.explain(graph, "a; b; c; d")
    timer.join()
    assert len(processor.match(graph, "a => b")) == 599


@pytest.mark.parametrize("first_match", [0, 5000, 290_000])
def test_max_n_gives_the_first_matches_of_a_large_result(processor, first_match):
    count = 300_000
    starts = np.arange(first_match, count - 1)
    padding = np.arange(count, count + 250_000)
    graph = from_pairs(
        count + 250_001, np.concatenate([starts, padding]), np.concatenate([starts, padding]) + 1
    )
    assert processor.match(graph, "a => b", max_n=3)["a"].to_pylist() == starts[:3].tolist()


def test_pattern_of_the_largest_size_matches(processor):
    select = " => ".join(f"n{i}" for i in range(256))
    assert processor.match(long_chain(258), select)["n0"].to_pylist() == [0, 1, 2]


def test_symmetric_pattern_is_found_once(processor):
    graph = from_pairs(13, [0] * 12, range(1, 13))
    select = "q => (" + " | ".join(f"n{i}" for i in range(12)) + ")"
    assert [list(m.values()) for m in processor.run(graph, select)["matches"]] == [list(range(13))]


@pytest.mark.parametrize("where", [None, lambda graph: True])
def test_max_n_bounds_a_cross_product(processor, where):
    result = processor.run(long_chain(100_000), "a; b", where=where, max_n=2)
    assert result["matches"] == [{"a": 0, "b": 2}, {"a": 0, "b": 3}]


def test_where_sees_each_candidate_once_until_max_n_have_passed(processor):
    seen = []

    def late(graph, a):
        seen.append(a)
        return a in (10, 9000)

    assert processor.match(long_chain(20_000), "a => b", where=late, max_n=2)["a"].to_pylist() == [
        10,
        9000,
    ]
    assert seen == list(range(9001))
