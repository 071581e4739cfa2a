"""Saving models whose weights are in files beside them."""

import tracemalloc

import numpy as np
import onnx
import pytest

from loom.dialects.onnx import _write, load, save
from loom.dialects.onnx._constants import constant_array, constant_digest
from loom.errors import FileError
from tests.onnx_dialect.models import model
from tests.onnx_dialect.running import BYPASS, apply, assert_same_results, outputs

WEIGHTS = np.arange(5000, dtype="float32")


def inline():
    proto = model("g (float[5000] x) => (float[5000] y) { i = Identity(x) y = Add(i, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    return proto


@pytest.fixture
def source(tmp_path):
    (tmp_path / "other").mkdir()
    onnx.save(inline(), tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("name", ["m.onnx", "beside.onnx", "other/m.onnx"])
def test_the_saved_model_finds_its_weights_and_the_source_keeps_them(source, name):
    graph, target = load(source), source.parent / name
    apply(graph, **BYPASS)
    save(graph, target, check=True)
    save(graph, target)
    assert_same_results(inline(), target)
    assert source.with_name("m.onnx.data").read_bytes() == WEIGHTS.tobytes()
    assert len(list(target.parent.glob("*.data"))) == 1


def test_other_weights_are_not_replaced(source):
    (taken := source.parent / "other/m.onnx.data").write_bytes(b"theirs")
    save(load(source), taken.with_suffix(""))
    assert taken.read_bytes() == b"theirs"
    assert_same_results(source, taken.with_suffix(""))
    with pytest.raises(FileError, match="holds the model's weights"):
        save(load(source), source.with_name("m.onnx.data"))


def test_weights_cut_short_leave_nothing_behind(source):
    source.with_name("m.onnx.data").write_bytes(b"x")
    with pytest.raises(FileError, match="cut short"):
        save(load(source), source.parent / "other/m.onnx")
    assert not list((source.parent / "other").iterdir())


def test_weights_outside_the_folder_are_refused(source):
    proto = onnx.load(source, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../m.onnx.data"
    (inner := source.parent / "other/m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(FileError, match="outside the folder"):
        save(load(inner), source.with_name("out.onnx"))


def test_external_constants_are_read_on_demand(source):
    graph = load(source)
    assert constant_digest(graph, 1) is None
    np.testing.assert_array_equal(constant_array(graph, 1), WEIGHTS)


def test_a_model_over_2_gb_is_not_read_into_memory(tmp_path):
    size = 600_000_000
    proto = model("g (int64[1] x) => (float[1] y) { i = Identity(x) y = Gather(w, i) }")
    tensor = proto.graph.initializer.add(name="w", dims=[size], data_type=1, data_location=1)
    tensor.external_data.add(key="location", value="w.bin")
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    with (tmp_path / "w.bin").open("wb") as file:
        file.seek(4 * size - 4)  # a sparse file
        file.write(np.float32(7).tobytes())
    tracemalloc.start()
    try:
        graph = load(tmp_path / "m.onnx")
        apply(graph, **BYPASS)
        save(graph, tmp_path / "out.onnx", check=True)
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()
    assert outputs(tmp_path / "out.onnx", x=np.array([size - 1]))[0].tolist() == [7]


def test_a_model_too_large_for_one_file_is_split(tmp_path, monkeypatch):
    monkeypatch.setattr(_write, "_MESSAGE_LIMIT", 10_000)
    save(load(inline()), path := tmp_path / "m.onnx", check=True)
    assert path.stat().st_size < 10_000
    assert_same_results(inline(), path)
