"""Rules that are right for values must not change what a program with writes does."""

import operator
import random
from pathlib import Path

import pytest

import loom
from loom import Program
from loom.errors import GraphError

LIBRARY = Path(loom.__file__).parent / "library"
pytestmark = pytest.mark.filterwarnings("ignore:rule .* names the type")


@pytest.fixture(scope="module")
def rules():
    return Program(f"""
        pattern neg(x): "aten.neg.default" | "torch.neg" | "Tensor.neg"(x).
        rule twice: neg(neg(x)) -> x.
        rule copy: "aten.clone.default" | "Tensor.clone"(x) -> x.
        rule minus: "aten.add.Tensor"(a, neg(b)) -> "aten.sub.Tensor"(a, b).
        use "{LIBRARY}/common.loom".
        use "{LIBRARY}/dead.loom".
    """)


@pytest.fixture
def x(torch):
    return torch.linspace(-1, 2, 16).reshape(4, 4)


def across(write):
    """`neg(neg(t))` with a write to `t` in the middle, and once more where a rewrite is right."""

    def function(self, x):
        t = x.exp()
        a = t.neg()
        write(self, t)
        return a.neg(), t.sin().neg().neg()

    return function


def call(function, t, *others):
    """Symbolic tracing does not record Python's assignments by itself."""
    if hasattr(t, "tracer"):
        return t.tracer.create_proxy("call_function", function, (t, *others), {})
    return function(t, *others)


WRITES = [
    "t.add_(1)",
    "call(operator.setitem, t, 0, 5.0)",
    "call(operator.iadd, t, 1)",
    "t.view(-1)[2:].zero_()",
    "t.T.mul_(2)",
    "t.detach().contiguous().float().reshape(2, 8).relu_().sub_(1)",
    "t.chunk(2)[1].zero_()",
    "t.unsafe_split(2)[1].zero_()",
    "(t.chunk(2) + t.chunk(1))[1].zero_()",
    "torch.einsum('ij->ji', t).zero_()",
    "torch.broadcast_tensors(t, t)[0].zero_()",
    "F.dropout(t, training=False).zero_()",
    "F.hardtanh(t, inplace=True)",
    "torch.mul(t, 2, out=t)",
    "torch._foreach_add_([t], 1)",
    "self.same(t).zero_()",
    "self.clip(t)",
    "F.batch_norm(t.sin(), t[0], t[1], training=True)",
    "F.embedding(t.long() * 0, t, max_norm=0.1)",
]


@pytest.mark.parametrize("capture", ["traced", "exported"])
@pytest.mark.parametrize("write", WRITES)
def test_a_read_stays_before_a_write(write, capture, models, rewritten, rules, torch, x):
    names = {"torch": torch, "F": torch.nn.functional, "operator": operator, "call": call}
    function = across(eval(f"lambda self, t: {write}", names))
    parts = {"same": torch.nn.Identity(), "clip": torch.nn.Hardtanh(inplace=True)}
    module = getattr(models, capture)(function, *[x] * (capture == "exported"), **parts)
    new, _ = rewritten(module, rules, x)
    assert sum("neg" in str(node.target) for node in new.graph.nodes) == 2


def test_an_unknown_function_or_a_hook_may_write(models, rewritten, rules, torch, x):
    assert rewritten(models.traced(models.calling_overwrite), rules, x)[1] == 0
    module = models.traced(across(lambda self, t: self.act(t)), act=torch.nn.Tanh())
    module.act.register_forward_pre_hook(lambda _, inputs: inputs[0].zero_())
    assert rewritten(module, rules, x)[1] == 1


def test_a_copy_stays_if_either_side_is_written(models, rewritten, rules, x):
    def function(_, x):
        a, b, c = x.exp(), x.sin(), x.cos()
        copies = a.clone(), b.clone(), c.clone()
        a.zero_(), copies[1].zero_()
        return a, b, *copies

    assert rewritten(models.traced(function), rules, x)[1] == 1


def test_equal_calls_stay_apart_if_written_or_random(models, rewritten, rules, torch, x):
    def function(self, x):
        self.drop(x)
        a, b = x.exp(), x.exp()
        return a.add_(1), a.add_(1), b, torch.rand_like(x), torch.rand_like(x)

    assert rewritten(models.traced(function, drop=torch.nn.Dropout()), rules, x)[1] == 0


def test_state_is_written_again_by_the_next_call(models, rewritten, rules, torch, x):
    def function(self, x):
        self.count.add_(x.sum().neg().neg())
        return self.count.clone(), self.view.clone()

    count = torch.zeros(2)
    assert rewritten(models.traced(function, count=count, view=count[:1]), rules, x)[1] == 1


def test_a_submodule_reads_and_writes_its_own_state(models, rewritten, rules, torch, x):
    def function(self, x):
        a, mean = self.dense(x), self.norm.running_mean.neg()
        self.dense.weight.mul_(2), self.norm(x)
        return a, self.dense(x), mean.neg()

    parts = {"dense": torch.nn.Linear(4, 4), "norm": torch.nn.BatchNorm1d(4)}
    assert rewritten(models.traced(function, **parts), rules, x)[1] == 0


