"""A model that cannot be loaded is refused with its name and the cause."""

import importlib
import sys

import onnx
import pytest

from loom.dialects.onnx import load
from loom.errors import ArgumentTypeError, FileError, MissingExtraError
from tests.onnx_dialect.models import RESNET, model


def broken(body, initializers=""):
    return model(f"g (float[2] x) => (float[2] y) {initializers} {{ {body} }}").SerializeToString()


BROKEN = {
    "is empty": b"",
    "not an ONNX model": b"<html>Not found</html>",
    "cut short": RESNET.read_bytes()[:5000],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "no ONNX graph": onnx.ModelProto(ir_version=10).SerializeToString(),
    "'z' is used but never defined": broken("y = Neg(z)"),
    "'y' is used but never defined": broken("a = Neg(x)"),
    "'y' is defined twice": broken("y = Neg(x) y = Abs(x)"),
    "'y' depends on itself": broken("y = Add(x, y)"),
    "'[ay]' depends on itself": broken("a = Neg(y) y = Abs(a)"),
    "'w' does not fit": broken("y = Add(x, w)", "<float[2] w = {1.0, 2.0, 3.0}>"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_named_with_the_cause(tmp_path, cause):
    path = tmp_path / "broken.onnx"
    path.write_bytes(BROKEN[cause])
    with pytest.raises(FileError, match=rf"broken\.onnx: .*{cause}"):
        load(path)


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    with pytest.raises(FileError, match=r"absent\.onnx: no such file"):
        load(tmp_path / "absent.onnx")
    with pytest.raises(FileError, match="is a directory"):
        load(tmp_path)


def test_other_arguments_are_refused():
    with pytest.raises(ArgumentTypeError, match="not GraphProto"):
        load(onnx.GraphProto())


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "loom.dialects.onnx")
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[onnx\]'"):
        importlib.import_module("loom.dialects.onnx")
