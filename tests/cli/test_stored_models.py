"""Models are imported, rewritten in their database, and exported as models again."""

import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from loom import Database, Graph
from tests.cli.make_first_import import ARCHIVE
from tests.onnx_dialect.models import model
from tests.onnx_dialect.running import assert_same_results

RULES = "rule twice: Neg(Neg(x)) -> x. rule square: Mul(x, x) -> Pow(x, Constant() {value: 2})."
DB = "old.duckdb"


@pytest.fixture
def first_import(loom):
    """What the first release imported, in a folder that has moved since."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    Path("my.loom").write_text(RULES)


@pytest.fixture
def imported(loom, first_import):
    Path(DB).unlink()
    assert loom("import", ".", "--db", DB) == (0, "2 added\n", "")
    Path("out").mkdir()


def exported(loom, name, warning=""):
    """Its operators. It gives the same results as the original."""
    Path("out").mkdir(exist_ok=True)
    status, _, err = loom("export", DB, "--graph", name, "-o", "out/m.onnx")
    assert (status, bool(err)) == (0, bool(warning)), err
    assert warning in err
    assert_same_results(
        onnx.load(f"{name}.onnx"), result := onnx.load("out/m.onnx"), x=np.ones((2, 400), "float32")
    )
    return [node.op_type for node in result.graph.node]


@pytest.mark.parametrize("name", ["inline", "split"])
def test_a_model_comes_back_as_it_was_or_as_rewritten(loom, imported, name):
    assert exported(loom, name) == ["Neg", "Neg", "Shape", "Reshape", "Add", "Mul"]
    status, out, _ = loom("rewrite", DB, "--rules", "my.loom")
    assert (status, out.splitlines()[-1]) == (0, "2 of 2 graphs changed.")
    assert sorted(exported(loom, name)) == ["Add", "Constant", "Pow", "Reshape", "Shape"]


def test_a_dry_run_reports_each_model_and_writes_nothing(loom, imported):
    before = Path(DB).read_bytes()
    status, out, _ = loom("rewrite", DB, "--rules", "my.loom", "--graph", "split", "--dry-run")
    lines = [line.split() for line in out.splitlines()]
    assert status == 0
    assert [line[1:] for line in lines if "split" in line] == [["twice", "1"], ["square", "1"]]
    assert "inline" not in out
    assert Path(DB).read_bytes() == before


def test_a_dry_run_on_a_file_writes_nothing(loom, imported):
    status, out, _ = loom("rewrite", "inline.onnx", "--rules", "my.loom", "-o", "x", "--dry-run")
    assert (status, "twice" in out, Path("x").exists()) == (0, True, False)


def test_rules_may_read_and_make_weights(loom, imported):
    from loom import Program

    rule = "rule r: Add(x, w {Initializer}) -> Sub(x, Initializer() {value: minus(w.tensor)})."
    with Database(DB) as db:
        result = Program(rule, {"minus": np.negative}).rewrite(db)
    assert result.graphs == {"inline": {"r": 1}, "split": {"r": 1}}
    assert all("Sub" in exported(loom, name) for name in result.graphs)


def test_importing_again_keeps_a_rewrite_unless_told_to_replace(loom, imported):
    loom("rewrite", DB, "--rules", "my.loom")
    assert loom("import", "inline.onnx", "--db", DB)[1] == "1 unchanged\n"
    assert "Neg" not in exported(loom, "inline")
    assert loom("import", "inline.onnx", "--db", DB, "--replace")[1] == "1 replaced\n"
    assert "Neg" in exported(loom, "inline")


@pytest.mark.parametrize("file", ["split.onnx", "w.data"])
@pytest.mark.parametrize("fate", ["changed", "gone"])
def test_a_source_that_is_not_as_it_was_is_named(loom, imported, file, fate):
    if fate == "gone":
        Path(file).unlink()
    else:
        Path(file).write_bytes(Path(file).read_bytes().replace(b"Neg", b"Abs").replace(b"?", b"@"))
    status, _, err = loom("export", DB, "--graph", "split", "-o", "out/m.onnx")
    assert (status, list(Path("out").iterdir())) == (1, [])
    assert file in err
    assert ("has changed" in err) == (fate == "changed")
    if fate == "changed":
        assert loom("import", ".", "--db", DB)[1] == "1 replaced, 1 unchanged\n"
        exported(loom, "split")


def test_a_graph_added_in_python_notices_changed_weights(loom, imported):
    from loom.dialects.onnx import load

    with Database(DB) as db:
        db.add("split", load("split.onnx"), replace=True)
    exported(loom, "split")
    Path("w.data").write_bytes(Path("w.data").read_bytes().replace(b"?", b"@"))
    status, _, err = loom("export", DB, "--graph", "split", "-o", "out/other.onnx")
    assert (status, "w.data" in err, "has changed" in err) == (1, True, True)


def test_an_export_does_not_replace_the_model_that_the_graph_needs(loom, imported):
    before = Path("inline.onnx").read_bytes()
    assert loom("export", DB, "--graph", "inline", "-o", "inline.onnx")[0] == 1
    assert Path("inline.onnx").read_bytes() == before


def test_graphs_that_cannot_be_models_say_why(loom):
    from loom.dialects.onnx import load

    with Database(DB) as db:
        db.add("plain", Graph())
        db.add("fileless", load(model("g (float[2] x) => (float[2] y) { y = Neg(x) }")))
    assert "not come from an ONNX" in loom("export", DB, "--graph", "plain", "-o", "m.onnx")[2]
    assert "from a file" in loom("export", DB, "--graph", "fileless", "-o", "m.onnx")[2]


def test_what_the_first_release_imported_is_rewritten_and_exported(loom, first_import):
    status, _, err = loom("export", DB, "--graph", "inline", "-o", "m.onnx")
    assert (status, "needs the model that it came from" in err) == (1, True)
    assert loom("import", ".", "--db", DB) == (0, "2 unchanged\n", "")
    assert "Neg" in exported(loom, "inline")
    assert loom("rewrite", DB, "--rules", "my.loom")[0] == 0
    assert "Neg" not in exported(loom, "inline")
    assert "Neg" not in exported(loom, "split", warning="without a checksum of w.data")


def test_a_dry_run_leaves_an_old_database_as_it_is(loom, first_import):
    before = Path(DB).read_bytes()
    assert "2 of 2 graphs would change" in loom("rewrite", DB, "--rules", "my.loom", "--dry-run")[1]
    assert Path(DB).read_bytes() == before


@pytest.mark.parametrize("options", [["-o", "x.onnx"], ["--compare"], ["--where", "true"]])
def test_options_for_files_are_refused_for_a_database(loom, imported, options):
    status, _, err = loom("rewrite", DB, "--rules", "my.loom", *options)
    assert (status, "is a database" in err) == (2, True)


def test_a_graph_of_the_first_release_may_hold_rewrites(loom, first_import):
    onnx.save(model("g (float[2] x) => (float[2] y) { y = Abs(x) }"), "inline.onnx")
    status, out, err = loom("import", "inline.onnx", "--db", DB)
    assert (status, out, "may have been rewritten" in err) == (1, "1 failed\n", True)
