"""`loom rewrite --saturate` and `loom test --saturate`."""

from pathlib import Path

import onnx
import pytest

from loom import Database, Graph, read_graph, write_graph
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_bodies import NESTED, TWICE, operators

# The first rule hides from a greedy rewriter what the second would have found.
HIDING = "rule hide: Neg(x) -> Minus(x). rule twice: Neg(Neg(x)) -> x.\n"
ENDLESS = "rule grow: Neg(x) -> Neg(Abs(x))."


@pytest.fixture
def saturate(loom):
    def run(source, text, *options):
        Path("my.loom").write_text(text)
        return loom("rewrite", source, "--rules", "my.loom", "--saturate", *options)

    return run


def chain_of(*types):
    ids = list(range(len(types) + 2))
    vertices = {"id": ids, "_type": ["Input", *types, "Output"]}
    return Graph.from_arrow(vertices, {"src": ids[:-1], "dst": ids[1:]})


def types_of(graph):
    return sorted(graph.pmap[vertex]["_type"] for vertex in graph.vertices)


def row_of(name, out):
    return next(line.split()[1:] for line in out.splitlines() if line.startswith(f"{name} "))


def test_a_graph_file(saturate, tmp_path):
    write_graph(chain_of("Neg", "Neg", "Relu"), "in.json")
    status, out, err = saturate("in.json", HIDING + "cost Input | Output(...): 0.", "-o", "o.json")
    assert (status, err) == (0, "")
    stop, _, _, classes, *cost = row_of("(main)", out)
    assert (stop, classes, cost) == ("saturated", "4", ["3", "1"])
    assert types_of(read_graph("o.json")) == ["Input", "Output", "Relu"]


@pytest.mark.parametrize("limit", ["--max-nodes", "--max-iterations"])
def test_a_limit_is_no_error(saturate, limit):
    write_graph(chain_of("Neg"), "in.json")
    status, out, _ = saturate("in.json", ENDLESS, limit, 6, "-o", "out.json")
    assert (status, row_of("(main)", out)[:2]) == (0, ["at", limit])
    assert types_of(read_graph("out.json")) == ["Input", "Neg", "Output"]


def test_a_model_and_its_bodies(saturate):
    onnx.save(model(NESTED), "in.onnx")
    status, out, err = saturate("in.onnx", TWICE, "-o", "out.onnx", "--compare")
    assert (status, err) == (0, "")
    assert row_of("y.body/next.then_branch", out)[0] == "saturated"
    assert "Outputs agree" in out
    assert "Neg" not in operators(onnx.load("out.onnx").graph)


def test_a_wrong_equality_fails_the_comparison(saturate, chain):
    chain("in.onnx", "Abs", "Neg", "Exp")
    status, _, err = saturate("in.onnx", "rule no: Neg(x) -> x.", "-o", "out.onnx", "--compare")
    assert (status, Path("out.onnx").exists()) == (1, False)
    assert "Nothing was written" in err


def test_a_database(saturate):
    def sizes():
        with Database("m.duckdb", read_only=True) as db:
            return [db[name].num_vx for name in db]

    with Database("m.duckdb") as db:
        db.add("a", chain_of("Neg", "Neg"))
        db.add("b", chain_of("Neg", "Neg", "Neg"))
        db.add("c", chain_of("Relu"))
    assert "2 of 3 graphs would change" in saturate("m.duckdb", HIDING, "--dry-run")[1]
    assert sizes() == [4, 5, 3]
    assert "1 of 1 graphs changed" in saturate("m.duckdb", HIDING, "--graph", "b")[1]
    assert sizes() == [4, 3, 3]
    assert "1 of 3 graphs changed" in saturate("m.duckdb", HIDING)[1]
    assert sizes() == [2, 3, 3]


def test_a_database_stays_whole_if_one_graph_fails(saturate):
    contradictory = chain_of("Neg", "Neg")
    contradictory.pmap[0]["size"], contradictory.pmap[2]["size"] = 1, 2
    with Database("m.duckdb") as db:
        db.add("good", chain_of("Neg", "Neg"))
        db.add("bad", contradictory)
    status, _, err = saturate("m.duckdb", "inferred size. " + HIDING)
    assert status == 1
    assert "in the graph 'bad'" in err
    with Database("m.duckdb", read_only=True) as db:
        assert db["good"].num_vx == 4


def test_an_imported_model_can_be_exported(saturate, loom, chain):
    chain("one.onnx", "Neg", "Neg", "Relu")
    loom("import", "one.onnx", "--db", "m.duckdb")
    assert saturate("m.duckdb", TWICE)[0] == 0
    assert loom("export", "m.duckdb", "--graph", "one", "-o", "out.onnx")[0] == 0
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Relu"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--saturate", "--select", "Neg(x)", "--rewrite", "x"], "--saturate goes with --rules"),
        (["--rules", "my.loom", "--max-nodes", "9"], "--max-nodes goes with --saturate"),
        (["--rules", "my.loom", "--saturate", "--snapshots", "s.html"], "does not go with"),
    ],
)
def test_options_that_do_not_fit(loom, chain, options, message):
    chain("in.onnx", "Neg")
    status, _, err = loom("rewrite", "in.onnx", "-o", "out.onnx", *options)
    assert status == 2
    assert message in err


def test_examples_run_either_way(loom):
    Path("my.loom").write_text(HIDING + "test cancels: Relu(Neg(Neg(x))) -> Relu(x).")
    assert loom("test", "my.loom")[0] == 1
    assert loom("test", "my.loom", "--saturate") == (0, "1 passed\n", "")
