"""Shapes and items are what onnxruntime computes, at every input size."""

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

from loom import Program
from loom.dialects.onnx import load, save
from tests.onnx_dialect.chains import SIZES, chain
from tests.onnx_dialect.facts import assert_facts_hold, exposed, facts, feeds_for, proven, run
from tests.onnx_dialect.models import model, props

INPUTS = "float[N, M, 6] x, float[N] n, float[M] m"


def ints(*numbers):
    return f"Constant<value = int64[{len(numbers)}] {{{', '.join(map(str, numbers))}}}>()"


def checked(given):
    """The facts, once they have held on each run that succeeds."""
    graph, runner, runs = proven(given), exposed(given), 0
    for sizes in SIZES:
        if values := run(runner, feeds := feeds_for(given, sizes)):
            assert_facts_hold(graph, feeds, values)
            runs += 1
    assert runs
    return facts(graph)


def of(body, inputs=INPUTS, opset=18):
    return model(f"g ({inputs}) => (float[] y) {{ {body} }}", opset=opset)


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = Add(n, m)", ["{broadcast(M, N)}"]),
        ("a = Add(n, m) y = Add(a, n)", ["{broadcast(M, N)}"]),
        ("y = Concat<axis = 0>(n, m, n)", ["{M + 2*N}"]),
        ("y = Flatten<axis = -1>(x)", ["{M*N}", 6]),
        (f"s = {ints(0, -1, 2)} y = Reshape(x, s)", ["N", "{3*M}", 2]),
        ("f = Flatten(x) s = Shape(x) y = Reshape<allowzero = 1>(f, s)", ["N", "M", 6]),
        (f"a = {ints(1)} b = {ints(2**63 - 1)} y = Slice(n, a, b)", ["{max(0, N - min(1, N))}"]),
        (f"a = {ints(0)} b = {ints(3)} s = Slice(n, a, b) y = Add(s, n)", ["N"]),
        (f"r = {ints(2, 1, 3)} y = Tile(x, r)", ["{2*N}", "M", 18]),
        (f"p = {ints(1, 2)} y = Pad(m, p)", ["{M + 3}"]),
        ("s = Shape<end = 2>(x) y = ConstantOfShape(s)", ["N", "M"]),
        ("s = Shape(n) y = Expand(n, s)", ["N"]),
        ("a, y = Split<axis = 1, num_outputs = 2>(x)", ["N", "{M - div(M + 1, 2)}", 6]),
        ("t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(x, t)", ["N", "M", "M"]),
        ("y = MatMul(m, x)", ["N", 6]),
    ],
)
def test_sizes_are_formulas_of_the_inputs_sizes(body, shape):
    found = checked(of(body))["y"]["shape"]
    assert found == shape


@pytest.mark.parametrize(
    ("body", "items"),
    [
        (f"i = {ints(-1, 0)} v = Gather(s, i)", [6, "N"]),
        (f"c = {ints(2)} v = Div(s, c)", ["{div(N, 2)}", "{div(M, 2)}", 3]),
        (f"a = {ints(-7, 7)} c = {ints(2)} v = Div(a, c)", [-3, 3]),
        ("v = ReduceProd(s)", ["{6*M*N}"]),
        ("c = Constant<value_float = -2.0>() v = CastLike(c, s)", [-2]),
        ("v = Size(x)", ["{6*M*N}"]),
        ("v = Cast<to = 9>(s)", [None, None, 1]),
        ("v = Cast<to = 3>(s)", [None, None, 6]),
        (f"c = {ints(1)} v = Equal(s, c)", [None, None, 0]),
        (
            f"""c = {ints(-1)} t = Concat<axis = 0>(s, c)
            e = Equal(t, c) a = Abs(c) v = Where(e, a, t)""",
            ["N", "M", 6, 1],
        ),
        (f"c = {ints(2**62, 1)} v = Add(c, c)", [None, 2]),
    ],
)
def test_items_follow_the_arithmetic_on_shapes(body, items):
    assert checked(of(f"s = Shape(x) {body} y = Cast<to = 1>(v)"))["v"]["items"] == items


