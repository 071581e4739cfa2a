"""Files that must be left alone, old files, and sharing a file."""

import gzip
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import duckdb
import pytest

from loom import Database, Graph, LoomError
from loom.engine import Processor
from loom.errors import FileError
from tests.database.make_version_1 import FIXTURE
from tests.database.samples import FUSE, contents, layers, sample


@pytest.fixture
def stored(path):
    path.write_bytes(gzip.decompress(FIXTURE.read_bytes()))
    return path


def files_beside(path):
    return {file.name: file.read_bytes() for file in path.parent.iterdir()}


def assert_refused(path, message):
    before = files_beside(path)
    for read_only in (False, True):
        with pytest.raises(FileError, match=message) as raised:
            Database(path, read_only=read_only)
        assert path.name in str(raised.value)
    assert files_beside(path) == before


def test_version_1_is_read_and_rewritten(stored, processor):
    with Database(stored) as db:
        assert db.names == ["layers", "sample"]
        assert contents(db["sample"]) == contents(sample())
        assert db["sample"].add_vx() == 7
        assert len(db.match(FUSE["select"])) == 3
        processor.run(db["layers"], **FUSE)
        assert db["layers"].edges == [(0, 2), (3, 5)]


def test_version_1_is_migrated_when_opened_for_writing(stored):
    with Database(stored) as db:
        db.add("looped", Graph(loops=True))
    with Database(stored, read_only=True) as db:
        assert db.sql("FROM _loom.format").fetchall() == [(3,)]
        assert [db[name].loops for name in db] == [False, True, False]
        assert contents(db["sample"]) == contents(sample())


def test_version_1_is_left_as_it_is_when_only_read(stored):
    before = files_beside(stored)
    with Database(stored, read_only=True) as db:
        assert contents(db["sample"]) == contents(sample())
        assert not db["sample"].loops
        assert len(db.match(FUSE["select"])) == 3
    assert files_beside(stored) == before


def test_a_newer_version_is_refused(stored):
    with closing(duckdb.connect(str(stored))) as connection:
        connection.execute("UPDATE _loom.format SET version = 99")
    assert_refused(stored, "version 99.*newer Loom")


@pytest.mark.parametrize("data", [b"", b"id,type\n0,Add\n"])
def test_a_file_of_another_kind_is_refused(path, data):
    path.write_bytes(data)
    assert_refused(path, "not a Loom database")


@pytest.mark.parametrize("connect", [duckdb.connect, sqlite3.connect], ids=["duckdb", "sqlite"])
def test_another_programs_database_is_refused(path, connect):
    with closing(connect(str(path))) as connection:
        connection.execute("CREATE TABLE vertices (id INTEGER)")
    assert_refused(path, "not a Loom database")


def test_a_file_cut_short_is_refused(stored):
    stored.write_bytes(stored.read_bytes()[:20_000])
    assert_refused(stored, "cannot open")


def test_a_file_that_another_process_writes_is_refused(stored):
    hold = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, stored], **pipes) as holder:
        assert holder.stdout.readline()
        assert_refused(stored, "is locked")
    with Database(stored) as db:
        assert len(db) == 2


def test_a_file_is_open_for_writing_once_in_a_process(path):
    with Database(path) as db:
        with pytest.raises(FileError, match="is locked"):
            Database(path)
        assert db.add("g", sample()).num_vx == 5


def test_read_only_answers_queries_and_changes_nothing(stored, processor):
    before = files_beside(stored)
    with Database(stored, read_only=True) as db, Database(stored, read_only=True) as second:
        graph = db["layers"]
        assert len(processor.match(graph, FUSE["select"])) == 2
        assert len(second.match("a {MatMul} => b {Add}")) == 3
        for change in (
            lambda: db.add("new", Graph()),
            lambda: db.__delitem__("layers"),
            graph.add_vx,
            lambda: graph.pmap[0].update(k=1),
            lambda: processor.run(graph, **FUSE),
        ):
            with pytest.raises(LoomError, match=r"read.only"):
                change()
    assert files_beside(stored) == before


def test_read_only_does_not_create_a_file(path):
    with pytest.raises(FileError, match="No such file"):
        Database(path, read_only=True)
    assert files_beside(path) == {}


def test_a_closed_database_says_so(stored):
    with Database(stored) as db:
        graph = db["layers"]
    for use in (lambda: db.sql("FROM vertices"), lambda: db.match("a"), graph.add_vx):
        with pytest.raises(LoomError, match="closed"):
            use()


def test_threads_with_their_own_graphs_do_not_disturb_each_other(path):
    def work(graph, number):
        processor = Processor(snapshot=False)
        processor.run(graph, **FUSE)
        for step in range(3):
            graph.pmap[graph.add_vx()] = {"_type": f"New{number}", "step": step}
            processor.run(graph, select=f"a {{New{number}}}", rewrite=f"a {{Old{number}}} => b")
        return graph

    def in_database(number):
        start.wait(30)
        work(db.add_arrow(str(number), *layers(number + 1)), number)
        return len(db.match("a {Gemm}", str(number)))

    start = Barrier(4)
    with Database(path) as db, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(in_database, range(4))) == [1, 2, 3, 4]
    with Database(path) as db:
        for number in range(4):
            expected = work(Graph.from_arrow(*layers(number + 1)), number)
            assert contents(db[str(number)]) == contents(expected)
