"""The files in loom/library: analyses against NetworkX, and rules on graphs and models."""

import random

import networkx as nx
import pytest

from loom import Database, Graph, Program
from tests.support.graphs import build

GRAPH = Program('use "loom/graph.loom".')
DEAD, COMMON = Program('use "loom/dead.loom".'), Program('use "loom/common.loom".')


def random_graph(seed):
    """With cycles and self-loops. Some have no Input, or no Output."""
    choose = random.Random(seed)
    size = choose.randint(1, 30)
    graph = nx.gnm_random_graph(size, int(size * choose.uniform(0.7, 2)), seed, directed=True)
    graph.add_edges_from((v, v) for v in range(size) if choose.random() < 0.1)
    for vertex in graph:
        graph.nodes[vertex]["_type"] = choose.choice(["Input", "Output"] + ["Op"] * 12)
    return graph


def to_loom(graph):
    types = [graph.nodes[vertex]["_type"] for vertex in graph]
    return build(lambda: Graph(loops=True), types, graph.edges)


def of_type(graph, name):
    return {vertex for vertex, own in graph.nodes(data="_type") if own == name}


def reach(graph):
    return set(nx.transitive_closure(graph, reflexive=False).edges)


def live(graph):
    roots = of_type(graph, "Output") or {v for v in graph if not graph.out_degree(v)}
    roots |= of_type(graph, "Input")
    return {(v,) for root in roots for v in {root} | nx.ancestors(graph, root)}


def component(graph):
    return {(v, min(own)) for own in nx.strongly_connected_components(graph) for v in own}


def cyclic(graph):
    return {(a,) for a, b in reach(graph) if a == b}


def depth(graph):
    parts = nx.condensation(graph)
    levels = enumerate(nx.topological_generations(parts))
    return {(v, d) for d, level in levels for part in level for v in parts.nodes[part]["members"]}


def dominator_tree(graph):
    entries = of_type(graph, "Input") or {v for v in graph if not graph.in_degree(v)}
    rooted = nx.DiGraph([*graph.edges, ("top", "top"), *(("top", v) for v in entries)])
    return {v: above for v, above in nx.immediate_dominators(rooted, "top").items() if v != "top"}


def reachable(graph):
    return {(v,) for v in dominator_tree(graph)}


def idom(graph):
    return {(above, v) for v, above in dominator_tree(graph).items() if above != "top"}


def dominates(graph):
    return reach(nx.DiGraph(list(idom(graph)))) | {(v, v) for v in dominator_tree(graph)}


def rows(table):
    return set(zip(*table.to_pydict().values(), strict=True))


@pytest.fixture(scope="module")
def corpus():
    graphs = {f"g{seed}": random_graph(seed) for seed in range(40)}
    with Database() as database:
        for name, graph in graphs.items():
            database.add(name, to_loom(graph))
        yield database, graphs


@pytest.mark.parametrize(
    "oracle", [reach, live, component, cyclic, depth, reachable, dominates, idom]
)
def test_each_relation_agrees_with_networkx(corpus, oracle):
    database, graphs = corpus
    expected = {(name, *row) for name, graph in graphs.items() for row in oracle(graph)}
    assert rows(GRAPH.query(database, oracle.__name__)) == expected
    assert rows(GRAPH.query(to_loom(graphs["g0"]), oracle.__name__)) == oracle(graphs["g0"])


def test_a_constant_selects_from_the_whole_answer():
    graph = random_graph(0)
    for oracle in (component, depth, dominates):
        vertex = max(oracle(graph))[0]
        expected = {row[1:] for row in oracle(graph) if row[0] == vertex}
        assert rows(GRAPH.query(to_loom(graph), f"{oracle.__name__}({vertex}, x)")) == expected


def test_components_are_right_after_a_hub_and_where_ranks_are_equal():
    far = 2147483647
    edges = [(v, 200) for v in range(150)] + [(200, 200 + far), (200 + far, 201), (201, 200 + far)]
    graph = nx.DiGraph(edges)
    sources, targets = map(list, zip(*edges, strict=True))
    own = Graph.from_arrow({"id": list(graph)}, {"src": sources, "dst": targets})
    assert rows(GRAPH.query(own, "component")) == component(graph)


def test_own_roots_and_entries_replace_the_fallbacks():
    program = Program('use "loom/graph.loom". root(v) :- v {Ret}. entry(v) :- v {Start}.')
    graph = build(Graph, ["Start", "Stray", "Ret", "Unused"], [(0, 2), (1, 2), (0, 3)])
    assert rows(program.query(graph, "live")) == {(0,), (1,), (2,)}
    assert rows(program.query(graph, "idom")) == {(0, 2), (0, 3)}


