"""`Program.saturate`: the best form in any order of the rules, and what must stay as it is."""

from random import Random

import pytest

from loom import Graph, Program
from loom.errors import AQLError, RewriteError
from tests.support.graphs import build

ALGEBRA = [
    "rule add-commutes: Add(x, y) -> Add(y, x).",
    "rule mul-commutes: Mul(x, y) -> Mul(y, x).",
    "rule regroup: Add(Add(x, y), z) <-> Add(x, Add(y, z)).",
    "rule shift: Mul(x, c) if c.value == 2 -> Shl(x, Const() {value: 1}).",
    "rule cancel: Div(Mul(x, y), y) -> x.",
    "rule factor: Add(Mul(x, a), Mul(x, b)) -> Mul(x, Add(a, b)).",
    "rule fold: Add(a, b) if a.value + b.value < 99 -> Const() {value: a.value + b.value}.",
    "rule zero: Add(x, c {Const, value: 0}) -> x.",
    "rule one: Mul(x, c) if c.value == 1 -> x.",
    "rule undo: Sub(Add(x, y), y) -> x.",
    "rule same: Sub(x, x) -> Const() {value: 0}.",
]
SUMS = "rule c: Add(x, y) -> Add(y, x). rule a: Add(Add(x, y), z) <-> Add(x, Add(y, z))."


def graph_of(host, *terms):
    """A string is an input, a number a constant, and a tuple an operator."""
    vertices, edges, known = [], [], {}

    def add(term):
        if term not in known:
            if isinstance(term, tuple):
                props, operands = {"_type": term[0]}, list(map(add, term[1:]))
            elif isinstance(term, str):
                props, operands = {"_type": "Input", "name": term}, []
            else:
                props, operands = {"_type": "Const", "value": term}, []
            known[term] = len(vertices)
            vertices.append(props)
            edges.extend((operand, known[term]) for operand in operands)
        return known[term]

    for term in terms:
        add(("Output", term))
    return build(host, vertices, edges)


def terms_of(graph):
    def term(vertex):
        props, uses = graph.pmap[vertex], []
        for place, source in enumerate(graph.in_vx(vertex)):
            edge = graph.pmap[source, vertex]
            uses += [(use.get("index", place), source) for use in (edge, *edge.get("_also", ()))]
        if not uses:
            return props.get("value", props.get("name", props["_type"]))
        return props["_type"], *(term(source) for _, source in sorted(uses))

    return [term(v)[1] for v in graph.vertices if graph.pmap[v]["_type"] == "Output"]


@pytest.mark.parametrize(
    ("term", "best"),
    [
        (("Div", ("Mul", "a", 2), 2), ["a"]),
        (("Add", ("Add", ("Add", "a", 1), "b"), -1), [("Add", "a", "b"), ("Add", "b", "a")]),
        (("Add", ("Mul", "a", 2), ("Mul", "a", -1)), ["a"]),
        (("Sub", ("Add", ("Add", "a", "b"), "c"), "c"), [("Add", "a", "b")]),
        (("Sub", ("Mul", "a", ("Add", 1, 2)), ("Mul", "a", 3)), [0]),
    ],
)
def test_the_best_form_is_reached_in_any_order(term, best):
    for rules in (ALGEBRA, ALGEBRA[::-1], Random(0).sample(ALGEBRA, len(ALGEBRA))):
        graph = graph_of(Graph, term)
        result = Program("\n".join(rules)).saturate(graph, max_iterations=6)
        assert terms_of(graph)[0] in best
        assert result.cost[1] == graph.num_vx < result.cost[0]


@pytest.mark.parametrize("count", [2, 5, 7])
def test_all_sums_are_found_and_none_is_cheaper(count):
    term = "x0"
    for number in range(1, count):
        term = ("Add", term, f"x{number}")
    graph = graph_of(Graph, term)
    before = list(graph.vertices), list(graph.edges)
    result = Program(SUMS).saturate(graph)
    additions = result.nodes - count - 1
    assert (result.stop, additions) == ("saturated", 3**count - 2 ** (count + 1) + 1)
    assert result.classes == 2**count
    assert (list(graph.vertices), list(graph.edges), result.modified) == (*before, False)


def test_only_what_gets_cheaper_changes(host):
    kept = ("Add", ("Add", "a", "b"), "c")
    graph = graph_of(host, kept, ("Neg", ("Neg", ("Abs", "a"))), ("Exp", ("Add", "b", "a")))
    result = Program(SUMS + " rule twice: Neg(Neg(x)) -> x.").saturate(graph)
    assert terms_of(graph) == [kept, ("Abs", "a"), ("Exp", ("Add", "a", "b"))]
    assert (result.cost, result.rules["twice"].matches) == ((13, 10), 1)
    assert max(graph.vertices) < 13


def test_a_shared_value_counts_once():
    shared = ("Exp", ("Exp", "a"))
    graph = graph_of(Graph, ("F", shared), ("G", shared))
    program = Program("rule fuse: F(Exp(Exp(x))) -> Fused(x). cost Fused(x): 2.")
    assert program.saturate(graph).cost == (7, 7)
    assert terms_of(graph) == [("F", shared), ("G", shared)]


