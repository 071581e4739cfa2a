"""Writing a corpus, which needs no Spark."""

import json
import signal
import subprocess
import sys
import time

import duckdb
import pytest

from loom import Database, Graph, LoomError
from loom.sql.corpus import export
from tests.support.graphs import build, chain

WRITER = """
import sys, numpy, pyarrow, loom
folder, size, *names = sys.argv[1:]
ids = numpy.arange(int(size))
with loom.Database() as db:
    for name in names:
        db.add_arrow(name, pyarrow.table({"id": ids, "rank": ids}))
    print("ready", flush=True)
    sys.stdin.readline()
    db.export_parquet(folder)
"""


def writer(folder, size, *names):
    command = [sys.executable, "-c", WRITER, folder, str(size), *names]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def sizes(folder):
    sql = "SELECT graph, count(*) FROM read_parquet(?) GROUP BY ALL"
    return dict(duckdb.execute(sql, [f"{folder}/part=*/vertices.parquet"]).fetchall())


@pytest.fixture
def db():
    with Database() as database:
        database.add("one", build(Graph, ["A", {"k": [1.0, b""]}], [(0, 1, {"_type": "data"})]))
        database.add("two", chain(Graph, 3))
        yield database


@pytest.mark.parametrize("view", ["graphs", "vertices", "edges"])
def test_duckdb_reads_the_views_from_the_folder(db, tmp_path, view):
    db.export_parquet(tmp_path / "new" / "corpus")
    expected = db.sql(f"FROM {view} ORDER BY ALL")
    files = f"'{tmp_path}/new/corpus/part=*/{view}.parquet'"
    found = duckdb.sql(f"SELECT {', '.join(expected.columns)} FROM {files} ORDER BY ALL")
    assert found.fetchall() == expected.fetchall()


def test_exporting_again_adds_only_what_is_new(db, tmp_path):
    assert db.export_parquet(tmp_path, "two") == ["two"]
    assert db.export_parquet(tmp_path) == ["one"]
    assert db.export_parquet(tmp_path) == []
    assert sizes(tmp_path) == {"one": 2, "two": 3}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["part=1", "part=2"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda graph: graph.add_vx(),
        lambda graph: graph.add_edge(1, 0),
        lambda graph: graph.pmap[0].update(k=1),
        lambda graph: graph.pmap[0, 1].update(k=1),
        lambda graph: graph.pmap.update(k=1),
    ],
)
def test_another_graph_of_the_same_name_is_refused(db, tmp_path, edit):
    db.export_parquet(tmp_path, ["one"])
    edit(db["one"])
    with pytest.raises(LoomError, match="another graph named 'one'"):
        db.export_parquet(tmp_path)
    assert sizes(tmp_path) == {"one": 2}


@pytest.mark.parametrize(
    "moved", [{}, {"_source": "/b/m.onnx"}, {"_import": {"path": "/b/m.onnx"}, "_source": ""}]
)
def test_where_a_graph_came_from_is_no_part_of_it(tmp_path, moved):
    own = {"k": [1e-7, None, 10**30, "é\n\x1f"], "none": None, "bytes": b"", "in": {"_source": 1}}
    with Database() as db:
        db.add("m", build(Graph, 1, _source="/a/m.onnx", **own, _import={"path": "/a/m.onnx"}))
        assert db.export_parquet(tmp_path) == ["m"]
        db.add("m", build(Graph, 1, **own, **moved), replace=True)
        assert db.export_parquet(tmp_path) == []
    ((props,),) = duckdb.sql(f"SELECT props FROM '{tmp_path}/part=*/graphs.parquet'").fetchall()
    assert json.loads(props) == own | {"bytes": None}


def test_a_folder_that_is_not_a_corpus_of_this_version_is_left_alone(db, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LoomError, match=r"holds notes\.txt, and is no corpus"):
        db.export_parquet(tmp_path)
    with pytest.raises(LoomError, match=r"cannot export to .*notes\.txt"):
        db.export_parquet(tmp_path / "notes.txt")
    (part := tmp_path / "part=1").mkdir()
    with pytest.raises(LoomError, match="is not a Loom corpus"):
        db.export_parquet(tmp_path)
    (part / "format.json").write_text(json.dumps({"loom_corpus": 4}))
    with pytest.raises(LoomError, match="format version 4"):
        db.export_parquet(tmp_path)
    assert {path.name for path in tmp_path.rglob("*")} == {"notes.txt", "part=1", "format.json"}


def test_processes_append_at_once(tmp_path):
    writers = [writer(tmp_path, 2000, "shared", f"own {i}") for i in range(3)]
    for process in writers:
        assert process.stdout.readline() == "ready\n"
    for process in writers:
        print(file=process.stdin, flush=True)
    for process in writers:
        process.communicate()
        assert process.returncode == 0
    assert sizes(tmp_path) == dict.fromkeys(["shared", "own 0", "own 1", "own 2"], 2000)


def test_a_graph_that_arrives_during_an_export_is_not_added_twice(db, tmp_path, monkeypatch):
    write_part = export.write_part

    def overtaken(*arguments):
        monkeypatch.undo()
        db.export_parquet(tmp_path, "one")
        write_part(*arguments)

    monkeypatch.setattr(export, "write_part", overtaken)
    assert db.export_parquet(tmp_path) == ["two"]
    assert sizes(tmp_path) == {"one": 2, "two": 3}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_export_leaves_the_corpus_as_it_was(db, tmp_path, stop):
    db.export_parquet(tmp_path, "one")
    with writer(tmp_path, 300_000, "large") as process:
        print(file=process.stdin, flush=True)
        while not list(tmp_path.glob(".loom-*/vertices.parquet")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(stop)
    assert sizes(tmp_path) == {"one": 2}
    db.export_parquet(tmp_path)
    assert sizes(tmp_path) == {"one": 2, "two": 3}
