"""`loom rewrite --rules`, `loom test`, and terms on the command line."""

from pathlib import Path

import onnx
import pytest

from loom import read_graph
from loom.language.statements import LIBRARY

TWICE = "rule twice: Neg(Neg(x)) -> x.\n"


@pytest.fixture(autouse=True)
def source(chain):
    chain("in.onnx", "Neg", "Neg", "Relu", "Neg", "Neg")


@pytest.fixture
def rewrite(loom):
    def run(text, *options, source="in.onnx", output="out.onnx"):
        Path("my.loom").write_text(text)
        return loom("rewrite", source, "--rules", "my.loom", "-o", output, *options)

    return run


@pytest.fixture
def examples(loom):
    def run(text):
        Path("my.loom").write_text(text)
        return loom("test", "my.loom")

    return run


def operators():
    return [node.op_type for node in onnx.load("out.onnx").graph.node]


def test_each_rules_count_is_printed_and_the_models_are_compared(rewrite):
    status, out, err = rewrite(TWICE + "rule idle: Abs(Abs(x) as a) -> a.", "--compare")
    assert (status, err, operators()) == (0, "", ["Relu"])
    assert [line.split() for line in out.splitlines()[2:4]] == [["twice", "2"], ["idle", "0"]]
    assert "Outputs agree" in out


def test_nothing_is_written_if_the_outputs_differ(rewrite):
    status, _, err = rewrite("rule wrong: Relu(x) -> Abs(x).", "--compare")
    assert (status, Path("out.onnx").exists()) == (1, False)
    assert "'v5' differs" in err


def test_a_graph_file_takes_rules_and_parameters(loom, rewrite):
    loom("export", "in.onnx", "-o", "in.json")
    rule = "rule r: _(_(x) as a) as b if a._type == $kind and b._type == $kind -> x."
    assert rewrite(rule, "--param", "kind=Neg", source="in.json", output="out.json")[0] == 0
    assert read_graph("out.json").num_vx == 3


def test_snapshots_are_written_as_a_page(rewrite):
    assert rewrite(TWICE, "--snapshots", "steps.html")[0] == 0
    assert "twice #" in Path("steps.html").read_text()


def test_bad_rule_text_is_shown_with_its_place(rewrite):
    assert rewrite(TWICE + "rule r: Relu(x) -> Abs(y).") == (
        1,
        "",
        "error: 'y' is not bound (my.loom, line 2, column 24)\n"
        "  rule r: Relu(x) -> Abs(y).\n"
        "                         ^\n",
    )


def test_a_warning_is_one_line_and_an_error_names_its_rule(rewrite):
    assert rewrite("rule r: Rellu(x) -> x.")[2].startswith("warning: rule 'r' (my.loom, line 1)")
    assert "in rule 'r'" in rewrite("rule r: Relu(x) if $k -> x.")[2]


def test_max_iterations_stops_rules_that_do_not_settle(rewrite):
    status, _, err = rewrite("rule r: Relu(x) -> Relu(Abs(x)).", "--max-iterations", "2")
    assert (status, operators().count("Abs")) == (0, 2)
    assert "still fire: r" in err


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--select", "Neg(x)"),
        ("--rules", "my.loom", "--where", "x"),
        ("--select", "Neg(x)", "--rewrite", "x", "--max-iterations", "2"),
    ],
)
def test_options_that_do_not_go_together_are_refused(loom, options):
    assert loom("rewrite", "in.onnx", "-o", "out.onnx", *options)[0] == 2


def test_one_term_rule_with_a_condition(loom):
    rule = ("--select", "Neg(Neg(x))", "--where", "x._type == 'Input'", "--rewrite", "x")
    assert loom("rewrite", "in.onnx", *rule, "-o", "out.onnx")[:2] == (0, "1 applied, 0 skipped\n")
    assert operators() == ["Relu", "Neg", "Neg"]


def test_a_term_is_matched_with_starred_and_absent_operands(loom, rows):
    (row,) = rows("match", "in.onnx", "Neg(Relu(*xs), b?)", "--where", "xs[0].shape == [2]")
    assert (row["xs.type"], row["xs.name"], row["b"], row["b.type"]) == (
        ["Neg"],
        ["v2"],
        None,
        None,
    )
    assert "Neg v2" in loom("match", "in.onnx", "Neg(Relu(*xs), b?)")[1]
    assert "column 1)" in loom("match", "in.onnx", "Neg(x)", "--where", "y > 1")[2]


def test_the_librarys_own_tests_pass(loom):
    files = {f"loom/{path.name}" for path in LIBRARY.glob("*.loom")}
    files -= {"loom/layout.loom", "loom/cost.loom"}  # they need --saturate, and `loom cost`
    assert loom("test", *sorted(files)) == (0, "3 passed\n", "")
    assert loom("test", "loom/layout.loom", "--saturate") == (0, "10 passed\n", "")


def test_examples_that_hold(examples):
    assert examples("""
        rule fold: Add(a {Const}, b {Const}) -> Const() {value: a.value + b.value}.
        rule same: Exp(x) as a, Exp(x) as b if a < b -> a, a.
        test folds: Neg(Add(a {Const, value: 1}, Const() {value: 2})) -> Neg(Const() {value: 3}).
        test shares: Sub(Exp(x), Exp(x)) -> Sub(Exp(x) as e, e).
        test outputs: Split(x)[1] as s, x -> s, x.
    """) == (0, "3 passed\n", "")


def test_an_example_may_name_a_dialect(examples):
    assert examples("""
        rule r: Mul(x, x) if len(x.shape) == 2 and $opset == 13 -> Pow(x, Constant() {value: 2}).
        test infers {onnx, opset: 13}: Mul(Neg(x {dtype: float32, shape: [2, 3]}) as n, n)
            -> Pow(n, Constant()) {shape: [2, 3]}.
    """) == (0, "1 passed\n", "")


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        ("Neg(Neg(x)) -> Abs(x)", "x stands in place of Abs"),
        ("Sub(x, y) -> Sub(y, x)", "x stands in place of y"),
        ("Sub(x, y) -> Sub(x)", "Sub has 2 operands, not 1"),
        ("Abs(x) {k: 1} -> Abs(x) {k: 2}", "k of Abs is 1, not 2"),
        ("Split(x)[1] -> Split(x)", "output 1 of Split stands in place of output 0"),
        ("Sub(Abs(x), Abs(x)) -> Sub(Abs(x) as a, a)", "Abs stands in place of the shared Abs"),
    ],
)
def test_an_example_that_fails_says_what_differs(examples, example, reason):
    status, out, _ = examples(f"{TWICE}test t: {example}.")
    assert status == 1
    assert out.startswith(f"FAILED t (my.loom, line 2)\n  {reason}\n  expected: ")
    assert out.endswith("0 passed, 1 failed\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWICE, "there are no tests"),
        ("test t: Neg(x) -> y.", "'y' is not bound (my.loom, line 1, column 19)"),
        ("test t: Neg(...) -> x.", "lists all of an operator's operands"),
        ("test t: Neg(x) -> x, x.", "the left side has 1 root, and this has 2"),
    ],
)
def test_a_bad_example_is_an_error(examples, text, message):
    status, _, err = examples(text)
    assert status == 1
    assert message in err


def test_a_term_gives_the_same_rows_in_a_database(loom, rows):
    loom("import", "in.onnx", "--db", "m.duckdb")
    query = ("Neg(Relu(*xs), b?)", "--where", "xs[0].shape == [2]")
    (row,) = rows("match", "in.onnx", *query)
    assert rows("match", "m.duckdb", *query) == [{"_graph": "in", **row}]
