"""Ctrl-C at any moment ends a command with status 130, quietly, and leaves its files usable."""

from pathlib import Path

import pytest

from loom.cli import main
from tests.support.signals import interrupt, moments

COMMANDS = {
    "import": ["import", "three.onnx", "--db", "m.duckdb"],
    "match": ["match", "m.duckdb", "a {Neg} => b"],
    "sql": ["sql", "m.duckdb", "SELECT count(*) FROM edges"],
    "rewrite": [
        "rewrite",
        "one.onnx",
        "--select",
        "a {Relu}",
        "--rewrite",
        "a {Abs}",
        "-o",
        "out.onnx",
    ],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_an_interrupted_command_exits_with_130(loom, rows, chain, db, name):
    chain("three.onnx", "Neg", "Abs")
    original, results = Path(db).read_bytes(), []

    def run():
        results.append(loom(*COMMANDS[name]))

    def reset():
        Path(db).write_bytes(original)
        Path("out.onnx").unlink(missing_ok=True)

    run()
    assert results.pop()[0] == 0
    reset()
    for moment in moments(run, 4, within=main):
        reset()
        raised = interrupt(run, moment, within=main, may_be_swallowed=True)
        assert not raised, moment
        assert results[-1][::2] == (0 if raised is None else 130, ""), moment
        assert len(rows("match", db, "a {Neg} => b")) in (3, 4)
    assert (130, "") in [result[::2] for result in results]
