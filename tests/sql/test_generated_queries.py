"""A change of plan shows as a diff in `queries/`. Set LOOM_UPDATE_QUERIES=1 to accept one."""

import os
from pathlib import Path

import pytest

from loom import Graph

PATTERNS = {
    "chain": "a => b => c",
    "linear": "w {Weight} => m {MatMul} => a {Add}; b {Weight} => a",
    "symmetric": "q => (a {MatMul} | b {MatMul})",
    "properties": "m {MatMul, rank: 2} ={index: 0}> a {Add}",
}


def attention_block():
    graph = Graph()

    def vertex(kind, *inputs):
        added = graph.add_vx()
        graph.pmap[added] = {"_type": kind, "rank": 2}
        for index, source in enumerate(inputs):
            graph.add_edge(source, added)
            graph.pmap[source, added]["index"] = index
        return added

    x = vertex("Input")
    heads = [vertex("Add", vertex("MatMul", x, vertex("Weight")), vertex("Weight")) for _ in "qkv"]
    vertex("Add", vertex("Concat", *heads), x)
    return graph


@pytest.mark.parametrize("name", PATTERNS)
def test_query_is_the_one_on_file(processor, name):
    graph, path = attention_block(), Path(__file__).parent / "queries" / f"{name}.sql"
    sql = processor.to_sql(graph, PATTERNS[name]) + "\n"
    if os.environ.get("LOOM_UPDATE_QUERIES"):
        path.write_text(sql)
    assert sql == path.read_text()
    assert len(processor.match(graph, PATTERNS[name])) > 0
