"""GraphML is a source like any other graph file."""

import networkx as nx


def test_graphml_is_matched_and_imported(loom, rows, tmp_path):
    g = nx.DiGraph([("x", "n"), ("n", "m")])
    nx.set_node_attributes(g, {"x": "Input", "n": "Neg", "m": "Neg"}, "type")
    (tmp_path / "graphs").mkdir()
    nx.write_graphml(g, tmp_path / "graphs/twice.graphml")
    assert len(rows("match", "graphs/twice.graphml", "a {Neg} => b {Neg}")) == 1
    assert loom("import", "graphs", "--db", "g.duckdb") == (0, "1 added\n", "")
    assert len(rows("match", "g.duckdb", "a {Neg}", "--graph", "twice")) == 2
