"""The `loom` command, as a user runs it."""

import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import typer.main

from loom.cli._app import app
from tests.onnx_dialect.models import RESNET, model

CHAIN = "c {Conv} => b {BatchNormalization} => r {Relu}"


def test_the_table_has_a_row_for_each_match(loom):
    status, out, err = loom("match", RESNET, CHAIN)
    header, _, *rows, total = out.splitlines()
    assert (status, err) == (0, "")
    assert header.split() == ["c", "b", "r"]
    assert rows[0].split() == ["Conv", "n0", "BatchNormalization", "n1", "Relu", "n2"]
    assert (len(rows), total) == (33, "33 matches")


@pytest.mark.parametrize(("limit", "rows", "more"), [(2, 2, True), (53, 53, False), (0, 53, False)])
def test_a_table_that_is_cut_says_so(loom, limit, rows, more):
    _, out, _ = loom("match", RESNET, "c {Conv}", "--limit", limit)
    assert out.count("Conv n") == rows
    assert ("More matches" in out) == more


def test_count_prints_only_the_number(loom):
    assert loom("match", RESNET, "c {Conv}", "--count") == (0, "53\n", "")


def test_finding_nothing_is_no_error(loom):
    assert loom("match", RESNET, "e {Erf}") == (0, "0 matches\n", "")


@pytest.mark.parametrize(("option", "word"), [("--sql", "SELECT"), ("--explain", "estimated")])
def test_the_query_can_be_shown(loom, option, word):
    status, out, _ = loom("match", RESNET, CHAIN, option)
    assert status == 0
    assert word in out


def test_names_are_shown_whole_and_as_they_are(loom, tmp_path):
    odd = model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    odd.graph.node[0].name = "[/bold] :smile: \x1b[2J" + "n" * 200
    onnx.save(odd, tmp_path / "odd.onnx")
    _, out, _ = loom("match", tmp_path / "odd.onnx", "n {Neg}")
    assert "Neg [/bold] :smile: \\x1b[2J" + "n" * 200 in out


def test_a_bad_pattern_gets_a_caret(loom):
    status, out, err = loom("match", RESNET, "a => => b")
    assert (status, out) == (1, "")
    assert err.startswith("error: ")
    assert err.endswith("  a => => b\n       ^\n")


def test_a_missing_model_gets_one_line(loom):
    message = "error: cannot read [red]absent.onnx: no such file or directory\n"
    assert loom("match", "[red]absent.onnx", "a") == (1, "", message)


def test_two_kinds_of_output_are_refused(loom):
    status, _, err = loom("match", RESNET, "a", "--count", "--sql")
    assert status == 2
    assert "choose one of" in err


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "loom", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.stdout.startswith("Usage: loom")
    assert "typer" in imported
    assert not imported & {"duckdb", "lark", "numpy", "onnx", "pyarrow", "pydantic", "sqlglot"}


def test_every_command_and_option_is_documented():
    page = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        assert f"## loom {name}" in page
        options = [text for parameter in command.params for text in parameter.opts]
        assert [text for text in options if text.startswith("-") and text not in page] == []
