"""What patterns can see of a model, and what stays out of their way."""

import copy
import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from loom.dialects.onnx import load
from tests.onnx_dialect.models import RESNET, load_text, model, props


def with_weights(array):
    weighted = model("g () => (float[] y) { y = custom.Use(w) }")
    weighted.graph.initializer.append(numpy_helper.from_array(array, "w"))
    return weighted


@pytest.mark.parametrize(("opset", "axis"), [(11, 1), (13, -1)])
def test_defaults_are_those_of_the_models_opset(opset, axis):
    graph = load_text("g (float[2, 2] x) => (float[2, 2] y) { y = Softmax(x) }", opset=opset)
    assert props(graph, "Softmax")["attrs"] == {"axis": axis}


def test_defaults_that_depend_on_rank_are_filled_in():
    graph = load_text("""g (float[1, 1, 8, 8] x, float[4, 1, 3, 3] w) => (float[6, 6, 4, 1] y) {
        c = Conv<strides = [1, 1]>(x, w)
        y = Transpose(c)
    }""")
    assert props(graph, "Transpose")["attrs"] == {"perm": [3, 2, 1, 0]}
    assert props(graph, "Conv")["attrs"] == {
        "auto_pad": "NOTSET",
        "dilations": [1, 1],
        "group": 1,
        "kernel_shape": [3, 3],
        "pads": [0, 0, 0, 0],
        "strides": [1, 1],
    }


def test_a_functions_defaults_are_filled_in():
    graph = load_text("""g (float[2] x) => (float[2] y) { y = custom.Leak(x) }
        <domain: "custom", opset_import: ["": 18]>
        Leak <slope: float = 0.1> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""")
    assert props(graph, "Leak")["attrs"] == {"slope": 0.1}


def test_shapes_are_inferred_and_unknown_sizes_are_none():
    graph = load_text("g (float[N, 3] x) => (int64[2, M] y) { a = NonZero(x) y = Abs(a) }")
    assert props(graph, "Input")["shape"] == ["N", 3]
    assert props(graph, "NonZero")["shape"] == [2, None]
    assert props(graph, "NonZero")["dtype"] == "int64"


def test_no_shape_follows_from_a_default_that_callers_may_override():
    graph = load_text("""g (float[6] x, int64[2] to) => (float[A, B] y) <int64[2] to = {2, 3}> {
        r = Reshape(x, to)
        y = Abs(r)
    }""")
    assert props(graph, "Reshape").get("shape") != [2, 3]


@pytest.mark.parametrize(
    ("array", "value"),
    [
        (np.array(1e-5, np.float32), 1e-5),
        (np.array([0.1], np.float16), [0.1]),
        (np.array([[2**62 + 1]]), [[2**62 + 1]]),
        (np.array([True]), [True]),
        (np.array([-np.inf]), [-np.inf]),
        (np.array(["é"], object), ["é"]),
        (np.zeros(0, np.int64), []),
        (np.array([1.5], helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)), [1.5]),
        (np.array([-3], helper.tensor_dtype_to_np_dtype(TensorProto.INT4)), [-3]),
        (np.zeros(17, np.float32), None),
    ],
)
def test_small_constants_show_their_value_as_written(array, value):
    assert repr(props(load(with_weights(array)), "Initializer").get("value")) == repr(value)


@pytest.mark.parametrize("attribute", ["value = int64[2] {1, 2}", "value_ints = [1, 2]"])
def test_a_constant_node_shows_its_value_however_it_is_written(attribute):
    constant = props(
        load_text(f"g () => (int64[2] y) {{ y = Constant<{attribute}>() }}"), "Constant"
    )
    assert (constant["value"], constant["dtype"], constant["shape"]) == ([1, 2], "int64", [2])


def test_sparse_weights_show_their_dense_shape():
    sparse = model("g () => (float[] y) { y = custom.Use(w) }")
    values, where = numpy_helper.from_array(np.ones(1), "w"), numpy_helper.from_array(np.array([4]))
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(values, where, [9, 9]))
    assert props(load(sparse), "Initializer")["shape"] == [9, 9]


def test_properties_are_json_and_hold_no_weights():
    weights = np.random.default_rng(0).random(100_000, np.float32)
    heavy = with_weights(weights)
    heavy.graph.node.append(helper.make_node("Constant", [], ["a"], value_floats=weights.tolist()))
    heavy.graph.node.append(
        helper.make_node("Constant", [], ["b"], value=numpy_helper.from_array(weights))
    )
    graph = load(heavy)
    everything = [dict(graph.pmap), *(graph.pmap[e] for e in graph.vertices + graph.edges)]
    assert len(json.dumps(everything)) < 2_000


def test_external_weights_are_not_read(tmp_path):
    path = tmp_path / "model.onnx"
    small = with_weights(np.ones(2, np.float32))
    onnx.save(small, path, save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()
    initializer = props(load(path), "Initializer")
    assert initializer["shape"] == [2]
    assert "value" not in initializer


def test_a_copy_still_leads_to_the_untouched_model():
    graph = load(RESNET)
    graph.rm_vx(0)
    source = graph.copy().pmap["_source"]
    assert source == str(RESNET)
    assert copy.deepcopy(source).model == onnx.load(RESNET)


def test_the_callers_model_is_neither_changed_nor_shared():
    given = model("g (float[2] x) => (float[2] y) { a = Neg(x) y = Abs(a) }")
    original = copy.deepcopy(given)
    graph = load(given)
    assert given == original
    given.Clear()
    assert graph.pmap["_source"].model == original
