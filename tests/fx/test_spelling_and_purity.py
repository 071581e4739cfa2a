"""Operands follow the signature, and only calls that are known to be pure are merged."""

import pytest

from loom import Program

pytestmark = pytest.mark.filterwarnings("ignore:rule .* names the type")
COMMON = 'use "loom/common.loom". use "loom/dead.loom".'


@pytest.fixture(params=["traced", "compiled"])
def capture(request, torch):
    """Gives the graph module of an expression in `x`, `y` and `z`, and its inputs."""
    if request.param == "traced":
        return lambda function, *inputs: (torch.fx.symbolic_trace(function), inputs)
    return lambda function, *inputs: compiled(torch, function, *inputs)


def compiled(torch, function, *inputs):
    found = []
    torch.compiler.reset()
    torch.compile(function, backend=lambda *own: found.append(own) or own[0], fullgraph=True)(
        *inputs
    )
    return found[0]


def function_of(torch, expressions):
    return eval(
        f"lambda x, y, z: ({', '.join(expressions)},)", {"torch": torch, "F": torch.nn.functional}
    )


@pytest.fixture
def xyz(torch):
    return torch.rand(3, 4, 4, generator=torch.Generator().manual_seed(0)).add(1).clone().unbind()


SPELLINGS = {
    "torch.sub(other=y, input=x)": "xy",
    "torch.sub(x2=y, x1=x)": "xy",
    "torch.div(rounding_mode='floor', other=x, input=z)": "zx",
    "torch.ops.aten.sub(other=y, self=x)": "xy",
    "torch.ops.aten.sub.Tensor(other=y, self=x)": "xy",
    "torch.addmm(mat2=z, beta=2, input=x, mat1=y)": "xyz",
    "x.addcmul(tensor2=z, tensor1=y)": "xyz",
    "x.clamp(max=z, min=y)": "xyz",
    "torch.lerp(weight=z, end=y, input=x)": "xyz",
    "F.linear(bias=z, weight=y, input=x)": "xyz",
    "F.mse_loss(target=y, input=x)": "xy",
    "F.layer_norm(bias=z, weight=y, normalized_shape=(4, 4), input=x)": "xyz",
    "torch.linalg.matmul(other=y, input=x)": "xy",
    "torch.cat(dim=1, tensors=[z, x])": "zx",
}


def test_operands_follow_the_signature(capture, fx, torch, assert_same, xyz):
    module, inputs = capture(function_of(torch, SPELLINGS), *xyz)
    graph = fx.load(module)
    found = []
    for vertex in graph.vertices[3:-1]:
        sources = sorted(graph.in_vx(vertex), key=lambda own: graph.pmap[own, vertex]["index"])
        found.append("".join(graph.pmap[own]["name"].strip("l_") for own in sources))
        assert "pinned" not in graph.pmap[vertex]
    assert found == list(SPELLINGS.values())
    assert_same(module, graph.to_module(), inputs)


def test_a_rule_sees_every_spelling_alike(capture, rewritten, torch, xyz):
    calls = ["torch.sub(other=y, input=x)", "torch.sub(x, other=y)", "torch.sub(x, y)"]
    module, inputs = capture(function_of(torch, calls), *xyz)
    rule = 'rule r: "torch.sub"(a, b) -> "torch.add"(a, "torch.neg"(b)).'
    assert rewritten(module, rule, *inputs)[1] == 3
    assert rewritten(module, COMMON, *inputs)[1] == 2


def test_a_submodule_s_operands_follow_its_forward(fx, models, assert_same, torch, xyz):
    both = torch.nn.Bilinear(4, 4, 4)
    module = models.traced(lambda self, x: self.both(input2=x.sin(), input1=x.cos()), both=both)
    graph = fx.load(module)
    assert [graph.pmap[own, 3]["index"] for own in (1, 2)] == [1, 0]
    assert_same(module, graph.to_module(), xyz[:1])


def test_calls_that_only_look_alike_stay_apart(capture, rewritten, torch, xyz):
    pool = "F.fractional_max_pool2d(z[None], 2, output_size=2)"
    calls = ["x[0, 1]", "x[[0, 1]]", "x[[0, 1], [1, 0]]", "x[[[0, 1], [1, 0]], :]", pool, pool]
    calls += ["x * 1j", "x * 2j", "x * 0.0", "x * -0.0", "y.sin()", "y.sin()"]
    module, inputs = capture(function_of(torch, calls), *xyz)
    new, _ = rewritten(module, COMMON, *inputs)
    counts = [new.code.count(text) for text in ("max_pool2d(", "j", ".sin()")]
    assert counts == [2, 2, 1]


@pytest.mark.parametrize(
    "mode",
    [
        "torch.inference_mode()",
        "torch.no_grad()",
        "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)",
    ],
)
def test_a_call_inside_a_mode_is_not_one_outside(fx, torch, xyz, mode):
    names = {"torch": torch}
    exec(f"def f(x):\n a = x.sin()\n with {mode}:\n  b = x.sin()\n return a, b, x.sin()", names)
    module, _ = compiled(torch, names["f"], xyz[0].clone().requires_grad_())
    Program(COMMON).rewrite(graph := fx.load(module))
    assert graph.to_module().code.count(".sin()") == 3


def test_what_is_not_known_to_be_pure_is_pinned(fx, torch):
    with torch.library._scoped_library("loom_test", "DEF") as library:
        library.define("noise(Tensor x) -> Tensor")
        code = torch.fx.Graph()
        x = code.placeholder("x")
        code.call_function(torch.ops.loom_test.noise.default, (x,))
        code.call_function(torch.empty_like, (x,))
        code.call_method("register_hook", (code.call_method("sin", (x,)), None))
        code.output(code.call_method("cos", (x,)))
        graph = fx.load(torch.fx.GraphModule(torch.nn.Module(), code))
    assert ["pinned" in graph.pmap[vertex] for vertex in (1, 2, 4, 5)] == [True, True, True, False]
