"""After `kill -9` or a full disk, each graph is wholly as before or wholly as after."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from loom import Database
from loom.engine import Processor
from tests.database.samples import FUSE, contents, layers, sample

pytest.importorskip("resource")

from tests.database.writer import LAYERS

pytestmark = pytest.mark.parametrize("work", ["import", "rewrite"])


def digest(db):
    views = ("graphs", "vertices", "edges", "degrees")
    rows = [db.sql(f"SELECT count(*), sum(hash(r)) FROM {view} r").fetchall() for view in views]
    return rows, db["g"].num_vx, db["g"].num_edges, len(db.match(FUSE["select"]))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("crashes") / "original.duckdb"
    with Database(path) as db:
        db.add("bystander", sample())
        db.add_arrow("g", *layers(LAYERS))
    return path


@pytest.fixture(scope="module")
def states(original):
    with Database(shutil.copy(original, original.with_name("copy.duckdb"))) as db:
        found = {"before": digest(db)}
        Processor(snapshot=False).run(db["g"], **FUSE)
        found["rewrite"] = digest(db)
        db.add_arrow("g", *layers(LAYERS + 1), replace=True)
        return found | {"import": digest(db)}


@contextmanager
def writer(original, path, *arguments):
    """Gives the lines that a writer on a new copy prints once started, and then kills it."""
    shutil.copy(original, path)
    command = [sys.executable, "-m", "tests.database.writer", path, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            assert process.stdout.readline() == "started\n"
            yield process.stdout
        finally:
            process.kill()


def recovered(path):
    with Database(path) as db:
        found = digest(db)
        assert contents(db["bystander"]) == contents(sample())
        assert db.add("later", sample()).num_vx == 5
    return found


def test_a_kill_half_way_leaves_the_graph_as_before(original, states, path, work):
    with writer(original, path, work, "stall") as lines:
        assert lines.readline() == "stalled\n"
    assert recovered(path) == states["before"]


def test_a_kill_around_the_commit_leaves_before_or_after(original, states, path, work):
    with writer(original, path, work) as lines:
        start = time.perf_counter()
        assert lines.readline() == "committed\n"
        seconds = time.perf_counter() - start
    assert recovered(path) == states[work]
    for share in (0.6, 0.95):
        with writer(original, path, work):
            time.sleep(share * seconds)
        assert recovered(path) in (states["before"], states[work])


@pytest.mark.parametrize("room", [100, 60_000])
def test_a_full_disk_is_an_error_and_leaves_the_graph_as_before(original, states, path, work, room):
    with writer(original, path, work, str(room)) as lines:
        printed = lines.read()
    assert printed.startswith(f"refused {3 * LAYERS} ")
    assert "File too large" in printed
    assert recovered(path) == states["before"]
