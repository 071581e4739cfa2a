"""Saturation on seeded random cases, beside egglog, brute force and a dynamic program."""

from functools import cache
from itertools import pairwise
from random import Random

import networkx as nx
import numpy as np
import pytest

from benchmarks.expression_dag import evaluate, random_dag
from benchmarks.peers.egglog_terms import ALGEBRA, COMMUTATIVE, Saturation
from benchmarks.small_egraphs import ARITIES, IDENTITIES, least_cost, rule_file, small_dag
from benchmarks.suites.algebra import RULES, nodes_of
from loom import Graph, Program
from tests.support.graphs import build, moved_to


def random_term(chance, depth, names):
    kind = chance.choice([*ARITIES])
    operands = [
        random_term(chance, depth - 1, names)
        if depth > 1 and chance.random() < 0.4
        else chance.choice(names)
        for _ in range(ARITIES[kind])
    ]
    return f"{kind}({', '.join(operands)})"


def random_rule(chance):
    """It need not be true."""
    left = random_term(chance, chance.choice([1, 2, 2, 3]), "xyz")
    names = [name for name in "xyz" if name in left]
    right = chance.choice(names) if chance.random() < 0.3 else random_term(chance, 2, names)
    return f"{left} -> {right}"


def checksum(dag, graph):
    outputs = np.flatnonzero(dag.kinds == "Output").tolist()
    return evaluate(outputs, nodes_of(graph).__getitem__)[0]


def has_cycle(graph):
    return not nx.is_directed_acyclic_graph(nx.DiGraph(list(graph.edges)))


def assert_same_egraph(result, peer):
    rows = peer.rows()
    assert result.stop == "saturated"
    assert (result.nodes, result.classes) == (len(rows), len({own for _, own, _ in rows}))


@pytest.mark.parametrize("seed", range(4))
def test_random_rules_give_the_classes_that_egglog_finds(seed):
    chance, compared = Random(seed), 0
    while compared < 10:
        dag = small_dag(chance, 14)
        rules = [random_rule(chance) for _ in range(4)] + chance.sample(IDENTITIES, 2)
        commutative = chance.choice([[], [], ["Add"], ["Add", "Mul"]])
        peer = Saturation(dag)
        if not peer.saturate(rules, 5, commutative):
            continue
        declarations = "".join(f"commutative {kind}.\n" for kind in commutative)
        graph = dag.to_graph()
        result = Program(declarations + rule_file(rules, {})).saturate(graph)
        assert_same_egraph(result, peer)
        assert result.cost[1] == graph.num_vx <= len(dag.kinds)
        assert not has_cycle(graph)
        compared += 1


def test_rules_with_constants_give_the_classes_that_egglog_finds(host):
    dag = random_dag(1500)
    lines = [line for line in RULES.read_text().splitlines() if not line.startswith("rule join-")]
    graph, peer = moved_to(host, dag.to_graph()), Saturation(dag)
    result = Program("\n".join(lines)).saturate(graph)
    assert peer.saturate(ALGEBRA, 50, COMMUTATIVE)
    assert_same_egraph(result, peer)
    assert result.cost[1] == graph.num_vx < 0.9 * len(dag.kinds)
    in_columns = graph if hasattr(graph, "to_arrow") else Graph.from_hgraph(graph)
    assert checksum(dag, in_columns) == checksum(dag, dag.to_graph())


@pytest.mark.parametrize("seed", range(4))
def test_the_result_is_no_dearer_and_computes_the_same(seed):
    chance, improved = Random(seed), 0
    for _ in range(10):
        dag, rules = small_dag(chance, chance.randint(5, 14)), chance.sample(IDENTITIES, 8)
        costs = {kind: chance.randint(0, 5) for kind in (*ARITIES, "Var", "Output")}
        graph = dag.to_graph()
        before = nodes_of(graph)
        limits = {"max_nodes": chance.choice([30, 300]), "max_iterations": chance.randint(1, 6)}
        result = Program(rule_file(rules, costs)).saturate(graph, **limits)
        after = nodes_of(graph)
        totals = [sum(costs[kind] for kind, _, _ in own.values()) for own in (before, after)]
        assert result.cost == tuple(totals)
        assert totals[1] < totals[0] if result.modified else after == before
        assert not has_cycle(graph)
        assert checksum(dag, graph) == checksum(dag, dag.to_graph())
        improved += result.modified
    assert improved


