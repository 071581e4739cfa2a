"""`loom import`."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from loom import Database


@pytest.fixture
def stored(rows):
    """The last operator of each stored graph."""
    text = "select graph, arg_max(type, id) op from vertices where type <> 'Output' group by all"
    return lambda: {row["graph"]: row["op"] for row in rows("sql", "m.duckdb", text)}


def test_importing_again_replaces_only_what_changed(loom, db, chain, stored):
    chain("two.onnx", "Exp")
    assert loom("import", ".", "one.onnx", "--db", db) == (0, "1 replaced, 1 unchanged\n", "")
    assert stored() == {"one": "Abs", "two": "Exp"}


def test_files_with_one_stem_are_told_apart(loom, chain, stored):
    chain("a/model.onnx", "Neg")
    chain("b/model.onnx", "Abs")
    loom("import", ".", "--db", "m.duckdb")
    assert stored() == {"a/model": "Neg", "b/model": "Abs"}


def test_names_hold_across_runs(loom, chain, stored):
    for folder, operator in [("a", "Neg"), ("b", "Abs"), ("b", "Exp"), ("a", "Relu")]:
        chain(f"{folder}/model.onnx", operator)
        loom("import", f"{folder}/model.onnx", "--db", "m.duckdb")
    assert stored() == {"model": "Relu", "b/model": "Exp"}


def test_a_project_that_moved_is_not_imported_twice(loom, chain):
    chain("old/model.onnx", "Neg")
    loom("import", "old", "--db", "old/m.duckdb")
    Path("old").rename("new")
    assert loom("import", "new", "--db", "new/m.duckdb") == (0, "1 unchanged\n", "")


def test_a_graph_added_from_python_is_never_replaced(loom, db, chain, stored):
    with Database(db) as database:
        database.add("mine", database["one"].load())
    chain("a/mine.onnx", "Exp")
    loom("import", "a", "--db", db)
    assert (stored()["mine"], stored()["a/mine"]) == ("Abs", "Exp")


def test_a_pair_of_tables_is_one_graph_by_any_of_its_paths(loom, db):
    loom("export", "one.onnx", "--format", "csv", "-o", "pair")
    assert loom("import", "pair", *Path("pair").iterdir(), "--db", db) == (0, "1 added\n", "")
    assert loom("import", "pair/edges.csv", "--db", db) == (0, "1 unchanged\n", "")
    loom("export", "two.onnx", "--format", "csv", "-o", "pair")
    assert loom("import", "pair", "--db", db) == (0, "1 replaced\n", "")


def test_a_table_in_parts_is_imported_again_when_a_part_changes(loom, stored):
    Path("g/nodes.parquet/_type=Neg").mkdir(parents=True)
    pq.write_table(pa.table({"id": [0, 1]}), "g/nodes.parquet/_type=Neg/part-0.parquet")
    pq.write_table(pa.table({"src": [0], "dst": [1]}), "g/edges.parquet")
    command = "import", "g", "--db", "m.duckdb"
    assert loom(*command) == (0, "1 added\n", "")
    Path("g/nodes.parquet/_SUCCESS").touch()
    assert loom(*command) == (0, "1 unchanged\n", "")
    pq.write_table(pa.table({"id": [0, 1, 2]}), "g/nodes.parquet/_type=Neg/part-0.parquet")
    assert loom(*command) == (0, "1 replaced\n", "")
    Path("g/nodes.parquet/_type=Neg").rename("g/nodes.parquet/_type=Abs")
    assert loom(*command) == (0, "1 replaced\n", "")
    assert stored() == {"g": "Abs"}
    status, _, err = loom("export", "g", "--format", "parquet", "-o", "g/nodes.parquet")
    assert (status, "holds the input" in err) == (1, True)


def test_a_broken_file_is_named_and_the_rest_imported(loom, chain, stored):
    chain("good.onnx", "Neg")
    Path("[red]bad.onnx").write_bytes(b"not a model")
    status, out, err = loom("import", ".", "absent.json", "--db", "m.duckdb")
    assert (status, out) == (1, "1 added, 2 failed\n")
    assert "[red]bad.onnx" in err
    assert "absent.json" in err
    assert stored() == {"good": "Neg"}


def test_nothing_to_import_makes_no_database(loom):
    assert loom("import", ".", "--db", "m.duckdb")[0] == 1
    assert os.listdir() == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(chain, tmp_path):
    chain("one.onnx", "Neg")
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "loom", "import", tmp_path, "--db", tmp_path / "m.duckdb"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    os.set_blocking(screen, False)
    shown = os.read(screen, 65536)
    os.close(terminal)
    os.close(screen)
    assert b"Importing" in shown


@pytest.mark.parametrize("change", ["rule", "vertex", "edge", "own"])
def test_a_changed_file_does_not_discard_a_changed_graph(loom, db, chain, stored, change):
    if change == "rule":
        Path("my.loom").write_text("rule r: Abs(x) -> Sin(x).")
        loom("rewrite", db, "--rules", "my.loom")
    else:
        with Database(db) as database:
            pmap = database["one"].pmap
            {"vertex": pmap[1], "edge": pmap[0, 1], "own": pmap}[change]["note"] = 1
    before = stored()["one"]
    chain("one.onnx", "Exp")
    chain("two.onnx", "Exp")
    status, out, err = loom("import", ".", "--db", db)
    assert (status, out) == (1, "1 replaced, 1 failed\n")
    assert "one.onnx has changed" in err
    assert "--replace" in err
    assert stored() == {"one": before, "two": "Exp"}
    assert loom("import", "one.onnx", "--db", db, "--replace") == (0, "1 replaced\n", "")
    assert stored()["one"] == "Exp"


def test_a_copy_is_not_replaced_in_place_of_its_original(loom, db, chain, stored):
    with Database(db) as database:
        for name in ("a", "z"):
            database.add(name, database["one"])
    chain("one.onnx", "Exp")
    assert loom("import", "one.onnx", "--db", db) == (0, "1 replaced\n", "")
    assert stored() == {"a": "Abs", "one": "Exp", "two": "Relu", "z": "Abs"}
