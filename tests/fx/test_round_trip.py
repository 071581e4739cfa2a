"""A module comes back doing the same, with or without rewrites."""

from pathlib import Path

import pytest

import loom
from loom import Database, Graph, Program
from loom.engine import Processor
from loom.errors import ArgumentError, GraphError

LIBRARY = Path(loom.__file__).parent / "library"


@pytest.fixture(scope="module")
def varied(torch, models):
    inputs = torch.randn(3, 4), torch.tensor([2, 0])
    sizes = {"x": {0: torch.export.Dim("rows")}, "y": None}
    return (
        torch.export.export(model := models.Varied(), inputs, dynamic_shapes=sizes),
        model,
        inputs,
    )


@pytest.fixture
def x(torch):
    return torch.linspace(-1, 2, 16).reshape(4, 4)


def test_an_exported_program_keeps_its_arguments_results_and_state(fx, varied, assert_same, torch):
    program, model, (x, y) = varied
    module = fx.load(program).to_module()
    assert_same(model, module, (torch.randn(5, 4), y))
    assert module.scratch is not None and "scratch" not in module.state_dict()
    assert module.dense.weight is module.tied.weight
    assert module(x, y)["same"] is x
    with pytest.raises((AssertionError, RuntimeError), match="4"):
        module(torch.randn(3, 5), y)


@pytest.mark.parametrize(
    "name", ["identity", "branches", "without gradients", "writing", "printing"]
)
def test_a_program_gives_the_module_that_pytorch_makes_of_it(fx, models, name, x):
    program = models.exported(models.PROGRAMS[name], x, state=x + 1)
    for each in (program, program.run_decompositions({})):
        before = each.graph_module.code
        module, expected = fx.load(each).to_module(), each.module()
        assert module.code == expected.code
        assert repr(module(x.clone())) == repr(expected(x.clone()))
        assert each.graph_module.code == before


def test_a_program_keeps_its_keyword_and_constant_inputs(fx, torch, x):
    attention = torch.nn.MultiheadAttention(4, 2).eval()
    options = {"value": x + 1, "need_weights": False}
    module = fx.load(torch.export.export(attention, (x, x + 2), options)).to_module()
    assert torch.equal(module(x, x + 2, **options)[0], attention(x, x + 2, **options)[0])


def test_a_traced_module_comes_back_with_the_same_code(fx, varied, assert_same, torch):
    _, model, inputs = varied
    traced = torch.fx.symbolic_trace(model)
    module = fx.to_module(fx.load(traced).copy())
    assert module.code == traced.code
    assert_same(traced, module, inputs)


def test_vertices_say_what_their_nodes_do(fx, varied):
    graph = fx.load(varied[0])
    (add,) = Processor().match(graph, '"aten.add.Tensor"(h, h) as a').to_pylist()
    props = graph.pmap[add["a"]]
    assert (props["attrs"], props["dtype"], props["shape"][1]) == ({"alpha": 2}, "float32", 4)
    assert isinstance(props["shape"][0], str)
    assert len(Processor().match(graph, '"aten.cat.default"(a, b, a) {attrs.dim: -1}')) == 1
    linear = '"aten.linear.default"(x {Input}, w {Parameter}, b {target: "dense.bias"})'
    assert len(Processor().match(graph, linear)) == 1
    with Database() as db:
        assert db.add("varied", graph).num_vx == graph.num_vx
        with pytest.raises(ArgumentError, match="has no module"):
            fx.to_module(db["varied"])


def test_defaults_of_inputs_and_strings_that_name_a_dtype_survive(fx, torch):
    code = torch.fx.Graph()
    number = code.placeholder("number", default_value=3)
    code.output((number, "float32", torch.float32, {"operand": 0}, slice(1, number), 2j))
    module = torch.fx.GraphModule(torch.nn.Module(), code)
    assert fx.load(module).to_module()() == module()


