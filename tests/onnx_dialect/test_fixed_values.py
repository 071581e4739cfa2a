"""Which values may be folded, and that their arrays are onnxruntime's."""

import importlib
import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from loom import Program
from tests.onnx_dialect.facts import (
    assert_facts_hold,
    assert_tensors_agree,
    exposed,
    facts,
    proven,
    run,
)
from tests.onnx_dialect.models import model

FOLD = Program(
    "rule fold: v if v.is_fixed -> Initializer() {value: copy(v.tensor)}.", {"copy": np.copy}
)
FLOATS = [0.0, -0.0, 0.5, -1.5, 2.5, 3, -7, 100, 6e4]
INTEGERS = [0, 1, -1, 2, -7, 7, 100, 2**31 - 1]
LARGE = np.ones((600, 600), np.float32)


def with_constants(body, inputs="", opset=18, **arrays):
    given = model(f"g ({inputs}) => (float[] y) {{ {body} }}", opset=opset)
    given.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return given


def fixed(given):
    return {name for name, known in facts(proven(given)).items() if known.get("is_fixed")}


def folded(given):
    """How many values were folded, all of them as onnxruntime computes them."""
    try:
        values = run(exposed(given), {})
    except Exception:  # onnxruntime has no kernel for it
        return 0
    if values is None:
        return 0
    assert_facts_hold(graph := proven(given), {}, values)
    return assert_tensors_agree(graph, values)


def corners(arity):
    for dtype in ("float16", "float32", "float64", "int32", "int64"):
        numbers = np.array(FLOATS if "float" in dtype else INTEGERS, dtype)
        for own in (numbers, numbers[2:7], numbers[2:4]):
            columns = np.array(list(itertools.product(own, repeat=arity)), dtype).T
            yield dict(zip("ab", columns, strict=False))


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}(a, b)" for name in ("Add", "Sub", "Mul", "Div", "Pow", "Mod", "Min", "Max")),
        *(f"{name}(a)" for name in ("Neg", "Abs", "Relu", "Sign", "Round", "Ceil", "Sqrt", "Erf")),
        *(f"{name}(a)" for name in ("Elu", "Sigmoid", "Softmax", "ReduceSum", "ReduceProd")),
        *(f"Cast<to = {code}>(a)" for code in (1, 2, 6, 7, 9, 10, 11)),
        "Mod<fmod = 1>(a, b)",
    ],
)
def test_arithmetic_agrees_in_its_corners(call):
    cases = corners(call.count(", ") + 1)
    assert sum(folded(with_constants(f"y = {call}", **arrays)) for arrays in cases)


@pytest.mark.parametrize(
    "module",
    [
        *("cast", "clip", "concat", "expand", "gather", "gathernd", "pad", "rangeop"),
        *("reducemean", "scatternd", "slice", "split", "tile", "trilu"),
    ],
)
def test_onnxs_own_cases_with_constant_inputs(module):
    cases = importlib.import_module("onnx.backend.test.case.node")._NodeTestCases
    first = len(cases)
    examples = importlib.import_module(f"onnx.backend.test.case.node.{module}")
    operator = module.removesuffix("op")
    chosen = cases[first:] or [
        case for case in cases if [n.op_type.lower() for n in case.model.graph.node] == [operator]
    ]
    assert sum(map(folded, map(_made_constant, chosen[:25]))), examples


def _made_constant(case):
    given = onnx.ModelProto()
    given.CopyFrom(case.model)
    for value, data in zip(given.graph.input, case.data_sets[0][0], strict=True):
        tensor = given.graph.initializer.add()
        is_proto = isinstance(data, onnx.TensorProto)
        tensor.CopyFrom(data if is_proto else numpy_helper.from_array(np.asarray(data)))
        tensor.name = value.name
    del given.graph.input[:]
    given.ir_version, given.opset_import[0].version = 10, min(given.opset_import[0].version, 21)
    return given


def test_only_the_static_part_of_a_shape_is_fixed():
    body = "s = Shape(x) t = Shape<start = 1>(x) c = Cast<to = 1>(t) y = Sqrt(c)"
    assert fixed(with_constants(body, "float[N, 4] x")) == {"t", "c", "y"}


@pytest.mark.parametrize(
    "body", ["y = RandomUniformLike(s)", "y = DequantizeLinear(q, s)", "y = custom.Neg(s)"]
)
def test_some_operators_are_never_fixed(body):
    assert not fixed(with_constants(body, s=np.array(1, np.float32), q=np.ones(2, np.int8)))


def test_defaults_trained_weights_and_external_weights_are_no_constants(tmp_path):
    weight = np.arange(2)
    assert fixed(with_constants("y = Neg(w)", w=weight)) == {"y"}
    assert not fixed(with_constants("y = Neg(w)", "int64[2] w", w=weight))
    (trained := with_constants("y = Neg(w)", w=weight)).training_info.add()
    assert not fixed(trained)
    external, path = with_constants("y = Neg(w)", w=weight), tmp_path / "model.onnx"
    onnx.save(external, path, save_as_external_data=True, size_threshold=0)
    assert not fixed(path)


def test_a_large_result_is_fixed_only_in_the_place_of_as_large_a_constant():
    assert not fixed(with_constants("y = ConstantOfShape(s)", s=np.array(LARGE.shape)))
    assert not fixed(with_constants("t = Transpose(w) y = Neg(w)", w=LARGE))
    assert not fixed(with_constants("y = Cast<to = 11>(w)", w=LARGE))
    assert fixed(with_constants("y = Transpose(w)", w=LARGE)) == {"y"}


def test_a_chain_on_a_large_weight_folds_a_step_at_a_time():
    given = with_constants("t = Transpose(w) y = Neg(t)", w=LARGE)
    assert fixed(given) == {"t"}
    FOLD.rewrite(graph := proven(given))
    assert [graph.pmap[v]["_type"] for v in graph.vertices] == ["Output", "Initializer"]


def test_a_large_weight_may_be_folded_once_its_other_reader_is_gone():
    graph = proven(
        with_constants("t = Transpose(w) a = Add(t, x) y = Mul(a, w)", "float x", w=LARGE)
    )
    Program("rule r: Mul(a, w {Initializer}) -> a.").rewrite(graph)
    assert facts(graph)["t"]["is_fixed"]


def test_a_chain_may_be_longer_than_pythons_stack():
    given = with_constants("y = Neg(v1100)", v0=np.ones(1, np.float32))
    given.graph.node.extend(helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(1100))
    assert folded(given) == 1101
