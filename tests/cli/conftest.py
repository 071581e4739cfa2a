"""The command, and files to run it on."""

import json
import sys

import onnx
import pytest

from loom.cli import main
from tests.onnx_dialect.models import model


@pytest.fixture
def loom(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["loom", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def rows(loom):
    def run(*arguments):
        status, out, err = loom(*arguments, "--format", "json")
        assert (status, err) == (0, "")
        return json.loads(out)

    return run


@pytest.fixture
def chain(tmp_path):
    """Saves a model that applies these operators in turn."""

    def save(name, *operators):
        body = " ".join(f"v{i + 1} = {op}(v{i})" for i, op in enumerate(operators))
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        text = f"g (float[2] v0) => (float[2] v{len(operators)}) {{ {body} }}"
        onnx.save(model(text), tmp_path / name)

    return save


@pytest.fixture
def db(loom, chain):
    chain("one.onnx", "Neg", "Relu", "Abs")
    chain("two.onnx", "Neg", "Relu", "Neg", "Relu")
    assert loom("import", "one.onnx", "two.onnx", "--db", "m.duckdb") == (0, "2 added\n", "")
    return "m.duckdb"
