"""Large weights inside a model's file are held once, and come back as they were."""

import gc
import tracemalloc
import weakref

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from loom import Program
from loom.dialects.onnx import _write, load, optimize, save
from loom.dialects.onnx._constants import constant_array, constant_digest
from loom.dialects.onnx._save import Built, reloaded
from loom.errors import FileError, GraphError
from tests.onnx_dialect.models import find, model
from tests.onnx_dialect.running import assert_same_results

WEIGHTS = np.arange(6000, dtype="float32")


def everywhere():
    """Weights as raw bytes and as floats, in a Constant, in a body and in a function."""
    original = model("""
        g (float[6000] x) => (float[6000] y) <bool k = {1}> {
            c = Constant<value = float {0}>()
            i = If(k) <
                then_branch = yes () => (float[6000] t) { t = Neg(inner) },
                else_branch = no () => (float[6000] e) { e = Abs(x) }
            >
            f = custom.F(x)
            y = Sum(raw, floats, c, i, f)
        }
        <domain: "custom", opset_import: ["": 18]>
        F (p) => (q) { c = Constant<value = float {0}>() q = Add(p, c) }""")
    raw = numpy_helper.from_array(WEIGHTS, "raw")
    raw.doc_string, raw.data_location = "kept", onnx.TensorProto.DEFAULT
    original.graph.initializer.extend([raw, helper.make_tensor("floats", 1, [6000], WEIGHTS)])
    original.graph.node[1].attribute[0].g.initializer.append(
        numpy_helper.from_array(WEIGHTS + 1, "inner")
    )
    for owner in (original.graph, original.functions[0]):
        owner.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(WEIGHTS + 2))
    return original


@pytest.fixture
def path(tmp_path):
    onnx.save(everywhere(), path := tmp_path / "m.onnx")
    return path


WORK = {
    "load": lambda graph: None,
    "save": save,
    "rewrite": lambda graph: Program("rule sum: Sum(*xs) -> Max(*xs).").rewrite(graph),
    "optimize": optimize,
}


@pytest.mark.parametrize("work", WORK)
def test_weights_are_freed_with_their_graph(path, work):
    """The cycle collector counts objects, not bytes, so many models could pile up before it ran."""
    gc.disable()
    try:
        WORK[work](graph := load(path))
        weights = weakref.ref(graph.pmap["_source"].weights)
        del graph
        assert weights() is None
    finally:
        gc.enable()


def test_an_unchanged_graph_gives_the_same_bytes_after_its_file_has_changed(path):
    graph, data = load(path), path.read_bytes()
    assert graph.pmap["_source"].model.ByteSize() < 2000
    path.write_bytes(bytes(len(data)))
    for own in (graph, reloaded(graph), load(everywhere())):
        assert save(own, out := path.with_name("out.onnx"), check=True) == everywhere()
        assert out.read_bytes() == Built(own).serialized() == data


def test_a_digest_does_not_depend_on_how_the_data_is_kept(path):
    graph = load(path)
    graph.pmap[new := graph.add_vx()] = {"_type": "Initializer", "value": WEIGHTS}
    named = [v for v in graph.vertices if graph.pmap[v].get("name") in ("raw", "floats")]
    (digest,) = {constant_digest(graph, vertex) for vertex in (*named, new)}
    assert constant_digest(graph, find(graph, "Constant")) not in (digest, None)
    array = constant_array(graph, named[0])
    assert (array == WEIGHTS).all()
    assert not array.flags.writeable


def test_all_kinds_of_weights_move_out_of_a_model_that_is_too_large(path, monkeypatch):
    monkeypatch.setattr(_write, "_MESSAGE_LIMIT", 10_000)
    save(load(path), out := path.with_name("out.onnx"), check=True)
    assert out.stat().st_size < 10_000
    assert_same_results(path, out)


def test_bad_weights_are_still_noticed(path):
    path.write_bytes(path.read_bytes()[:-30_000])
    with pytest.raises(FileError, match="cut short"):
        load(path)
    (short := everywhere()).graph.initializer[1].dims[0] += 1
    with pytest.raises(GraphError, match=r"fails onnx\.checker"):
        save(load(short), path, check=True)


def test_weights_are_in_memory_once_from_file_to_file(tmp_path):
    original = model(
        "g (float[1] x) => (float[N] y) { a = Add(x, w) s = Sigmoid(a) y = Mul(a, s) }"
    )
    original.graph.initializer.append(numpy_helper.from_array(np.ones(5_000_000, "float32"), "w"))
    onnx.save(original, tmp_path / "m.onnx")
    program = Program("rule silu: Mul(x, Sigmoid(x)) -> Swish(x).")
    program.rewrite(load(original))  # imports are not to count
    tracemalloc.start()
    try:
        program.rewrite(graph := load(tmp_path / "m.onnx"))
        constant_digest(graph, find(graph, "Initializer"))
        Built(reloaded(graph)).write(tmp_path / "out.onnx", check=True)
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()
    assert onnx.load(tmp_path / "out.onnx").graph.initializer == original.graph.initializer