@pytest.mark.parametrize("seed", range(20))
def test_random_chains(seed):
    assert all("shape" in known for known in checked(chain(seed)).values())


@pytest.mark.parametrize("size", [4, 5, "M"])
@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    "attrs",
    [
        "strides = [2], pads = [1, 1], ceil_mode = 1",
        "strides = [3], ceil_mode = 1",
        'strides = [2], auto_pad = "SAME_UPPER"',
        'strides = [2], auto_pad = "VALID", ceil_mode = 1',
        "strides = [2]",
    ],
)
def test_pools_have_the_sizes_that_onnxruntime_gives(operator, attrs, size):
    pool = of(f"y = {operator}<kernel_shape = [2], {attrs}>(x)", f"float[N, 1, {size}] x", 13)
    assert checked(pool)["y"]["shape"][:2] == ["N", 1]


def test_minilm_has_no_open_size():
    given = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    graph, runner = proven(given), exposed(given)
    assert not any("?" in str(known["shape"]) for known in facts(graph).values())
    for shape in ((1, 1), (2, 5)):
        feeds = {value.name: np.ones(shape, np.int64) for value in given.graph.input}
        assert_facts_hold(graph, feeds, run(runner, feeds))


def test_a_convolution_that_keeps_a_size_keeps_its_symbol():
    conv = of("y = Conv<pads = [1, 1]>(x, w)", "float[N, 1, M] x, float[2, 1, 3] w")
    assert checked(conv)["y"]["shape"] == ["N", 2, "M"]


def test_declared_shapes_of_computed_values_are_not_believed():
    stale = model("g (float[1, T] x) => (float[1, 8] y) <float[1, 8] r> { r = Relu(x) y = Neg(r) }")
    for graph in (load(stale), proven(stale)):
        assert props(graph, "Relu")["shape"] == props(graph, "Neg")["shape"] == [1, "T"]


def test_after_a_custom_operator_only_load_shows_the_declared_shape():
    custom = model("g (float[N] x) => (float[8] y) <float[8] r> { r = custom.F(x) y = Neg(r) }")
    assert props(load(custom), "Neg")["shape"] == [8]
    assert facts(proven(custom))["y"] == {"dtype": "float32"}


def test_open_sizes_are_told_apart_and_followed_but_not_saved():
    given = of("a = NonZero(p) b = NonZero(q) c = Neg(a) y = Neg(p)", "float[?] p, float[?] q")
    known = facts(graph := proven(given))
    assert known["a"]["shape"] == known["c"]["shape"] != known["b"]["shape"]
    assert save(graph) == given


def test_a_declared_name_is_never_read_as_a_formula():
    given = of("a = Concat<axis = 0>(n, n) b = Neg(m) y = Concat<axis = 0>(m, m)")
    given.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "2*N"
    known = facts(proven(given))
    assert [known[name]["shape"] for name in "aby"] == [["{2*N}"], ["2*N"], ["{2*'2*N'}"]]


def test_a_node_that_replaces_another_keeps_its_symbols():
    graph = proven(of("a = NonZero(n) y = Cast<to = 1>(a)"))
    before = facts(graph)["y"]["shape"]
    Program("rule r: NonZero(x {Input}) -> NonZero(Neg(x)).").rewrite(graph)
    assert facts(graph)["a"]["shape"] == facts(graph)["y"]["shape"] == before


def test_items_follow_a_rule_that_changes_a_value():
    graph = load(of("s = Shape(x) a = Add(s, s) b = Neg(a) y = Cast<to = 1>(b)"))
    Program("rule r: Add(s, s) -> Mul(s, s).").rewrite(graph)
    assert facts(graph)["b"]["items"] == ["{-N*N}", "{-M*M}", -36]
