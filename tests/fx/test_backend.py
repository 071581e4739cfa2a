"""Rules under torch.compile."""

import pytest

from loom import Program

pytestmark = pytest.mark.filterwarnings("ignore:rule .* names the type")
RULE = """
    rule halve: "aten.mul.Tensor"("aten.tanh.default"(x)) {attrs.other: 0.5}
        -> "aten.div.Tensor"("aten.tanh.default"(x)) {attrs.other: $divisor}.
"""


@pytest.fixture
def layers(torch):
    class Layers(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.factor = torch.nn.Linear(3, 3), 0.5

        def forward(self, x):
            x = self.linear(x).tanh() * self.factor
            torch._dynamo.graph_break()
            return (x.reshape(x.shape[0] * 3).tanh() * 0.5).sum()

    torch.compiler.reset()
    return Layers()


@pytest.mark.parametrize("dynamic", [False, True])
def test_rules_fire_on_each_side_of_a_break_and_gradients_hold(torch, fx, layers, dynamic):
    divisions, counts = [], []

    def count(module, inputs):
        divisions.append(module.code.count("aten.div.Tensor"))
        return torch._dynamo.lookup_backend("aot_eager")(module, inputs)

    backend = fx.backend(Program(RULE), {"divisor": 2.0}, then=count)
    compiled = torch.compile(layers, backend=backend, dynamic=dynamic)
    for rows in (2, 5):
        x = torch.randn(rows, 3, requires_grad=True)
        results = [function(x) for function in (layers, compiled)]
        gradients = [torch.autograd.grad(y, [x, layers.linear.weight]) for y in results]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*gradients)
        counts.append(len(divisions))
    assert set(divisions) == {1}
    assert counts[0] >= 2
    assert (counts[1] == counts[0]) == dynamic


def test_a_number_that_a_rule_saw_is_guarded(torch, fx, layers):
    backend = fx.backend(Program(RULE), {"divisor": 2.0})
    compiled, x = torch.compile(layers, backend=backend, dynamic=True), torch.randn(2, 3)
    compiled(x)
    layers.factor = 0.25
    torch.testing.assert_close(compiled(x), layers(x))


@pytest.mark.parametrize("kind", ["function", "hook", "checkpoint"])
def test_a_backward_pass_of_the_users_own_is_kept(torch, fx, kind):
    class Rounded(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.round())
        backward = staticmethod(lambda context, gradient: gradient * 7)

    def code(x):
        y = x * 2
        if kind == "function":
            y = Rounded.apply(y)
        elif kind == "hook":
            y.register_hook(lambda gradient: gradient * 3)
        else:
            y = torch.utils.checkpoint.checkpoint(torch.sin, y, use_reentrant=False)
        return (y.tanh() * 0.5).sum()

    def gradient(function):
        x = torch.linspace(-1, 1, 5, requires_grad=True)
        function(x).backward()
        return x.grad

    def keep(module, inputs):
        seen.append(module.code)
        return module

    seen = []
    torch.compiler.reset()
    backend = fx.backend(Program(RULE), {"divisor": 2.0}, then=keep)
    torch.testing.assert_close(gradient(torch.compile(code, backend=backend)), gradient(code))
    assert any("aten.div.Tensor" in text for text in seen)