def test_rules_make_operators_with_lists_literals_and_several_results(fx, models, torch, x):
    def function(self, x):
        a, b = x @ self.v, x @ self.w
        return a * torch.sigmoid(a), torch.cat([torch.cat([a, b]), b]), b + x * 3

    rules = """
        rule silu: "aten.mul.Tensor"(x, "aten.sigmoid.default"(x)) -> "aten.silu.default"(x).
        rule flatten: "aten.cat.default"("aten.cat.default"(*xs), *ys)
            -> "aten.cat.default"(*xs, *ys).
        rule scale: "aten.add.Tensor"(a, "aten.mul.Tensor"(b) as m)
            -> "aten.add.Tensor"(a, b) {attrs.alpha: m.attrs.other}.
        rule siblings: "aten.matmul.default"(x, v), "aten.matmul.default"(x, w) if v < w
            -> "operator.getitem"(
                "aten.chunk.default"(
                    "aten.mm.default"(x, Buffer() {value: join(v.tensor, w.tensor)})
                ) {attrs.chunks: 2, attrs.dim: 1} as parts
            ) {attrs._1: 0}, "operator.getitem"(parts) {attrs._1: 1}.
    """
    module = models.exported(function, x, v=torch.randn(4, 4), w=torch.randn(4, 4)).module()
    code, functions = module.code, {"join": lambda v, w: torch.cat([v, w], 1)}
    result = Program(rules, functions).rewrite(graph := fx.load(module))
    new = graph.to_module()
    assert [record.matches for record in result.rules.values()] == [1, 1, 1, 1]
    torch.testing.assert_close(new(x), module(x))
    assert "matmul" not in new.code and "alpha = 3" in new.code
    assert module.code == code and len(module.state_dict()) == 2
    for each in (graph, fx.load(new)):
        assert len(Processor().match(each, '"aten.silu.default"(x) {shape: [4, 4]}')) == 1


def test_rules_make_functions_methods_and_calls_of_submodules(models, rewritten, torch, x):
    module = models.traced(
        lambda self, x: torch.neg(self.dense(torch.neg(x * 2))).relu(), dense=torch.nn.Linear(4, 4)
    )
    rules = """
        rule a: "torch.neg"(x) -> "Tensor.mul"(x) {attrs._1: -1}.
        rule b: "Tensor.relu"(x) -> "torch.clamp"(x) {attrs.min: 0}.
        rule c: "nn.Linear"("Tensor.mul"(x)) as d
            -> "nn.Linear"("operator.neg"(x)) {target: d.target}.
    """
    assert rewritten(module, rules, x)[1] == 4


def test_the_library_merges_only_equal_calls(models, rewritten, torch, x):
    def function(self, x):
        x.sin().cos()
        return x + 1, x + 1, x + 1.0, x + 2, self.a(x), self.a(x), self.b(x)

    module = models.traced(function, a=torch.nn.Linear(4, 4), b=torch.nn.Linear(4, 4))
    rules = f'use "{LIBRARY}/common.loom". use "{LIBRARY}/dead.loom".'
    new, count = rewritten(module, rules, x)
    assert count == 4 and "sin" not in new.code


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("Frobnicate(x)", r"vertex 3 \(Frobnicate\): PyTorch has no such operator"),
        ('"aten.add.Tensor"(x)', "needs an operand or attrs.other"),
        ('"aten.softmax.int"(x)', "needs attrs.dim"),
        ('"aten.abs.default"(x, x)', "1 more operands"),
        ('"aten.softmax.int"(x) {attrs.axis: 1}', "no argument 'axis', only self, dim, dtype"),
        ('"torch.add"(x) {attrs._2: 1}', "no argument 1"),
        ('"torch.abs"(x) {attrs: $attrs}', "cannot name an argument"),
        ('"aten.sort.default"(x)[1]', "operator.getitem"),
        ('"nn.Linear"(x) {target: "absent"}', "'absent' is no attribute"),
        ("Buffer() {value: 1}", "must be a tensor"),
        ('"aten.neg_.default"(x)', "cannot add a write"),
        ("Input()", "an Input or the Output was added"),
    ],
)
def test_a_vertex_that_pytorch_cannot_run_is_named(fx, models, torch, right, message):
    graph = fx.load(models.traced(lambda _, x: torch.neg(x)))
    Program(f'rule r: "torch.neg"(x) -> {right}.').rewrite(graph, {"attrs": {"a b": 1}})
    with pytest.raises(GraphError, match=message):
        graph.to_module()


def test_only_a_captured_program_loads(fx, torch):
    with pytest.raises(TypeError, match=r"not Linear; torch\.export\.export"):
        fx.load(torch.nn.Linear(1, 1))
    with pytest.raises(ArgumentError, match="has no module"):
        fx.to_module(Graph())
