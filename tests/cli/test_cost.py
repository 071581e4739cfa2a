"""`loom cost`."""

import json
from pathlib import Path

import onnx
import pytest

from tests.onnx_dialect.models import model

DENSE = """g (float[batch, seq, 4] x) => (float[rows, 2] y)
    <float[4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, int64[2] flat = {-1, 4}>
    { rows = Reshape(x, flat) product = MatMul(rows, w) y = Relu(product) }"""
SIZES = ("--size", "batch=3", "--size", "seq=5")


@pytest.fixture
def dense(loom):
    Path("models").mkdir()
    onnx.save(model(DENSE), "models/dense.onnx")
    return "models/dense.onnx"


def figures(rows):
    return {row["type"]: tuple(row.values())[2:] for row in rows}


def test_a_model_a_folder_and_a_database_cost_the_same(loom, rows, dense):
    loom("import", "models", "--db", "m.duckdb")
    for source in (dense, "models", "m.duckdb"):
        assert figures(rows("cost", source, *SIZES)) == {
            "MatMul": (1, 2 * 15 * 4 * 2, 32, 120, 0),
            "Relu": (1, 30, 0, 120, 0),
            "Reshape": (1, 0, 16, 240, 0),
        }


def test_the_table_ends_with_totals_and_the_peak(loom, dense):
    *_, total, _, peak = loom("cost", dense, *SIZES)[1].splitlines()
    assert total.split() == ["total", "3", "270", "48", "480", "0"]
    assert peak == "Peak of live results: 480 bytes."


def test_an_open_size_gives_no_partial_sum_and_is_named(loom, dense):
    status, out, err = loom(
        "cost", dense, "--size", "batch=3", "--size", "sq=5", "--format", "json"
    )
    assert (status, figures(json.loads(out))["MatMul"]) == (0, (1, None, 32, None, 1))
    assert "give --size seq=N" in err
    assert "no model has a size named 'sq'" in err


def test_an_einsum_is_costed_and_an_unnamed_size_is_told(loom):
    text = """g (float[2, 3, 4] a, float[2, 4, 5] b, float[?] x) => (float[2, 3, 5] e, float[?] y)
        { e = Einsum<equation = "bij,bjk->bik">(a, b) y = Relu(x) }"""
    onnx.save(model(text), "m.onnx")
    _, out, err = loom("cost", "m.onnx", "--format", "json")
    assert {row["type"]: row["flops"] for row in json.loads(out)} == {"Einsum": 240, "Relu": None}
    assert "have no name" in err


def test_an_einsum_that_broadcasts_costs_the_larger_size(rows):
    text = """g (float[1, 2, 3] a, float[5, 3, 4] b) => (float[5, 2, 4] e)
        { e = Einsum<equation = "bij,bjk->bik">(a, b) }"""
    onnx.save(model(text), "m.onnx")
    assert rows("cost", "m.onnx")[0]["flops"] == 2 * 5 * 2 * 3 * 4


def test_an_einsum_counts_a_repeated_letter_once(rows):
    text = """g (float[3, 3] a, float[4, 4] b) => (float[3, 4] e)
        { e = Einsum<equation = "ii,jj->ij">(a, b) }"""
    onnx.save(model(text), "m.onnx")
    assert rows("cost", "m.onnx")[0]["flops"] == 2 * 3 * 4


def test_attention_over_a_cache_of_open_length_is_unknown(loom, rows):
    text = """g (float[1, 2, 3, 4] q, float[1, 2, past, 4] p) => (float[1, 2, 3, 4] y)
        { y, keys, values = Attention(q, q, q, , p, p) }"""
    onnx.save(onnx.parser.parse_model(f'<opset_import: ["": 23]> {text}'), "m.onnx")
    assert rows("cost", "m.onnx", "--size", "past=5")[0]["flops"] == 2 * 2 * 24 * (3 + 5)
    assert json.loads(loom("cost", "m.onnx", "--format", "json")[1])[0]["flops"] is None


@pytest.mark.parametrize("target", ["models/dense.onnx", "models/weights", "used.loom"])
def test_no_output_replaces_what_the_command_reads(loom, dense, target):
    loaded = onnx.load(dense)
    weights = loaded.graph.initializer[0]
    weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights), "w"))
    onnx.save(loaded, dense, save_as_external_data=True, location="weights", size_threshold=0)
    Path("used.loom").write_text('use "loom/cost.loom".')
    Path("my.loom").write_text('use "used.loom".')
    before = Path(target).read_bytes()
    status, _, err = loom("cost", "models", "--rules", "my.loom", "--format", "csv", "-o", target)
    assert (status, Path(target).read_bytes()) == (1, before)
    assert "cannot write" in err


def test_a_file_adds_a_formula_that_calls_a_function(rows, loom):
    onnx.save(model("g (float[6] x) => (float[6] y) { y = Celu(x) }"), "m.onnx")
    assert rows("cost", "m.onnx")[0]["unknown"] == 1
    Path("my.py").write_text("def triple(n): return 3 * n")
    formula = "flops(v, n) :- v {Celu}, elements(v, size), n = triple(size)."
    Path("my.loom").write_text(f'use "loom/cost.loom". {formula}')
    assert rows("cost", "m.onnx", "--rules", "my.loom", "--functions", "my.py")[0]["flops"] == 18


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["transformer", "cnn"])
def test_products_cost_what_pytorch_counts(torch, loom, kind):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    nn = torch.nn
    if kind == "transformer":
        module = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 4, 24, 0.0), 2)
        x = torch.randn(7, 3, 16)
    else:
        convolutions = nn.Conv2d(4, 8, 3, stride=2, groups=2), nn.ConvTranspose2d(8, 2, 2)
        module = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(50, 5))
        x = torch.randn(3, 4, 9, 9)
    # The counter does not see inside the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        module(x)
    axes = {"x": {x.shape.index(3): "batch"}}
    whole = nn.Sequential(module)
    torch.onnx.export(whole, (x,), "m.onnx", input_names=["x"], dynamic_axes=axes, dynamo=False)
    found = json.loads(loom("cost", "m.onnx", "--size", "batch=3", "--format", "json")[1])
    products = [row for row in found if row["type"] in ("MatMul", "Gemm", "Conv", "ConvTranspose")]
    assert sum(row["flops"] for row in products) == counter.get_total_flops()
