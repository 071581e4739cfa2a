"""Building, validating, querying, scheduling and evaluating."""

import pickle
import re

import numpy as np
import pytest
from pydantic import BaseModel, ValidationError

import loom.dialects.tensor as tensor
from loom import Database, Graph, query
from loom.dialects.tensor import DEVICE, INDEX, POLYSIG, SCHEMA, PolySig, Shard, TensorProgram
from loom.engine import Processor, RewriteRule
from loom.ir import SchemaError
from tests.support.graphs import build, state
from tests.tensor.programs import KERNELS, SLICE, Program, execute, polysig, simplify

UNIT = ([[1]], [1])


def test_the_public_names():
    assert sorted(tensor.__all__) == [
        *["DEVICE", "INDEX", "Operation", "OrderExternals", "POLYSIG", "PolySig", "Projection"],
        *["RemoveDead", "SCHEMA", "ScopedName", "Shard", "SimplifySlices", "Step", "TensorProgram"],
    ]


def test_operands_keep_their_names_order_and_repeats(host):
    p = Program(host())
    a, b, y = p.input(2), p.input(2), p.new_tensor([2], np.float32)
    signature = p.new_signature("test/f")
    operation = p.operation(p.new_operation(signature, {"x": [b, a, b], "w": b}, {"y": y}))
    assert (operation.inputs, operation.results) == ({"w": [b], "x": [b, a, b]}, {"y": [y]})
    assert (operation.signature, str(operation.name)) == (signature, "test/f")
    assert p.operations("test/f") == [operation] and p.operations("test/g") == []
    assert p.graph.pmap[y]["dtype"] == "float32" and SCHEMA.validate(p).ok


def test_a_graph_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="not 'tensor-program'"):
        TensorProgram(build(Graph, ["Relu"]))
    with pytest.raises(TypeError, match="expected a graph"):
        TensorProgram("program")


def test_the_shorthand_gives_the_projections_of_a_linear_layer():
    parsed = PolySig.parse("batch in, in out, out -> batch out", inputs=[*"xwc"], results=["y"])
    found = {name: (p.matrix, p.shape) for name, [p] in (parsed.inputs | parsed.results).items()}
    assert parsed.index == ["batch", "out"]
    assert found == {
        "x": ([[1, 0], [0, 0]], [1, "in"]),
        "w": ([[0, 0], [0, 1]], ["in", 1]),
        "c": ([[0, 1]], [1]),
        "y": ([[1, 0], [0, 1]], [1, 1]),
    }
    assert PolySig.parse("b [n] -> b n", inputs=["x"], results=["y"]).index == ["b"]


@pytest.mark.parametrize("text", ["i", "i -> i -> i", "i, j -> i", "i+1 -> i", "[i -> i"])
def test_a_malformed_shorthand_is_refused(text):
    with pytest.raises(ValueError, match=r"needs one|not an axis"):
        PolySig.parse(text, inputs=["x"], results=["y"])


MISFITS = {
    "gaps": (polysig("i", [UNIT], [([[2]], [1])]), "gaps or overlap"),
    "overlaps": (polysig("i", [UNIT], [([[1]], [2])]), "gaps or overlap"),
    "past the end": (polysig("i", [([[1]], [2])], [UNIT]), r"box \[0:7\] of input x\[0\] is out"),
    "before the start": (polysig("i", [([[-1]], [1])], [UNIT]), "out of bounds"),
    "rank": (polysig("i", [([], [])], [UNIT]), "has rank 1, not 0"),
    "operands": (polysig("i", [UNIT, UNIT], [UNIT]), "projects the inputs"),
    "no range": (polysig("ij", [([[1, 1]], [1])], [([[1, 1]], [1])]), "no tensor shows the range"),
    "ragged": (polysig("i", [([[1, 0]], [1])], [UNIT]), "needs 1 coefficients"),
    "moving whole axis": (polysig("i", [([[1]], ["n"])], [UNIT]), "row of zeros"),
}


@pytest.mark.parametrize("case", MISFITS)
@pytest.mark.parametrize("holder", ["operation", "signature"])
def test_a_projection_that_does_not_fit_is_refused_and_reported(case, holder):
    value, reason = MISFITS[case]
    p = Program()
    x = p.input(6)
    operation, _ = p.apply("f", None, [x], [6])
    signature, spare = p.operation(operation).signature, p.new_tensor([6], "int64")
    vertex, before = operation if holder == "operation" else signature, state(p.graph)
    named = rf"(?s)vertex ({operation}|{vertex})\b.*tapestry.io/polysig.*{reason}"
    with pytest.raises(ValueError, match=named):
        p.set_extension(vertex, POLYSIG, value)
    with pytest.raises(ValueError, match=rf"(?s)new operation of test/f.*polysig.*{reason}"):
        p.new_operation(signature, {"x": x}, {"y": spare}, ext={POLYSIG: value})
    assert state(p.graph) == before
    p.graph.pmap[vertex]["ext"][str(POLYSIG)] = value
    [issue] = p.validate().errors
    assert re.search(named, str(issue))