def test_two_inputs_may_be_one_tensor(rewritten, rules, torch, x):
    def function(x, y):
        a = y.neg()
        x.add_(1)
        return a.neg()

    assert rewritten(torch.fx.symbolic_trace(function), rules, x, x)[1] == 0


def test_nothing_moves_across_a_switch_of_autocast(rewritten, torch, x):
    code = torch.fx.Graph()
    first = code.placeholder("x")
    mode = code.call_function(torch.amp._enter_autocast, ("cpu",))
    product = code.call_function(torch.mm, (first, first))
    code.call_function(torch.amp._exit_autocast, (mode,))
    code.output(code.call_function(torch.neg, (product,)))
    module = torch.fx.GraphModule(torch.nn.Module(), code)
    assert rewritten(module, 'rule r: "torch.mm"(a, b) -> "torch.matmul"(a, b).', x)[1] == 0


def test_a_functional_program_is_rewritten_and_still_writes(fx, models, assert_same, torch, x):
    model = models.holding(across(lambda self, t: (t.add_(1), self.sum.add_(t))), sum=x.clone())
    graph = fx.load(torch.export.export(model, (x,)).run_decompositions({}))
    twice = Program('rule twice: "aten.neg.default"("aten.neg.default"(x)) -> x.')
    assert twice.rewrite(graph).rules["twice"].matches == 2
    assert_same(model, graph.to_module(), (x,))


@pytest.mark.parametrize(
    "rule",
    [
        '"Tensor.add_"(x) -> x',
        '"Tensor.neg"("Tensor.neg"(x)) -> x',
        'v {"Tensor.add_"} -> 0',
        'v {"Tensor.exp"} -> v {attrs.k: 1}',
        'v {"Tensor.exp"} => w {"Tensor.neg"} -> f {"Tensor.abs", rewire_in: v, rewire_out: w}',
    ],
)
def test_no_kind_of_rule_touches_a_pinned_vertex(rule, models, rewritten, x):
    module = models.traced(lambda _, x: (t := x.exp(), a := t.neg(), t.add_(1), a.neg()))
    assert rewritten(module, f"rule r: {rule}.", x)[1] == 0


def test_why_not_gives_the_reason(fx, models, rules):
    graph = fx.load(models.traced(across(lambda _, t: t.add_(1))))
    assert "pinned: it reads what may be written in place" in str(rules.why_not(graph, "twice"))


def test_a_new_vertex_waits_for_the_write_or_is_refused(fx, models, rewritten, x):
    def function(_, x):
        t, early = x.exp(), x.sin().tanh()
        t.add_(1)
        return early, t.cos()

    rule = """rule r: "Tensor.sin"(x), "Tensor.cos"(t) if x != t
        -> "operator.getitem"("torch.stack"("torch.sin"(x), "torch.cos"(t)) {attrs._0: both()} as s)
           {attrs._1: 0}, "operator.getitem"(s) {attrs._1: 1}."""
    functions = {"both": lambda: [{"operand": 0}, {"operand": 1}]}
    assert rewritten(models.traced(function), rule, x, functions=functions)[1] == 1

    graph = fx.load(models.traced(lambda _, x: (t := x.exp(), t.add_(x.sin()), t.cos())))
    Program(rule, functions).rewrite(graph)
    with pytest.raises(GraphError, match="pinned vertices in another order"):
        graph.to_module()


def test_other_edits_of_pinned_vertices_are_refused(fx, models):
    module = models.traced(lambda _, x: (t := x.exp(), t.add_(1), t)[2])
    removed, changed, rewired = graphs = [fx.load(module) for _ in range(3)]
    removed.rm_vx(2)
    changed.pmap[2]["attrs"]["_1"] = 1.0
    rewired.rm_edge((1, 2)), rewired.add_edge(0, 2)
    for graph, fault in zip(graphs, ["removed", "changed", "given another operand"], strict=True):
        with pytest.raises(GraphError, match=f"'add_' .* was {fault}"):
            graph.to_module()


def test_random_programs_with_views_and_writes_do_the_same(rewritten, rules, torch, x):
    aten, choice = torch.ops.aten, random.Random(0)
    unary = [aten.neg.default] * 5 + [aten.clone.default] * 2 + [aten.sin.default, aten.t.default]
    unary += [aten.alias.default, aten.contiguous.default, aten.atleast_2d.default]
    code = torch.fx.Graph()
    first, results = code.placeholder("x"), []
    for number in range(60):  # in one graph, as each rewrite has a fixed cost
        values = [code.call_function(aten.add.Tensor, (first, number))]
        for _ in range(14):
            a, b, dice = choice.choice(values[-3:]), choice.choice(values), choice.random()
            if dice < 0.15:
                total_of_a = code.call_function(aten.sum.default, (a,))
                values.append(code.call_function(aten.add_.Tensor, (b, total_of_a)))
            elif dice < 0.3:
                values.append(code.call_function(aten.add.Tensor, (b, a)))
            else:
                values.append(code.call_function(choice.choice(unary), (a,)))
        results += choice.sample(values, 4)
    code.output(results)
    module = torch.fx.GraphModule(torch.nn.Module(), code)
    new, total = rewritten(module, rules, x)
    writes = [
        [n.name for n in m.graph.nodes if n.target is aten.add_.Tensor] for m in (module, new)
    ]
    assert writes[0] == writes[1]
    assert total > 100
