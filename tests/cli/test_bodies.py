"""`match` and `rewrite` look inside bodies."""

import onnx
import pytest

from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_bodies import NESTED, TWICE, branch, operators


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