def test_extraction_is_near_the_optimum():
    chance, found, best = Random(1), [], []
    while len(found) < 25:
        dag, rules = small_dag(chance, 7), chance.sample(IDENTITIES, 7)
        costs = {kind: chance.randint(1, 9) for kind in ARITIES} | {"Var": 0, "Output": 0}
        peer = Saturation(dag)
        if peer.saturate(rules, 5) and peer.nodes() < 60:
            best.append(least_cost(peer.rows(), costs))
            found.append(Program(rule_file(rules, costs)).saturate(dag.to_graph()).cost[1])
    assert all(own >= least for own, least in zip(found, best, strict=True))
    assert sum(found) <= 1.02 * sum(best)


CHAINS = """
    inferred shape.
    rule left: MatMul(a, MatMul(b, c))
        -> MatMul(MatMul(a, b) {shape: [a.shape[0], b.shape[1]]}, c).
    rule right: MatMul(MatMul(a, b), c)
        -> MatMul(a, MatMul(b, c) {shape: [b.shape[0], c.shape[1]]}).
    cost MatMul(a, b): a.shape[0] * a.shape[1] * b.shape[1].
    cost Input | Output(...): 0.
"""


@pytest.mark.parametrize("count", [2, 3, 5, 8, 14])
def test_a_matrix_chain_reaches_the_optimum(count):
    sizes = Random(count).choices(range(1, 60), k=count + 1)

    @cache
    def least(first, last):
        splits = range(first + 1, last)
        works = (
            least(first, k) + least(k, last) + sizes[first] * sizes[k] * sizes[last] for k in splits
        )
        return min(works, default=0)

    vertices = [{"_type": "Input", "shape": list(shape)} for shape in pairwise(sizes)]
    edges, product = [], 0
    for factor in range(1, count):
        edges += [(product, len(vertices), {"index": 0}), (factor, len(vertices), {"index": 1})]
        product = len(vertices)
        vertices.append({"_type": "MatMul", "shape": [sizes[0], sizes[factor + 1]]})
    edges.append((product, product + 1, {"index": 0}))
    graph = build(Graph, [*vertices, {"_type": "Output"}], edges)
    result = Program(CHAINS).saturate(graph)

    nodes = nodes_of(graph)

    def factors_and_work(vertex):
        kind, _, operands = nodes[vertex]
        if kind == "Input":
            return [vertex], 0
        (left, left_work), (right, right_work) = map(factors_and_work, operands)
        rows, inner, columns = sizes[left[0]], sizes[right[0]], sizes[right[-1] + 1]
        assert graph.pmap[vertex]["shape"] == [rows, columns]
        return left + right, left_work + right_work + rows * inner * columns

    [root] = graph.in_vx(product + 1)
    assert factors_and_work(root) == (list(range(count)), least(0, count))
    assert result.cost[1] == least(0, count)


def test_constants_that_outgrow_expressions_are_skipped():
    square = "c {Const} -> Root(Const() {value: c.value * c.value})"
    graph = build(Graph, [{"_type": "Const", "value": 3}, "Output"], [(0, 1)])
    result = Program(f"rule square: {square}.").saturate(graph)
    assert (result.stop, result.modified) == ("saturated", False)
    assert result.rules["square"].matches == 6  # 3 ** 128 has over 128 bits
    assert "a limit of expressions" in result.rules["square"].reason


def test_what_a_function_raises_still_ends_the_run():
    graph = build(Graph, [{"_type": "Const", "value": 0}, "Output"], [(0, 1)])
    rule = "rule r: c {Const} -> Const() {value: 1 + inverse(c.value)}."
    with pytest.raises(ZeroDivisionError):
        Program(rule, {"inverse": lambda value: 1 / value}).saturate(graph)
