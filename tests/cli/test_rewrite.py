"""`loom rewrite`."""

from pathlib import Path

import onnx
import pytest

from loom import read_graph

BYPASS = ("--select", "p => i {Identity}", "--rewrite", "p {rewire_out: i}")
DELETE = ("--select", "i {Identity}", "--rewrite", "0")


@pytest.fixture(autouse=True)
def source(chain):
    chain("in.onnx", "Neg", "Identity", "Abs")


def operators():
    return [node.op_type for node in onnx.load("out.onnx").graph.node]


def test_a_model_is_rewritten(loom):
    assert loom("rewrite", "in.onnx", *BYPASS, "-o", "out.onnx") == (
        0,
        "1 applied, 0 skipped\n",
        "",
    )
    assert operators() == ["Neg", "Abs"]


def test_unless_and_parameters(loom):
    options = ("--unless", "i => n {_type: $next}", "--param", "next=Abs")
    assert loom("rewrite", "in.onnx", *BYPASS, *options, "-o", "out.onnx")[0] == 0
    assert operators() == ["Neg", "Identity", "Abs"]


def test_an_unsafe_match_is_skipped_with_its_reason(loom):
    status, out, _ = loom("rewrite", "in.onnx", *DELETE, "-o", "out.onnx")
    assert status == 0
    assert out.startswith("0 applied, 1 skipped\n  i=2: ")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ((*DELETE, "--no-safe"), "no edge gives its operand 0"),
        (("--select", "n {Neg}", "--rewrite", "n {Not}"), "fails onnx.checker"),
    ],
)
def test_a_broken_result_is_not_written(loom, rule, message):
    status, _, err = loom("rewrite", "in.onnx", *rule, "-o", "out.onnx")
    assert status == 1
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["in.onnx"]


def test_a_model_as_a_graph_file_is_cut_only_with_no_safe(loom):
    loom("export", "in.onnx", "-o", "in.json")
    assert loom("rewrite", "in.json", *DELETE, "--dry-run")[1].startswith("0 applied, 1 skipped")
    assert loom("rewrite", "in.json", *DELETE, "--no-safe", "-o", "out.json")[:2] == (
        0,
        "1 applied, 0 skipped\n",
    )
    assert read_graph("out.json").num_vx == 4


def test_the_input_is_not_overwritten(loom):
    status, _, err = loom("rewrite", "in.onnx", *BYPASS, "-o", "in.onnx")
    assert status == 1
    assert "it is the input" in err
