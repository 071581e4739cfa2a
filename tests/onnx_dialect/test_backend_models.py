"""The models of ONNX's own backend tests survive `optimize`.

A seeded sample is run. Set LOOM_ALL_MODELS=1 for all of them.
"""

import os
import random
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from loom.dialects.onnx import optimize, save
from loom.errors import GraphError
from tests.onnx_dialect import models
from tests.onnx_dialect.models import LIGHT
from tests.onnx_dialect.running import assert_same_results

ALL = bool(os.environ.get("LOOM_ALL_MODELS"))
PARTS, SAMPLE = (20, None) if ALL else (1, 60)
STORED = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):  # they compute with infinities on purpose
        kinds = ("node", "simple", "real") if ALL else ("node", "simple")
        found = [case for kind in kinds for case in load_model_tests(kind=kind)]
    found.sort(key=lambda case: case.name)
    return random.Random(0).sample(found, SAMPLE or len(found))


def read(case):
    """The model, its inputs and the expected outputs."""
    if case.model is not None:
        return case.model, *([plain(value) for value in own] for own in case.data_sets[0])
    if case.model_dir is None:
        model = onnx.load(LIGHT / f"light_{case.model_name}.onnx")
        shapes = [[dim.dim_value for dim in v.type.tensor_type.shape.dim] for v in fed(model)]
        inputs = [(np.arange(np.prod(s)).reshape(s) / np.prod(s)).astype("float32") for s in shapes]
        return (
            model,
            inputs,
            [plain(onnx.load_tensor(LIGHT / f"light_{case.model_name}_output_0.pb"))],
        )
    model = onnx.load(Path(case.model_dir, "model.onnx"))

    def stored(role, values):
        for number, value in enumerate(values):
            message, convert = STORED[value.type.WhichOneof("value")]
            file = Path(case.model_dir, "test_data_set_0", f"{role}_{number}.pb")
            yield convert(message.FromString(file.read_bytes()))

    return model, list(stored("input", fed(model))), list(stored("output", model.graph.output))


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def fed(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def checker_fault(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def runtime_fault(case, model, feeds, expected):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        assert_close(case, session.run(None, feeds), list(expected))
    except Exception as error:  # onnxruntime's errors have no common base
        return f"{type(error).__name__}: {error}"
    return None


def assert_close(case, found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(case, *pair)
    elif expected is None or expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected)
    else:
        np.testing.assert_allclose(found, expected, case.rtol, case.atol, strict=True)


def test_silu_stays_at_an_opset_where_onnxruntime_has_no_swish():
    text = "g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = Mul(x, s) }"
    original = models.model(text, opset=25)
    assert_same_results(original, save(optimize(original).graph))


@pytest.mark.parametrize("part", range(PARTS))
def test_a_model_stays_valid_and_gives_the_expected_outputs(cases, part):
    faults, compared = {}, 0
    for case in cases[part::PARTS]:
        model, inputs, expected = read(case)
        feeds = dict(zip((value.name for value in fed(model)), inputs, strict=False))
        try:
            result = save(optimize(model, convert=True).graph)
        except Exception as error:
            error.add_note(f"in {case.name}")
            raise
        if not checker_fault(model) and (fault := checker_fault(result)):
            faults[case.name] = fault
        elif not runtime_fault(case, model, feeds, expected):
            compared += 1
            if fault := runtime_fault(case, result, feeds, expected):
                faults[case.name] = fault
    assert not faults, "\n".join(f"{name}: {fault:.400}" for name, fault in faults.items())
    assert compared > len(cases) / PARTS / 3


@pytest.mark.parametrize("opset", [13, 20])
def test_a_model_that_reaches_an_opset_gives_the_expected_outputs(cases, opset):
    faults, compared = {}, 0
    for case in cases:
        model, inputs, expected = read(case)
        feeds = dict(zip((value.name for value in fed(model)), inputs, strict=False))
        if runtime_fault(case, model, feeds, expected):
            continue
        try:
            result = save(optimize(model, opset=opset).graph)
        except GraphError:
            continue
        compared += 1
        if fault := runtime_fault(case, result, feeds, expected):
            faults[case.name] = fault
    assert not faults, "\n".join(f"{name}: {fault:.400}" for name, fault in faults.items())
    assert compared > len(cases) / 5
