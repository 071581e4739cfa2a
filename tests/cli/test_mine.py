"""`loom mine` lists the commonest terms, and each has the matches that it says."""

from collections import defaultdict
from itertools import product
from pathlib import Path
from random import Random

import onnx
import pytest

from loom import Database, Graph, Program
from loom.engine.mining.frequent_patterns import frequent_patterns
from tests.support.graphs import build


def graph_of(operators):
    """Each is a type and its operands. An operand is a vertex and an output, or None for a gap."""
    uses = defaultdict(list)
    for vertex, (_, operands) in enumerate(operators):
        for slot, operand in enumerate(operands):
            if operand:
                uses[operand[0], vertex].append({"index": slot, "output": operand[1]})
    edges = [
        (*ends, first | ({"_also": rest} if rest else {})) for ends, (first, *rest) in uses.items()
    ]
    return build(Graph, [kind for kind, _ in operators], edges)


def random_operators(random, *, gaps, cycles=False):
    operators = [("In", []), ("In", [])]
    for vertex in range(2, size := random.randint(3, 25)):
        sources = [
            v for v in range(max(0, vertex - 4), min(size, vertex + 2 * cycles)) if v != vertex
        ]
        width = random.choice([1, 1, 2, 2, 3])
        operands = [(random.choice(sources), int(random.random() < 0.1)) for _ in range(width)]
        if gaps and width > 1 and random.random() < 0.3:
            operands[random.randrange(width - 1)] = None
        operators.append((random.choice(["A", "b.c"]), operands))
    return operators


def assert_counts_hold(db, found, graphs=None):
    assert found
    for own in found:
        names = db.match(own.pattern, graphs)["_graph"].to_pylist()
        assert (len(set(names)), len(names)) == (own.graphs, own.places), own.pattern
        Program(f"rule pasted: {own.pattern} -> Fused().")


@pytest.mark.parametrize("seed", range(1, 4))
def test_counts_are_those_of_match(seed, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr("loom.sql.stored.operand_batches.BATCH_EDGES", 60)
    with Database() as db:
        for name in "abcdef":
            db.add(name, graph_of(random_operators(random, gaps=True, cycles=seed % 2)))
        db.add("empty", Graph())
        chosen = None if seed < 3 else ["b", "e"]
        found = frequent_patterns(db, chosen, 4, 5, by_graphs=seed == 2)
        assert_counts_hold(db, found, chosen)


def trees_at(operators, vertex, size):
    """All trees of exactly this size, by brute force."""
    kind, operands = operators[vertex]
    for sizes in product(range(size), repeat=len(operands)):
        if operands and sum(sizes) == size - 1:
            choices = [
                [(tree, output) for tree in trees_at(operators, source, own)] if own else [None]
                for (source, output), own in zip(operands, sizes, strict=True)
            ]
            yield from ((kind, parts) for parts in product(*choices))


@pytest.mark.parametrize("by_graphs", [False, True])
def test_no_commoner_pattern_is_left_out(by_graphs):
    random = Random(7)
    graphs = [random_operators(random, gaps=False) for _ in range(40)]
    with Database() as db:
        for number, operators in enumerate(graphs):
            db.add(str(number), graph_of(operators))
        found = frequent_patterns(db, None, 3, 6, by_graphs=by_graphs)
    for size in (2, 3):
        places = defaultdict(list)
        for number, operators in enumerate(graphs):
            for vertex in range(len(operators)):
                for tree in trees_at(operators, vertex, size):
                    places[tree].append(number)
        counts = [(len(set(own)), len(own)) for own in places.values()]
        counts.sort(key=lambda own: own if by_graphs else own[::-1], reverse=True)
        assert [(own.graphs, own.places) for own in found if own.size == size] == counts[:6]


def mined(operators, size):
    with Database() as db:
        db.add("only", graph_of(operators))
        found = frequent_patterns(db, None, size, 10, by_graphs=False)
        assert_counts_hold(db, found)
    return [own.pattern for own in found]


def test_a_value_that_is_shared_in_every_place_has_one_name():
    gate = [("Relu", [(0, 0)]), ("Sigmoid", [(1, 0)]), ("Mul", [(1, 0), (2, 0)])]
    assert sorted(mined([("In", []), *gate, ("Output", [(3, 0)])], 4)) == [
        "Mul(Relu(a), b)",
        "Mul(Relu(b) as a, Sigmoid(a))",
        "Mul(a, Sigmoid(a))",
        "Sigmoid(Relu(a))",
    ]


def test_a_cycle_names_its_root():
    loop = [("In", []), ("phi", [(0, 0), (2, 0)]), ("add", [(1, 0), (0, 0)])]
    assert "phi(b, add(a, b)) as a" in mined(loop, 3)


@pytest.mark.parametrize("name", ["as", "if", "unless", "_", "_x", "a b", 'q"\\', "\n", "é", "1"])
def test_any_type_can_be_pasted(name):
    assert len(mined([("In", []), (name, [(0, 0)]), (name, [(1, 0)])], 2)) == 1


def test_a_wide_operator_does_not_list_every_choice_of_its_operands():
    def wide(width):
        return [
            ("In", []),
            *[("Neg", [(0, 0)])] * width,
            ("Sum", [(v + 1, 0) for v in range(width)]),
        ]

    with Database() as db:
        db.add("wide", graph_of(wide(200)))
        db.add("too wide for a term", graph_of(wide(300)))
        found = frequent_patterns(db, None, 6, 2, by_graphs=False)
    assert [(own.size, own.places) for own in found] == [(n // 2, 1) for n in range(4, 14)]


def test_the_command_on_a_real_model(loom, rows):
    model = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    first = rows("mine", model, "--size", 2)[0]
    assert first["pattern"] == "Conv(a, ConstantOfShape(b))"
    assert loom("match", model, first["pattern"], "--count") == (0, f"{first['places']}\n", "")


def test_the_table(loom, db, chain):
    lines = loom("mine", db, "--top", 1)[1].splitlines()
    assert lines[2].split() == ["2", "2", "3", "Relu(Neg(a))"]
    assert loom("mine", db, "--graph", "one", "--size", 9)[1].count("Neg(a)") == 2
    chain("lone.onnx", "Neg")
    assert loom("mine", "lone.onnx") == (0, "No operator reads another\n", "")
