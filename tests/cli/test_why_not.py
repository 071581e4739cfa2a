"""`loom match` with `--why-not`, `--unless` and `--param`."""

import pytest

from tests.onnx_dialect.models import RESNET


@pytest.mark.parametrize(("options", "misses"), [((), 5), (("--limit", 2), 2)])
def test_misses_and_hints_are_printed(loom, options, misses):
    status, out, err = loom("match", RESNET, "c {Conv} => b {BatchNorm}", "--why-not", *options)
    assert (status, err) == (0, "")
    assert out.count('b {BatchNorm} fails: the type is "BatchNormalization"') == misses
    assert "did you mean 'BatchNormalization'?" in out


def test_a_stored_graph_is_explained(loom, db):
    _, out, _ = loom(
        "match", db, "r {Relu}", "--graph", "one", "--unless", "r => a {Abs}", "--why-not"
    )
    assert "unless r => a {Abs} is found, with a = Abs" in out


@pytest.mark.parametrize(("source", "count"), [("two.onnx", "1\n"), ("m.duckdb", "1\n")])
def test_unless_and_param_are_repeatable(loom, db, source, count):
    options = ["--param", "op=Relu", "--param", "n=1", "--unless", "r => x {Abs}"]
    options += ["--unless", "r => x {Neg}", "--count"]
    assert loom("match", source, "r {$op, @in: $n}", *options) == (0, count, "")


@pytest.mark.parametrize(
    "options",
    [
        ("--param", "op"),
        ("--param", "a=1", "--param", "a=2"),
        ("--why-not", "--count"),
        ("--why-not", "--format", "json"),
    ],
)
def test_wrong_options_are_refused(loom, options):
    status, out, _ = loom("match", RESNET, "a", *options)
    assert (status, out) == (2, "")
