"""The commands that read a model, a graph file or a database."""

import csv
import json
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

COMMANDS = [("match", "a"), ("sql", "select 1"), ("stats",), ("view",), ("export",)]


@pytest.mark.parametrize("command", COMMANDS)
def test_reading_never_creates_a_database(loom, command):
    message = "error: cannot read absent.duckdb: no such file or directory\n"
    assert loom(command[0], "absent.duckdb", *command[1:]) == (1, "", message)
    assert os.listdir() == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_input_is_never_overwritten(loom, command):
    Path("g.json").write_text(text := '{"nodes": [{"id": 0}], "links": []}')
    Path("link.json").symlink_to("g.json")
    status, _, err = loom(command[0], "g.json", *command[1:], "-o", "link.json")
    assert (status, err) == (1, "error: cannot write link.json: it is the input\n")
    assert Path("g.json").read_text() == text


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unknown_graph_is_named(loom, db, command):
    status, out, err = loom(command[0], db, *command[1:], "--graph", "onne")
    assert (status, out) == (1, "")
    assert "onne" in err


def test_match_covers_all_graphs_or_those_chosen(loom, rows, db):
    pattern = "n {Neg} => r {Relu}"
    assert [row["_graph"] for row in rows("match", db, pattern)] == ["one", "two", "two"]
    (alone,) = rows("match", "one.onnx", pattern)
    assert (alone["r"], alone["r.type"], alone["r.name"]) == (2, "Relu", "v2")
    assert rows("match", db, pattern, "--graph", "one") == [{"_graph": "one", **alone}]
    assert loom("match", db, pattern)[1].splitlines()[2].split()[:3] == ["one", "Neg", "v1"]
    assert rows("match", db, "e {Erf}") == rows("match", "one.onnx", "e {Erf}") == []
    assert "SELECT" in loom("match", db, pattern, "--sql", "--graph", "one")[1]


def test_only_a_printed_table_is_cut(loom, rows, db):
    text = "select id from vertices where graph = 'one' order by id"
    assert loom("sql", db, text, "--limit", 2)[1].endswith("--limit 0 shows all.\n")
    for name in ("out.csv", "out.parquet"):
        assert loom("sql", db, text, "--limit", 2, "-o", name) == (0, "", "")
    assert list(csv.reader(Path("out.csv").read_text().split())) == [["id"], *map(list, "01234")]
    assert pq.read_table("out.parquet").to_pylist() == rows("sql", db, text, "--limit", 2)


def test_json_keeps_infinities_apart_from_null(rows, db):
    found = rows("sql", db, "select ['inf'::double, '-inf'::float, null, 1.5] n")
    assert found == [{"n": [{"$float": "inf"}, {"$float": "-inf"}, None, 1.5]}]


def test_json_is_strict_and_loses_no_column(rows, db):
    text = "select 1 a, 2 a, 'nan'::double n, sum(id) s, '[1]'::json j from vertices"
    expected = [{"a": 1, "a_1": 2, "n": {"$float": "nan"}, "s": 10, "j": [1]}]
    assert rows("sql", "one.onnx", text) == rows("sql", db, text, "--graph", "one") == expected


@pytest.mark.parametrize(
    "text", ["selec 1", "select type::int from vertices", "delete from _loom.vertex"]
)
def test_a_failed_query_changes_no_file(loom, db, text):
    Path("out.csv").write_text("before")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = loom("sql", db, text, "-o", "out.csv")
    assert (status, err[:7]) == (1, "error: ")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_stats_counts_for_each_graph_and_overall(loom, rows, db):
    found = [tuple(row.values()) for row in rows("stats", db, "--length", 2, "--top", 1)]
    assert found[-7:] == [
        ("two", "operator", "Neg", 2, 1),
        ("two", "operator", "Relu", 2, 1),
        ("two", "chain", "Neg => Relu", 2, 1),
        (None, "operator", "Neg", 3, 2),
        (None, "operator", "Relu", 3, 2),
        (None, "operator", "Abs", 1, 1),
        (None, "chain", "Neg => Relu", 3, 2),
    ]
    assert "Neg => Relu => Abs" in loom("stats", "one.onnx")[1]
    assert "Graph one" not in loom("stats", db, "--overall")[1]


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
def test_an_exported_graph_matches_as_the_model_does(loom, rows, db, format):
    path = "out.json" if format == "json" else "out"
    assert loom("export", db, "--graph", "two", "--format", format, "-o", path) == (0, "", "")
    assert rows("match", path, "a => b") == rows("match", "two.onnx", "a => b")


def test_export_adds_databases_and_models_to_a_corpus(loom, db, chain):
    corpus = ("--format", "corpus", "-o", "corpus")
    chain("three.onnx", "Abs")
    assert loom("export", db, "--graph", "two", *corpus)[0] == 0
    assert loom("export", db, *corpus) == (0, "Added 1 graph; the corpus had 1 already.\n", "")
    assert loom("export", "three.onnx", *corpus)[0] == 0
    names = [pq.read_table(part / "graphs.parquet")["graph"] for part in Path("corpus").iterdir()]
    assert sorted(name.as_py() for (name,) in names) == ["one", "three", "two"]
    assert "give -o" in loom("export", db, "--format", "corpus")[2]


def test_export_spares_the_other_table_of_its_input(loom, db):
    loom("export", "one.onnx", "--format", "csv", "-o", "pair")
    assert "holds the input" in loom("export", "pair/edges.csv", "--format", "csv", "-o", "pair")[2]


def test_export_prints_json_without_local_paths(loom, db, tmp_path):
    assert loom("export", db)[2] == "error: choose one graph of m.duckdb with --graph: one, two\n"
    out = loom("export", db, "--graph", "one")[1]
    assert len(json.loads(out)["nodes"]) == 5
    assert tmp_path.name not in out


def test_view_writes_a_page(loom, db):
    pytest.importorskip("pygraphviz")
    assert loom("view", db, "--graph", "one", "-o", "page.html") == (0, "", "")
    assert "Relu" in Path("page.html").read_text(encoding="utf-8")


def test_a_query_plan_keeps_its_lines(loom, db):
    out = loom("sql", db, "explain select 1")[1]
    assert "Projection" in out
    assert "\\n" not in out
