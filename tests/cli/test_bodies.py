"""Every command looks inside bodies, in a model's file and in a database."""

import shutil

import onnx
import pytest

from loom.dialects.onnx import load
from tests.cli.make_without_bodies import ARCHIVE
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_bodies import NESTED, TWICE, branch, checked, operators


@pytest.fixture(autouse=True)
def nested(tmp_path):
    onnx.save(model(NESTED), tmp_path / "in.onnx")


def test_match_says_which_body(loom, rows):
    found = rows("match", "in.onnx", "Relu | Add | Identity(*xs) as a")
    assert [(row["_body"], row["a.name"]) for row in found] == [
        (None, "r"),
        ("y.body/next.then_branch", "t"),
        ("y.body", "on"),
    ]
    assert loom("match", "in.onnx", "Neg(Neg(x))", "--count") == (0, "3\n", "")
    _, out, _ = loom("match", "in.onnx", "Neg(Neg(x))", "--limit", "1")
    assert out.splitlines()[2].split() == ["y.body/next.then_branch", "Input", "r"]
    assert "More matches follow" in out


@pytest.mark.parametrize(
    ("options", "report"),
    [
        (["--rules", "twice.loom"], "twice   3"),
        (["--select", "Neg(Neg(x))", "--rewrite", "x"], "3 applied, 0 skipped"),
    ],
)
def test_rewrite_counts_all_bodies(loom, tmp_path, options, report):
    (tmp_path / "twice.loom").write_text(TWICE)
    status, out, err = loom("rewrite", "in.onnx", *options, "-o", "out.onnx", "--compare")
    assert (status, err) == (0, "")
    assert report in out
    assert "Neg" not in operators(onnx.load("out.onnx").graph)


def test_one_pass_changes_a_captured_constant_once(loom):
    onnx.save(branch("t = Mul(x, c)", "d = Mul(x, c)", "<float c = {2}>"), "in.onnx")
    rule = ["--select", "c {Initializer}", "--rewrite", "c {value: c.value + 1}"]
    assert loom("rewrite", "in.onnx", *rule, "-o", "out.onnx")[0] == 0
    graph = onnx.load("out.onnx").graph
    tensors = [*graph.initializer, *graph.node[-1].attribute[0].g.initializer]
    assert {onnx.numpy_helper.to_array(tensor).item() for tensor in tensors} == {3}


@pytest.fixture
def stored(loom):
    assert loom("import", "in.onnx", "--db", "m.duckdb") == (0, "1 added\n", "")
    return "m.duckdb"


def test_reading_commands_cover_bodies(loom, rows, stored, tmp_path):
    (tmp_path / "q.loom").write_text("neg(v) :- v {Neg}.")
    for source in ("in.onnx", stored):
        assert loom("match", source, "Neg(x)", "--count") == (0, "6\n", "")
        assert len(rows("query", "q.loom", source, "--show", "neg")) == 6
        counted = rows("stats", source)
        assert {(r["graph"], r["count"], r["graphs"]) for r in counted if r["name"] == "Neg"} == {
            ("in", 6, 1),
            (None, 6, 1),
        }
        top = rows("mine", source, "--size", "2")[0]
        assert (top["pattern"], top["graphs"], top["places"]) == ("Neg(Neg(a))", 1, 3)
        assert rows("sql", source, "select count(*) n from vertices where type = 'Neg'") == [
            {"n": 6}
        ]
        assert "-- In y.body:" in loom("match", source, "Neg(Abs(x))", "--why-not")[1]
        assert loom("match", source, "a {Neg} => b", "--sql")[1].count("-- In ") == 3
    found = rows("query", "q.loom", stored, "--graph", "in", "--show", "neg")
    assert found == rows("query", "q.loom", "in.onnx", "--show", "neg")
    assert found[-1]["_body"] == "y.body"
    why = loom("query", "q.loom", "in.onnx", "--show", f"neg({found[0]['v']})", "--why")
    assert why[1].startswith("In y.body/next.then_branch:")


@pytest.mark.parametrize("options", [[], ["--saturate"]])
def test_export_gives_the_rewritten_bodies(loom, stored, tmp_path, options):
    (tmp_path / "twice.loom").write_text(TWICE)
    assert loom("diff", "in.onnx", stored, "--check")[0] == 0
    assert "1 of 1 graphs changed" in loom("rewrite", stored, "--rules", "twice.loom", *options)[1]
    assert loom("export", stored, "-o", "out.onnx") == (0, "", "")
    assert "Neg" not in operators(checked(model(NESTED), load("out.onnx")).graph)
    assert loom("diff", "in.onnx", stored, "--check")[0] == 1
    assert loom("import", "in.onnx", "--db", stored)[1] == "1 unchanged\n"
    onnx.save(branch("t = Neg(x)"), "in.onnx")
    assert "has been rewritten" in loom("import", "in.onnx", "--db", stored)[2]


def test_facts_reach_bodies(loom, tmp_path):
    (tmp_path / "kind.csv").write_text("t\nNeg\n")
    rules = "input kind(t). rule twice: Neg(Neg(x)) as v if kind(v._type) -> x."
    (tmp_path / "r.loom").write_text(rules)
    out = loom("rewrite", "in.onnx", "--rules", "r.loom", "--facts", ".", "--dry-run")[1]
    assert "twice   3" in out


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.parametrize("old", ["v1.duckdb", "v2.duckdb"])
def test_an_import_adds_bodies_to_an_old_database(loom, rows, tmp_path, old):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    before = (tmp_path / old).read_bytes()
    _, out, err = loom("sql", old, "select model from owners where graph = 'nested'")
    assert "nested" in out
    assert "lacks any bodies and functions of 'functions' and 1 more" in err
    assert (tmp_path / old).read_bytes() == before
    files = ["nested.onnx", "functions.onnx", "--db", old]
    assert loom("import", *files) == (0, "2 given their bodies\n", "")
    assert loom("import", *files) == (0, "2 unchanged\n", "")
    assert len(rows("match", old, "Neg(Neg(x))")) == 4
    (tmp_path / "twice.loom").write_text(TWICE)
    assert loom("export", old, "--format", "corpus", "-o", old.replace("duckdb", "corpus"))[0] == 0
    assert loom("rewrite", old, "--rules", "twice.loom")[0] == 0
    assert loom("export", old, "--graph", "nested", "-o", "out.onnx") == (0, "", "")
    saved = checked(model(NESTED.replace("Relu", "Abs")), load("out.onnx"))
    assert operators(saved.graph) == ["Abs", "Loop", "Identity", "If", "Add", "Mul"]
