"""`loom optimize`."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from loom.dialects.onnx import optimize
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_optimizer_rules import GELU


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_it_reports_checks_and_writes(loom):
    onnx.save(model(GELU, opset=13), "in.onnx")
    status, out, err = loom("optimize", "in.onnx", "-o", "out.onnx", "--check", "--convert")
    assert (status, err, operators("out.onnx")) == (0, "", ["Gelu"])
    assert re.search(r"fuse-gelu +1", out)
    assert "5 before, 1 after.\nConverted from opset 13 to 20.\nOutputs agree" in out
    assert "remove-identity" not in out
    before, after = (Path(name).stat().st_size for name in ("in.onnx", "out.onnx"))
    assert f"Bytes: {before:,} before, {after:,} after." in out


@pytest.mark.parametrize("options", [[], ["--no-convert"]])
def test_no_convert_and_no_output(loom, tmp_path, options):
    onnx.save(model(GELU, opset=13), "in.onnx")
    status, out, _ = loom("optimize", "in.onnx", *options)
    assert (status, [path.name for path in tmp_path.iterdir()]) == (0, ["in.onnx"])
    assert "Left out fuse-gelu: it needs opset 20" in out
    assert "With --convert: about 1 node at opset 20" in out


def test_rules_are_listed_and_skipped(loom, chain):
    assert "remove-identity" in loom("optimize", "--list-rules")[1]
    chain("in.onnx", "Identity", "Dropout", "Neg")
    assert loom("optimize", "in.onnx", "-o", "out.onnx", "--skip", "remove-identity")[0] == 0
    assert operators("out.onnx") == ["Identity", "Neg"]
    status, _, err = loom("optimize", "in.onnx", "--skip", "identity")
    assert status == 2
    assert "no rule 'identity'" in err


def test_a_mismatch_writes_nothing(loom, chain, tmp_path, monkeypatch):
    chain("in.onnx", "Neg")
    chain("other.onnx", "Abs")
    wrong = optimize("other.onnx")
    monkeypatch.setattr("loom.dialects.onnx.optimize", lambda *_, **__: wrong)
    (tmp_path / "out.onnx").write_text("earlier")
    status, _, err = loom("optimize", "in.onnx", "-o", "out.onnx", "--check")
    assert (status, (tmp_path / "out.onnx").read_text()) == (1, "earlier")
    assert "the output 'v1' differs" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in.onnx", "-o", "in.onnx"], "it is the input"),
        (["in.onnx", "-o", "missing/out.onnx"], "cannot write"),
        (["absent.onnx"], "cannot read"),
        (["in.onnx", "--check"], "cannot check"),
    ],
)
def test_errors(loom, chain, arguments, message):
    chain("in.onnx", "custom.Unknown")
    status, _, err = loom("optimize", *arguments)
    assert status == 1
    assert message in err


def test_external_weights_survive_conversion(loom, tmp_path):
    proto = model(GELU.replace("y = Mul(m, half)", "h = Mul(m, half) y = Add(h, w)"), opset=13)
    weight = np.arange(8, dtype=np.float32).reshape(2, 4)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    (tmp_path / "from").mkdir()
    onnx.save(proto, "from/in.onnx", save_as_external_data=True, size_threshold=0, location="w.bin")
    status, out, err = loom("optimize", "from/in.onnx", "-o", "out.onnx", "--check", "--convert")
    assert (status, err) == (0, "")
    assert "Converted" in out
    (saved,) = onnx.load("out.onnx").graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(saved), weight)


@pytest.mark.parametrize(("output", "status"), [("float[2] y", 1), ("float[3] y", 0)])
def test_a_valid_model_is_never_written_as_an_invalid_one(loom, tmp_path, output, status):
    onnx.save(model(f"g (float[2] x) => ({output}) {{ y = Neg(x) }}"), "in.onnx")
    (tmp_path / "wrong.loom").write_text("rule wrong: Neg(x) -> Not(x).")
    found, _, err = loom("optimize", "in.onnx", "--rules", "wrong.loom", "-o", "out.onnx")
    assert (found, "a rule is wrong" in err) == (status, bool(status))
    assert (tmp_path / "out.onnx").exists() != status


def test_sizes_an_opset_and_functions(loom):
    onnx.save(model("g (float[n] x) => (float[n] y) { y = Elu(x) }", opset=13), "in.onnx")
    Path("my.py").write_text("def one():\n    return 1.0\n")
    Path("my.loom").write_text("rule celu: Elu(x) -> Celu(x) {attrs.alpha: one()}.")
    options = ["--size", "n=5", "--opset", "17", "--rules", "my.loom", "--functions", "my.py"]
    status, out, err = loom("optimize", "in.onnx", "-o", "out.onnx", "--check", *options)
    assert (status, err, operators("out.onnx")) == (0, "", ["Celu"])
    assert "Converted from opset 13 to 17" in out
    assert onnx.load("out.onnx").graph.output[0].type.tensor_type.shape.dim[0].dim_value == 5
    status, _, err = loom("optimize", "in.onnx", "--size", "batch=1")
    assert status == 2
    assert "their sizes are 'n'" in err