def test_dead_chains_and_cycles_go_in_one_pass(host):
    types = ["Input", "Output", "Input", "Neg", "Neg", "Neg", "Abs", "Print"]
    graph = build(host, types, [(0, 1), (0, 3), (3, 4), (4, 5), (5, 4), (0, 6), (6, 7)])
    program = Program('use "loom/dead.loom". effect(v) :- v {Print}.')
    assert program.rewrite(graph, max_iterations=2).rules["dead"].matches == 3
    assert list(graph.vertices) == [0, 1, 2, 6, 7]


def test_equal_chains_merge(host):
    types = ["Input", "Neg", "Abs", "Neg", "Abs", "Add", "Output"]
    graph = build(host, types, [(0, 1), (1, 2), (0, 3), (3, 4), (2, 5), (4, 5), (5, 6)])
    COMMON.rewrite(graph)
    assert list(graph.vertices) == [0, 1, 2, 5, 6]
    assert list(graph.in_vx(5)) == [2]


@pytest.mark.parametrize("key", ["attrs", "value", "dtype", "shape"])
def test_operators_with_other_settings_stay_apart(key):
    operators = [{"_type": "Op", key: 1}, {"_type": "Op", key: 2}, {"_type": "Op"}]
    edges = [edge for v in (1, 2, 3) for edge in ((0, v), (v, 4))]
    graph = build(Graph, ["Input", *operators, "Output"], edges)
    assert COMMON.rewrite(graph).rules["common"].matches == 0


def test_an_operator_that_waits_for_another_stays():
    uses = [(*edge, {"_type": "use"}) for edge in ((0, 1), (0, 2), (1, 3), (2, 3))]
    types = ["Input", "Neg", "Neg", "Output", "Store"]
    graph = build(Graph, types, [*uses, (4, 2, {"_type": "order"})], _operand_type="use")
    assert COMMON.rewrite(graph).rules["common"].matches == 0
    graph.rm_vx(4)
    assert COMMON.rewrite(graph).rules["common"].matches == 1


def operators_after(program, body, results="float[2] y"):
    onnx = pytest.importorskip("onnx")
    from loom.dialects.onnx import load, save

    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 18, "my": 1]>
        model (float[2] x, float k, bool c) => ({results}) {{ {body} }}
    """)
    program.rewrite(graph := load(model))
    saved = save(graph, check=True).graph
    assert (saved.input, saved.output) == (model.graph.input, model.graph.output)
    return sorted(node.op_type for node in saved.node)


def branches(operator, value="x"):
    body = f"() => (float[2] r) {{ r = {operator}({value}) }}"
    return f"If <then_branch = one {body}, else_branch = two {body}> (c)"


def test_a_model_keeps_its_effects_and_what_bodies_capture():
    body = f"""a = Neg(x) b = Abs(a) d = Exp(x) y = {branches("Relu", "d")}
        e = my.Log(x) f = RandomNormalLike(x)"""
    assert operators_after(DEAD, body) == ["Exp", "If", "Log", "RandomNormalLike"]


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        ("a = Neg(x)", "b = Neg(x)", 1),
        ("a = Elu(x)", "b = Elu <alpha = 1.0> (x)", 1),
        ("a = Elu(x)", "b = Elu <alpha = 2.0> (x)", 2),
        ("a = Clip(x, k)", "b = Clip(x, , k)", 2),
        ("a = Sub(x, k)", "b = Sub(k, x)", 2),
        ("p, q = Split <num_outputs = 2> (x) a = Add(x, p)", "b = Add(x, q)", 3),
        ("a = RandomNormalLike(x)", "b = RandomNormalLike(x)", 2),
        ("a = my.Next(x)", "b = my.Next(x)", 2),
        (f"a = {branches('Neg')}", f"b = {branches('Abs')}", 2),
    ],
)
def test_a_model_merges_only_what_is_equal(first, second, left):
    assert len(operators_after(COMMON, f"{first} {second} y = Mul(a, b)")) == left + 1


def test_merged_results_keep_their_names_and_captures_follow():
    body = f"y = Neg(x) z = Neg(x) n = Neg(x) w = {branches('Abs', 'n')}"
    assert operators_after(COMMON, body, "float[2] y, float[2] z, float[2] w").count("Neg") == 1