def test_effects_and_nameless_leaves_stay(host):
    types = [
        "Param",
        "Param",
        "Sub",
        "Dropout",
        "Dropout",
        "Sub",
        "Const",
        "Mul",
        "Output",
        "Output",
    ]
    edges = [(0, 2), (1, 2), (2, 3), (2, 4), (3, 5), (4, 5), (5, 7), (6, 7), (7, 8), (2, 9)]
    graph = build(host, types, edges)
    graph.pmap[6]["value"] = 0
    Program("""
        rule same: Sub(x, x) -> Zero().
        rule drop: Dropout(x) -> x.
        rule nothing: Mul(x, c) if c.value == 0 -> c.
    """).saturate(graph)
    assert list(graph.vertices) == [0, 1, 2, 3, 4, 6, 8, 9]
    assert list(graph.in_vx(8)) == [6]


CHAIN = """
    inferred shape.
    rule left: MatMul(a, MatMul(b, c)) -> MatMul(MatMul(a, b) {shape: [a.shape[0], b.shape[1]]}, c).
    rule right: MatMul(MatMul(a, b), c)
        -> MatMul(a, MatMul(b, c) {shape: [b.shape[0], c.shape[1]]}).
    cost MatMul(a, b): a.shape[0] * a.shape[1] * b.shape[1].
    cost Input | Output(...): 0.
"""


def matrices(host):
    graph = graph_of(host, ("MatMul", ("MatMul", "a", "b"), "c"))
    for vertex, shape in enumerate([[50, 2], [2, 50], [50, 50], [50, 1], [50, 1]]):
        graph.pmap[vertex]["shape"] = shape
    return graph


def test_new_vertices_get_the_inferred_properties(host):
    graph = matrices(host)
    assert Program(CHAIN).saturate(graph).cost == (7500, 200)
    assert terms_of(graph) == [("MatMul", "a", ("MatMul", "b", "c"))]
    assert [graph.pmap[v]["shape"] for v in graph.vertices if v > 5] == [[2, 1], [50, 1]]


def test_a_contradiction_names_its_rule_and_changes_nothing():
    graph = matrices(Graph)
    with pytest.raises(RewriteError, match="the rule 'wrong' makes two values equal whose shape"):
        Program(CHAIN + "rule wrong: MatMul(a {Input}, b {Input}) -> a.").saturate(graph)
    assert graph.num_vx == 6


def test_several_roots_outputs_and_lists():
    graph = graph_of(
        Graph, ("Cat", ("MatMul", "x", "v"), ("MatMul", "x", "w")), ("Sum", ("Sum", "v", "w"), "x")
    )
    Program("""
        rule siblings: MatMul(x, v), MatMul(x, w) if v.name < w.name
            -> (Split(MatMul(x, Cat(v, w))) as s)[0], s[1].
        rule rejoin: Cat((Split(x) as s)[0], s[1]) -> x.
        rule flatten: Sum(Sum(*xs), *ys) -> Sum(*xs, *ys).
    """).saturate(graph)
    assert terms_of(graph) == [("MatMul", "x", ("Cat", "v", "w")), ("Sum", "v", "w", "x")]


def test_a_cycle_stays_and_none_is_added():
    types = ["Input", "Phi", "Neg", "Abs", "Abs", "Output"]
    graph = build(Graph, types, [(0, 1), (1, 2), (2, 1), (2, 3), (3, 4), (4, 5)])
    Program("rule a: Abs(Abs(x) as a) -> a. rule n: Neg(x) -> x.").saturate(graph)
    assert sorted(graph.edges) == [(0, 1), (1, 2), (2, 1), (2, 3), (3, 5)]


def test_a_flood_is_paused_so_that_other_rules_get_their_turn():
    term = "x0"
    for number in range(1, 30):
        term = ("Add", term, f"x{number}")
    graph = graph_of(Graph, term, ("S0", "x0"))
    steps = " ".join(f"rule s{n}: S{n}(x) -> S{n + 1}(x)." for n in range(9))
    result = Program(f"{SUMS} {steps} rule last: S9(x) -> x.").saturate(graph, max_nodes=20_000)
    assert (result.stop, terms_of(graph)[1]) == ("max_nodes", "x0")


def test_endless_rules_stop():
    program = Program("rule up: F(x) -> F(G(x)).")
    assert program.saturate(graph_of(Graph, ("F", "a")), max_iterations=5).stop == "max_iterations"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("rule r: a {Neg} => b -> b.", "this rule is AQL"),
        ("rule r: Neg(Neg(x) {@uses: 1}) -> x.", "@uses: 1` has no meaning"),
        ("rule r: Neg(x) unless Abs(x) -> x.", "`unless` has no meaning"),
        ("p(1). rule r: Neg(x) if p(x) -> x.", r"p\(x\)` has no meaning"),
    ],
)
def test_what_has_no_meaning_is_refused(rule, message):
    with pytest.raises(AQLError, match=message):
        Program(rule).saturate(Graph())


def test_rewrite_refuses_both_directions():
    with pytest.raises(AQLError, match="use saturate"):
        Program(SUMS).rewrite(Graph())


def test_an_empty_graph():
    assert Program(SUMS).saturate(Graph()).cost == (0, 0)