@pytest.mark.parametrize(("left", "reason"), [((2, 4), "'k' is 3"), ((5, 3), r"shape \(5, 3\)")])
def test_the_shorthand_makes_sizes_agree(left, reason):
    p = Program()
    with pytest.raises(ValueError, match=reason):
        p.apply("matmul", "i k, k j -> i j", [p.input(*left), p.input(3, 2)], [2, 2])


def test_an_index_needs_the_signatures_rank():
    p = Program()
    operation, _ = p.neg(p.input(2, 2))
    with pytest.raises(ValueError, match=f"vertex {operation}: tapestry.io/index: needs a range"):
        p.set_extension(operation, INDEX, {"start": [0], "end": [2]})


def test_two_producers_are_refused_and_reported():
    p = Program()
    x = p.input(2, 2)
    (first, y), [second] = p.apply("f", None, [x], [2]), p.effect()
    with pytest.raises(ValueError, match=f"vertex {y}: .* has a producer already"):
        p.new_operation(p.operation(first).signature, results={"y": y})
    p.schema.new_edge(p, second, y, "result", name="y", index=0)
    [issue] = p.validate().errors
    assert str(issue) == f"error: vertex {y}: has several producers: [{first}, {second}]"


def test_builders_refuse_what_would_be_invalid_and_change_nothing():
    p = Program()
    x, wide, early, spare = (
        p.input(2, 2),
        p.input(2, 3),
        *[p.new_tensor([2, 2], "int64") for _ in "ab"],
    )
    first, y = p.neg(early)
    second, z = p.neg(y)
    p.output(z)
    f, before = p.new_signature("test/f"), state(p.graph)
    for reason, call in [
        ("cycle", lambda: p.happens_before(second, first)),
        ("cycle", lambda: p.happens_before(first, first)),
        ("cycle", lambda: p.new_operation(f, {"x": z}, {"y": early})),
        ("cycle", lambda: p.new_operation(f, {"x": spare}, {"y": spare})),
        ("producer already", lambda: p.new_operation(f, results={"y": [spare, spare]})),
        ("is an input", lambda: p.new_operation(f, results={"y": x})),
        ("not tensor", lambda: p.new_operation(f, {"x": first})),
        ("not signature", lambda: p.new_operation(x)),
        ("not operation", lambda: p.happens_before(x, first)),
        ("a name and a tensor", lambda: p.new_operation(f, {"x": []})),
        ("no other has it", lambda: p.set_extension(first, SLICE, {"start": [], "end": []})),
        ("out of bounds", lambda: p.slice(x, [0, 0], [3, 2])),
        ("out of bounds", lambda: p.slice(x, [-1, 0], [1, 2])),
        ("before start", lambda: p.slice(x, [2, 0], [1, 2])),
        ("differ only along", lambda: p.concat([x, wide], 0)),
        ("have an axis 2", lambda: p.concat([x, x], 2)),
        ("have an axis 0", lambda: p.concat([])),
        ("already", lambda: p.declare_output("other", z)),
        ("greater than or equal", lambda: p.new_tensor([-1], "int64")),
        ("(?s)vertex .*tapestry.io/device", lambda: p.set_extension(first, DEVICE, 3)),
    ]:
        with pytest.raises(ValueError, match=reason) as caught:
            call()
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert state(p.graph) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda g: g.rm_edge((3, 1)), "has 0 signatures"),
        (lambda g: g.pmap[0, 3].update(index=1), "must count from 0"),
        (lambda g: g.pmap[0].update(input_name=None), "neither an input nor a result"),
        (lambda g: g.pmap[2].update(input_name="y"), "is an input, and also a result"),
        (lambda g: g.pmap[0].update(output_name="out2"), "the output 'out2' is vertex 0 already"),
        (lambda g: g.pmap[2].update(shape=[2]), "gives int64[1], but the result is int64[2]"),
        (lambda g: g.pmap[2].update(shape=None), "shape: Input should be"),
        (lambda g: g.pmap[3].update(ext=None), "ext: must be a dict"),
        (lambda g: g.pmap[1].update(is_external=True), "cannot be external"),
        (lambda g: g.pmap[3, 2].update(_also=[dict(g.pmap[3, 2])]), "produced twice"),
        (lambda g: g.pmap[3, 2].update(_type="input"), "must lead from tensor to operation"),
        (lambda g: g.pmap[0, 3].update(_also=[3]), "_also must be a list"),
    ],
)
def test_validation_reports_a_graph_damaged_by_hand(damage, message):
    p = Program()
    p.output(p.slice(p.input(3), [0], [1]))
    damage(p.graph)
    assert message in str(p.validate())
    with pytest.raises(SchemaError):
        p.run()


