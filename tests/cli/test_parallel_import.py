"""`loom import` with several processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from loom import Database
from loom.cli._workers import results_of
from loom.dialects.onnx import load
from tests.support.graphs import state

OPERATORS = ["Neg", "Abs", "Relu", "Exp", "Sin", "Cos", "Tan", "Log"]

# Commits each graph at once, and stalls in the third commit.
STALLING = """
import sys, time
from loom.cli import _import, main
from loom.sql import database

def stall(*arguments, calls=[], insert=database.insert_headers):
    calls.append(insert(*arguments))
    if len(calls) == 3:
        print("stalled", flush=True)
        time.sleep(100)

_import._BATCH_ROWS, database.insert_headers = 1, stall
main()
"""


@pytest.fixture
def models(loom, chain):
    """Each meets its types in another order, so that no two give them the same codes."""
    for number in range(len(OPERATORS)):
        chain(f"m{number}.onnx", *OPERATORS[number:], *OPERATORS[: number // 2])
    return [f"m{number}" for number in range(len(OPERATORS))]


def assert_whole(db):
    for name in db:
        stored, loaded = state(db[name].load()), state(load(f"{name}.onnx"))
        assert stored | {"graph properties": 0} == loaded | {"graph properties": 0}


def test_workers_store_what_one_process_would(loom, models):
    Path("m3x.onnx").write_text("no model")
    status, out, err = loom("import", ".", "--db", "m.duckdb", "--jobs", 2)
    assert (status, out, "m3x.onnx" in err) == (1, "8 added, 1 failed\n", True)
    with Database("m.duckdb") as db:
        assert_whole(db)
        assert db.match("a {Cos} => b {Tan}")["_graph"].to_pylist() == models[:6]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_import_that_is_stopped_resumes_and_leaves_no_process(loom, models, stop):
    command = [sys.executable, "-c", STALLING, "import", ".", "--db", "m.duckdb", "--jobs", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        assert process.stdout.readline() == "stalled\n"
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        _, err = process.communicate(timeout=60)  # a worker that lived on would hold the pipes
    if stop == signal.SIGINT:
        assert (process.returncode, err) == (130, "")
    assert loom("import", ".", "--db", "m.duckdb", "--jobs", 1)[1] == "6 added, 2 unchanged\n"
    with Database("m.duckdb") as db:
        assert db.names == models
        assert_whole(db)


def test_a_task_that_ends_its_process_costs_only_itself():
    tasks = ["1", "__import__('os')._exit(1)", "3", "4"]
    assert list(results_of(eval, tasks, 2)) == [1, None, 3, 4]
