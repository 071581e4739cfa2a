"""Each operator that has a shape is held against onnxruntime, in each of its versions."""

import itertools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from loom.dialects.onnx import optimize, save
from loom.dialects.onnx._infer_shape import SHAPED
from loom.dialects.onnx._shapes import read_types
from tests.onnx_dialect.facts import FUNCTIONS, exposed, facts, feeds_for, proven, run, session
from tests.onnx_dialect.models import model

SIZES = (0, 1, 4)
VERSIONS = {}
for _schema in onnx.defs.get_all_schemas_with_history():
    if not _schema.domain:
        VERSIONS.setdefault(_schema.name, set()).add(max(_schema.since_version, 7))


def read_cases():
    for line in Path(__file__).with_name("operator_cases.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            inputs, nodes = line.split(" : ")
            choices = re.search(r"\w+(\|\w+)+|$", nodes)[0]
            for choice in choices.split("|"):
                yield inputs, nodes.replace(choices, choice)


CASES = list(read_cases())


def built(inputs, nodes, opset):
    constants = []

    def named(found):
        numbers = found[2].strip("[]")
        shape = f"[{len(numbers.split(',')) if numbers else 0}]" if "[" in found[2] else ""
        kind = "float" if found[1] else "int64"
        constants.append(f"{kind}{shape} c{len(constants)} = {{{numbers}}}")
        return f"c{len(constants) - 1}"

    def with_names(operands):
        return re.sub(r"(f?)(\[.*?\]|\b\d+)", named, operands[0])

    nodes = re.sub(r"\(.*?\)", with_names, nodes)
    return model(f"g ({inputs}) => (float[] y) <{', '.join(constants)}> {{ {nodes} }}", opset)


def with_sizes(given, sizes):
    copy = onnx.ModelProto()
    copy.CopyFrom(given)
    for value in copy.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in sizes:
                dim.dim_value = sizes[dim.dim_param]
    return copy


def successful_runs(given, names):
    try:
        runner = exposed(given)
    except Exception:  # this version is spelt otherwise, or has no kernel
        return
    for numbers in itertools.product(SIZES, repeat=len(names)):
        sizes = dict(zip(names, numbers, strict=True))
        if 0 in (sizes.get("P"), sizes.get("Q")):
            continue
        feeds = feeds_for(given, sizes)
        # Indices of 0 and divisors of 1 are valid wherever any are.
        feeds = {k: np.full_like(array, array.dtype != np.int64) for k, array in feeds.items()}
        if values := run(runner, feeds):
            yield sizes, values


def assert_shapes_hold(known, sizes, values):
    for name, array in values.items():
        shape = known[name].get("shape", [None] * array.ndim)
        numbers = [eval(s.strip("{}"), FUNCTIONS | sizes) if type(s) is str else s for s in shape]
        fits = all(a in (None, b) for a, b in zip(numbers, array.shape, strict=False))
        assert fits and len(shape) == array.ndim, (name, shape, sizes, array.shape)


def operators_of(nodes):
    return re.findall(r"= ([A-Z]\w+)", nodes)


@pytest.mark.parametrize(("inputs", "nodes"), CASES, ids=[nodes for _, nodes in CASES])
def test_the_sizes_are_those_of_onnxruntime(inputs, nodes):
    names, count = sorted(set(re.findall(r"\b[NMKPQ]\b", inputs))), 0
    for opset in sorted(set.union(*(VERSIONS[name] for name in operators_of(nodes)))):
        given, known = built(inputs, nodes, opset), {}
        for sizes, values in successful_runs(given, names):
            count += 1
            # With all sizes open, with each one stated, and with all stated.
            for stated in ((), *([item] for item in sizes.items()), sizes.items()):
                key = tuple(stated)
                if key not in known:
                    known[key] = read_types(with_sizes(given, dict(key)))[0]
                assert_shapes_hold(known[key], sizes, values)
    assert count


def test_each_operator_that_has_a_shape_has_a_case():
    assert {name for _, nodes in CASES for name in operators_of(nodes)} == SHAPED


def test_any_other_operator_has_only_a_dtype():
    given = built("float[2,4,1] x", "y = DFT(x)", 17)
    assert facts(proven(given))["y"] == {"dtype": "float32"}


@pytest.mark.parametrize(
    ("inputs", "nodes", "shape"),
    [
        (
            "float[1,3,4] a, float[N,4,5] b",
            'v = Einsum<equation = "...ij,...jk->...ik">(a, b)',
            [2, 3, 5],
        ),
        (
            "float[1,S,H] q",
            "v = Attention<q_num_heads = 2, kv_num_heads = 2>(q, q, q)",
            [1, 3, 8],
        ),
        ("float[1,3,1] x", "v = Squeeze(x, [])", [3]),
    ],
)
def test_sizes_that_onnx_infers_wrongly_are_not_folded(inputs, nodes, shape):
    given = built(inputs, f"{nodes} y = Shape(v)", 23)
    given.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 7, [None]))
    feeds = feeds_for(given, {"N": 2, "S": 3, "H": 8})
    assert run(session(save(optimize(given).graph)), feeds)["y"].tolist() == shape