def test_a_programs_extensions_are_its_own_and_go_with_its_copy():
    class Cost(BaseModel):
        flops: int

    p = TensorProgram(extensions={"example.org/cost": Cost}).copy()
    with pytest.raises(ValidationError, match=r"example\.org/cost"):
        p.new_tensor([1], "bool", ext={"example.org/cost": 1})
    other = TensorProgram()
    vertex = other.new_tensor([1], "bool", ext={"example.org/cost": 1})
    assert other.extension(vertex, "example.org/cost") == 1


def test_aql_and_sql_read_extensions(host):
    p = Program(host())
    x = p.input(2, 2)
    placed, _ = p.neg(x, ext={DEVICE: "gpu0"})
    p.neg(x, ext={DEVICE: "gpu1"})
    select = 'a {ext."tapestry.io/device": "gpu0"}'
    sql = """SELECT id FROM vertices WHERE (props ->> '$.ext."tapestry.io/device"') = 'gpu0'"""
    assert Processor().run(p, select)["matches"] == [{"a": placed}]
    assert query(p, sql).fetchall() == [(placed,)]
    with Database() as db:
        db.add("p", p)
        assert db.sql(sql).fetchall() == [(placed,)]
        assert db.match(select)["a"].to_pylist() == [placed]


def test_unknown_extensions_survive_copying_rewriting_and_storing(host, tmp_path):
    name, value = "other.net/note", {"by": ["me", 1.5, None]}
    p = Program(host())
    x = p.input(4, 2)
    operation, y = p.neg(x, ext={name: value})
    p.output(y)
    for vertex in (x, y, p.operation(operation).signature):
        p.set_extension(vertex, name, value)
    place = RewriteRule("place", "o {operation}", 'o {ext."tapestry.io/device": "gpu0"}')
    execute(p, Shard("i", 2), place)
    simplify(p)
    with Database(tmp_path / "p.duckdb") as db:
        db.add("p", p.copy())
    with Database(tmp_path / "p.duckdb") as db:
        loaded = TensorProgram(db["p"].load())
    graph = loaded.graph
    kinds = [graph.pmap[v]["_type"] for v in graph.vertices if loaded.extension(v, name) == value]
    assert kinds == ["tensor", "signature", "tensor", "operation", "operation"]
    assert np.array_equal(loaded.evaluate(p.values, KERNELS)[f"out{y}"], -p.values["in0"])
    first, second = p.operations("test/neg")
    p.graph.pmap[first.id]["ext"][name]["by"].clear()
    assert p.extension(second.id, name) == value


def test_the_schedule_honours_data_flow_ordering_and_placement():
    p = Program()
    x = p.input(1, 1)
    a, b, c, d = (p.neg(x, ext={DEVICE: device}) for device in ["g0", "g1", "g0", "g2"])
    reader = p.neg(c[1], ext={DEVICE: "g3"})
    p.happens_before(d[0], b[0])
    effects = [p.effect()[0], p.effect()[0]]
    p.set_extension(p.operation(effects[0]).signature, DEVICE, "disk")
    p.set_extension(effects[1], DEVICE, "tape")
    steps = p.schedule()
    assert [step.time for step in steps] == sorted(step.time for step in steps)
    assert {step.operation.id: (step.time, step.device) for step in steps} == {
        a[0]: (0, "g0"),
        b[0]: (1, "g1"),
        c[0]: (1, "g0"),
        d[0]: (0, "g2"),
        reader[0]: (2, "g3"),
        effects[0]: (0, "disk"),
        effects[1]: (1, "tape"),
    }


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (lambda _, x: x[0][:1], r"is int64\[1, 2\], but is declared int64\[2, 2\]"),
        (lambda _, x: x[0] / 2, "is float64"),
        (lambda _, x: {"z": x}, "must return a dict of lists"),
        (lambda _, x: np.negative(x[0], out=x[0]), "read-only"),
    ],
)
def test_a_faulty_kernel_is_caught(kernel, reason):
    p = Program()
    p.neg(p.input(2, 2))
    with pytest.raises(ValueError, match=reason):
        p.run(neg=kernel)


def test_nothing_runs_if_an_input_or_a_kernel_is_amiss():
    p, calls = Program(), []
    p.apply("unheard-of", None, [p.effect([p.input(2)], [2])[1]])
    kernels = {"test/effect": lambda _, x: calls.append(x)}
    with pytest.raises(KeyError, match="no kernel for test/unheard-of"):
        p.evaluate(p.values, kernels)
    kernels["test/unheard-of"] = print
    with pytest.raises(ValueError, match=r"inputs are \['in0'\]"):
        p.evaluate({}, kernels)
    with pytest.raises(ValueError, match=r"input 'in0' is int64\[3\]"):
        p.evaluate({"in0": np.arange(3)}, kernels)
    assert calls == []
