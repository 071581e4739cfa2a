"""The `loom` command, as a user runs it."""

import csv
import io
import json
import re
import subprocess
import sys

import onnx
import pytest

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


def write_nodes(path, nodes, links=()):
    links = [{"source": source, "target": target} for source, target in links]
    path.write_text(json.dumps({"nodes": nodes, "links": links}))


@pytest.fixture(params=["cfg.json", "cfg.duckdb"])
def cfg(request, loom, tmp_path):
    blocks = [{"id": name, "type": "block"} for name in ("entry", "head", "body")]
    blocks[1]["name"] = "loop"
    links = [("entry", "head"), ("head", "body"), ("body", "head")]
    write_nodes(tmp_path / "cfg.json", blocks, links)
    loom("import", "cfg.json", "--db", "cfg.duckdb")
    return request.param


def test_a_note_says_when_induced_matching_leaves_matches_out(loom, cfg):
    status, out, err = loom("match", cfg, "a => b")
    assert (status, out.splitlines()[-1]) == (0, "1 match")
    assert "--no-induced" in err
    assert loom("match", cfg, "a => b", "--count")[1:] == ("1\n", err)
    assert loom("match", cfg, "a => b", "--count", "--no-induced") == (0, "2\n", "")
    assert loom("match", cfg, "a => b => a", "--count") == (0, "1\n", "")


def test_vertices_are_shown_by_the_files_own_ids(loom, rows, cfg):
    assert "block #entry   block loop #head" in loom("match", cfg, "a => b")[1]
    assert "block #entry" in loom("match", cfg, "_(*xs)")[1]
    assert "#entry" in loom("match", cfg, "a {@in: 0} => b {other}", "--why-not")[1]
    ((row),) = rows("match", cfg, "a => b")
    assert (row["a"], row["a.id"], row["b.name"], row["b.id"]) == (0, "entry", "loop", "head")


def test_a_lone_surrogate_is_shown_as_an_escape(loom, rows, tmp_path):
    write_nodes(tmp_path / "odd.json", [{"id": 0, "type": "a\ud800", "name": "\udc00"}])
    assert r"a\ud800 \udc00" in loom("match", "odd.json", "v")[1]
    assert rows("match", "odd.json", "v") == [{"v": 0, "v.type": r"a\ud800", "v.name": r"\udc00"}]


@pytest.mark.parametrize(
    "command",
    [
        ("match", "g.json", "v"),
        ("stats", "g.json"),
        ("sql", "g.json", "SELECT type AS \"=1+1\", -1, '-1.5' FROM vertices"),
        ("query", "types.loom", "g.json", "--show", "types"),
    ],
    ids=lambda command: command[0],
)
def test_csv_has_no_live_formula(loom, tmp_path, command):
    formulas = ["=1+1", "@SUM(A1)", "+A1", "-1+A1", "\t=A1", "\r=A1"]
    types = [*formulas, "a\r=A1"]
    write_nodes(tmp_path / "g.json", [{"id": i, "type": own} for i, own in enumerate(types)])
    (tmp_path / "types.loom").write_text("types(t) :- v {}, t = v._type.")
    out = loom(*command, "--format", "csv")[1]
    cells = {cell for row in csv.reader(io.StringIO(out, newline="")) for cell in row}
    assert cells >= {*map(json.dumps, formulas), "a\r=A1"}
    assert {cell for cell in cells if cell.strip().startswith(tuple("=+-@"))} <= {"-1", "-1.5"}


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
    assert not imported & {"duckdb", "numpy", "onnx", "pyarrow", "pydantic", "sqlglot"}


def test_a_match_in_a_model_loads_only_what_it_needs(chain, tmp_path):
    chain("m.onnx", "Neg", "Relu")
    command = [sys.executable, "-v", "-m", "loom", "match", tmp_path / "m.onnx", "Relu(Neg(x))"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("1 match\n")
    loaded = {line.split("'")[1] for line in done.stderr.splitlines() if line[:8] == "import '"}
    assert "duckdb" in loaded
    assert not loaded & {"pandas", "scipy", "loom.sql.database"}
