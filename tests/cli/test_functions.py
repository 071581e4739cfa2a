"""`--functions FILE`."""

from pathlib import Path

import onnx
import pytest

RULES = """
    rule swap: Neg(x) as n if is_wanted(n._type) -> Abs(x).
    wanted(v) :- v {}, is_wanted(v._type).
    test swaps: Neg(x) -> Abs(x).
"""


@pytest.fixture
def files(loom, chain):
    chain("m.onnx", "Neg", "Relu")
    Path("my.loom").write_text(RULES)
    Path("my.py").write_text("from numpy import abs\ndef is_wanted(kind): return kind == 'Neg'")


@pytest.mark.usefixtures("files")
def test_each_command_that_reads_rules_takes_functions(loom, rows):
    options = ("--rules", "my.loom", "--functions", "my.py")
    assert loom("rewrite", "m.onnx", *options, "-o", "out.onnx")[0] == 0
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Abs", "Relu"]
    assert rows("query", "my.loom", "m.onnx", "--show", "wanted(v)", *options[2:]) == [{"v": 1}]
    assert loom("test", *options[1:])[0] == 0

    status, _, err = loom("test", "my.loom")
    assert status != 0
    assert "--functions" in err


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("code", ["x = 1\ny = 1 / 0", "x = 1\ndef f(:"])
def test_a_broken_file_is_named_with_its_line(loom, code):
    Path("my.py").write_text(code)
    status, _, err = loom("test", "my.loom", "--functions", "my.py")
    assert status != 0
    assert "my.py" in err
    assert "line 2" in err
    assert "Traceback" not in err
