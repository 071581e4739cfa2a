"""While a file is open, nothing that this process does lets another process write to it."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress

import duckdb
import pytest

from loom import Database, Graph
from loom.errors import FileError
from loom.sql.stored import lock

modes = pytest.mark.parametrize("read_only", [False, True], ids=["writer", "reader"])


@pytest.fixture(autouse=True)
def created(path):
    Database(path).close()


def is_locked(path, opening="import duckdb; duckdb.connect(path)"):
    """Whether a second process is refused."""
    program = f"import sys; path = sys.argv[1]; {opening}"
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert result.returncode == 0 or "lock" in result.stderr.splitlines()[-1], result.stderr
    return result.returncode != 0


def other_name(path, link=os.link):
    link(path, other := path.with_name(f"{link.__name__}.duckdb"))
    return other


def open_and_close(connect, path, read_only):
    with suppress(duckdb.Error, FileError):
        connect(str(path), read_only=read_only).close()


DISTURBANCES = {
    "copy": lambda path: shutil.copy(path, path.with_name("copy")),
    "duckdb reader": lambda path: open_and_close(duckdb.connect, path, True),
    "duckdb writer by a hard link": lambda p: open_and_close(duckdb.connect, other_name(p), False),
    "Loom reader": lambda path: open_and_close(Database, path, True),
    "Loom writer": lambda path: open_and_close(Database, path, False),
}


@modes
@pytest.mark.parametrize("disturb", DISTURBANCES.values(), ids=DISTURBANCES)
def test_a_database_keeps_its_lock(path, read_only, disturb):
    with Database(path, read_only=read_only):
        disturb(path)
        assert is_locked(path)


@modes
def test_closing_unlocks_the_file_though_a_result_is_kept(path, read_only):
    with Database(path, read_only=read_only) as db:
        result = db.sql("SELECT count(*) FROM vertices")
        assert result.fetchall() == [(0,)]
    assert not is_locked(path)


@pytest.mark.parametrize("descriptor_locks", [lock._HAS_DESCRIPTOR_LOCKS, False])
def test_no_second_process_commits_what_would_be_lost(path, monkeypatch, descriptor_locks):
    monkeypatch.setattr(lock, "_HAS_DESCRIPTOR_LOCKS", descriptor_locks)
    add = (
        f"import loom.sql.stored.lock as lock; lock._HAS_DESCRIPTOR_LOCKS = {descriptor_locks}; "
        "import loom; loom.Database(path).add('second', loom.Graph())"
    )
    with Database(path) as db:
        path.read_bytes()
        assert is_locked(path, add)
        db.add("first", Graph())
    assert not is_locked(path, add)
    with Database(path) as db:
        assert db.names == ["first", "second"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_another_name_for_the_file_is_refused(path, link):
    other = other_name(path, link)
    with Database(path):
        for read_only in (False, True):
            with pytest.raises(FileError, match="is locked"):
                Database(other, read_only=read_only)
        assert is_locked(other)


@modes
@pytest.mark.parametrize("own_read_only", [False, True], ids=["own writer", "own reader"])
def test_the_users_own_connection_keeps_its_lock_until_it_closes(path, read_only, own_read_only):
    with closing(duckdb.connect(str(path), read_only=own_read_only)):
        for name in (path, other_name(path)):
            if read_only and own_read_only:
                Database(name, read_only=True).close()
            else:
                with pytest.raises(FileError, match="is locked"):
                    Database(name, read_only=read_only)
        assert is_locked(path)
        assert is_locked(path, "import duckdb; duckdb.connect(path, True)") != own_read_only
    assert not is_locked(path)


def test_refusing_the_users_own_database_leaves_it_locked(tmp_path):
    duckdb.connect(own := str(tmp_path / "own.duckdb")).close()
    with closing(duckdb.connect(own, read_only=True)):
        with pytest.raises(FileError, match="not a Loom database"):
            Database(own, read_only=True)
        assert is_locked(own)


def test_descriptors_do_not_pile_up(path):
    def descriptors():
        names = [f"/dev/fd/{name}" for name in os.listdir("/dev/fd")]
        return sum(os.path.exists(name) and path.samefile(name) for name in names)

    with Database(path):
        open_and_close(Database, path, False)
        after_one = descriptors()
        for _ in range(3):
            open_and_close(Database, path, False)
        assert descriptors() == after_one
    assert descriptors() == 0


def test_a_forked_child_does_not_keep_the_lock_of_a_parent_that_died(path):
    program = """if True:
        import os, sys, loom
        db = loom.Database(sys.argv[1])
        if os.fork() == 0:
            print(flush=True)
            sys.stdin.read()
        os._exit(0)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as parent:
        assert parent.stdout.readline()
        parent.wait()
        assert not is_locked(path)
