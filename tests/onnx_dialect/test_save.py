"""What `save` keeps, what it overlays and what it refuses."""

import numpy as np
import onnx
import pytest

from loom import Database
from loom.dialects.onnx import SCHEMA, load, save
from loom.dialects.onnx._constants import constant_array, constant_digest
from loom.errors import FileError, GraphError
from tests.onnx_dialect.models import LIGHT, find, load_text, model, props
from tests.onnx_dialect.running import BYPASS, apply, calls, outputs

SMALL = """g (float[2] x) => (float[2] y) <float[2] k = {1, 2}, float[2] a, float[2] b>
    { a = Add(x, k) b = LeakyRelu(a) y = Identity(b) }"""


@pytest.mark.parametrize("path", sorted(LIGHT.glob("*.onnx")), ids=lambda path: path.stem)
def test_shipped_models_are_valid_and_come_back_equal(path):
    graph = load(path)
    assert SCHEMA.validate(graph).issues == []
    assert save(graph) == onnx.load(path)


def test_functions_metadata_and_constants_come_back_equal():
    before = model("""g (float[2] x) => (float[2] y)
        { c = Constant<value_floats = [nan, 0.1]>() y = custom.twice<n = 2>(x, c, "") }
        <domain: "custom", opset_import: ["": 18]> twice <n> (a, b, c) => (r) { r = Add(a, b) }""")
    onnx.helper.set_model_props(before, {"author": "someone"})
    before.graph.node[1].doc_string = "a call"
    assert save(load(before)).SerializeToString() == before.SerializeToString()


def test_changed_properties_are_written_and_stale_types_dropped():
    graph = load_text(SMALL)
    props(graph, "LeakyRelu")["attrs"]["alpha"] = 2
    assert [value.name for value in save(graph).graph.value_info] == ["a"]
    props(graph, "Initializer")["value"] = [-1, 3]
    assert outputs(save(graph, check=True), x=np.zeros(2, "float32"))[0].tolist() == [-2, 3]


def test_unsorted_nodes_are_sorted():
    graph = load_text("g (float[2] x) => (float[2] y) { y = Abs(a) a = Neg(x) }")
    assert calls(save(graph)) == [("Neg", "x"), ("Abs", "a")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda g: g.rm_vx(find(g, "Initializer")), "no edge gives its operand 1"),
        (lambda g: g.rm_vx(find(g, "Output")), "all its outputs have been removed"),
        (lambda g: g.rm_vx(find(g, "Identity")), "needs one value"),
        (lambda g: props(g, "Output").update(name="x"), "has the name of an input"),
        (lambda g: props(g, "Add").update(_type="Gelu"), "opset 18 has no operator Gelu"),
        (lambda g: props(g, "Add").update(_type="Concat"), "needs the attribute 'axis'"),
        (lambda g: props(g, "Add")["attrs"].update(axis=1), "no attribute 'axis'"),
        (lambda g: props(g, "LeakyRelu")["attrs"].update(alpha="x"), "takes float"),
        (lambda g: (g.rm_edge((1, 2)), g.add_edge(3, 2)), "depends on itself"),
    ],
)
def test_broken_structure_is_invalid_and_not_written(damage, message, tmp_path):
    graph = load_text(SMALL)
    damage(graph)
    assert message in str(SCHEMA.validate(graph))
    with pytest.raises(GraphError, match=message):
        save(graph, tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())


def test_a_stored_graph_is_saved_while_its_file_is_the_same(tmp_path):
    onnx.save(model(SMALL), path := tmp_path / "m.onnx")
    with Database() as db:
        db.add("file", load(path))
        db.add("proto", load_text(SMALL))
        apply(db["file"], **BYPASS)
        assert calls(save(db["file"], check=True)) == [("Add", "x", "k"), ("LeakyRelu", "a")]
        assert save(db["file"].load()) == save(db["file"])
        with pytest.raises(GraphError, match="load the model from a file"):
            save(db["proto"])
        onnx.save(model(SMALL, opset=17), path)
        with pytest.raises(FileError, match="has changed"):
            save(db["file"])


def test_constants_are_compared_by_dtype_shape_and_bytes():
    graph = load_text("""g (float[2] x) => (float[2] x)
        <float[2] a = {1, 2}, float[1,2] b = {1, 2}>
        { c = Constant<value_floats = [1.0, 2.0]>() }""")
    x, a, b, c = (constant_digest(graph, vertex) for vertex in range(4))
    assert x is None
    assert a == c != b
    assert constant_array(graph, 2).tolist() == [[1, 2]]
