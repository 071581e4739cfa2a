"""MLIR goes in whole and comes back rewritten, as judged by MLIR's own mlir-opt."""

import subprocess
import sys
from pathlib import Path

import pytest

from loom import Database, Program
from loom.dialects import mlir
from loom.errors import FileError, GraphError
from tests.support.llvm_tools import run_llvm_tool

SAMPLE = Path(__file__).with_name("sample.mlir")
RULES = """
rule zero: "arith.addi"(x, "arith.constant"() as c) if c.attrs.value == 0 -> x.
rule shift: "arith.muli"(x, "arith.constant"() as c) if c.attrs.value == 2
    -> "arith.shli"(x, "arith.constant"() {attrs.value: 1}).
"""


def mlir_opt(path, *options):
    return run_llvm_tool("mlir-opt", "--allow-unregistered-dialect", *options, path).stdout


@pytest.fixture
def load(tmp_path):
    def of_text(text):
        (path := tmp_path / "in.mlir").write_text(text)
        return mlir.load(path)

    return of_text


@pytest.fixture
def saved(tmp_path):
    def text_of(graph, *options):
        mlir.save(graph, tmp_path / "out.mlir")
        return mlir_opt(tmp_path / "out.mlir", *options)

    return text_of


def of_type(graph, kind):
    return [vertex for vertex in graph.vertices if graph.pmap[vertex]["_type"] == kind]


def test_an_unchanged_module_is_the_same_to_mlir(saved):
    assert saved(mlir.load(SAMPLE)) == mlir_opt(SAMPLE)


def test_locations_are_kept_as_mlir_prints_them(load, saved):
    options = ("--mlir-print-debuginfo", "--mlir-print-op-generic")
    text = mlir_opt(SAMPLE, *options)
    assert saved(load(text), *options) == text


def test_a_module_in_memory_comes_back_equal():
    module = mlir.save(mlir.load(SAMPLE))
    assert str(mlir.save(mlir.load(module))) == str(module)


def test_a_stored_graph_is_rewritten_and_saved(saved):
    graph = mlir.load(SAMPLE)
    with Database() as db:
        db.add("sample", graph)
        assert saved(db["sample"]) == mlir_opt(SAMPLE)
        Program(RULES).rewrite(db["sample"])
        Program(RULES).rewrite(graph)
        assert saved(db["sample"]) == saved(graph)


def test_rules_fire_in_nested_regions_and_on_later_results(saved):
    graph = mlir.load(SAMPLE)
    assert graph.pmap[of_type(graph, "scf.if")[0]]["line"] == 10
    Program(RULES).rewrite(graph)
    text = saved(graph, "--mlir-print-debuginfo", "--mlir-print-local-scope")
    assert text.count("arith.addi") == 1
    assert 'arith.shli %arg4, %c1_i32 : i32 loc("kernel.c":12:5)' in text
    assert "scf.yield %high" in text
    assert "return %0#0, %1#1" in text


def test_a_new_operation_may_have_several_results(load, saved):
    graph = load("""func.func @f(%x: i32) -> i32 {
        %0 = "acme.high"(%x) : (i32) -> i32
        return %0 : i32 }""")
    Program('rule high: "acme.high"(x) -> "arith.mului_extended"(x, x)[1].').rewrite(graph)
    assert "return %high" in saved(graph)


def test_a_result_of_an_operation_with_regions_may_be_used(load, saved):
    graph = load("""func.func @f() -> i32 {
        %0:2 = "acme.scope"() ({}) : () -> (i64, i32)
        %1 = "acme.twice"(%0#1) : (i32) -> i32
        return %1 : i32 }""")
    Program('rule r: "acme.twice"(x) -> "arith.xori"("arith.addi"(x, x), x).').rewrite(graph)
    assert "arith.addi %0#1, %0#1 : i32" in saved(graph)


def test_operations_with_regions_or_successors_are_not_replaced(saved):
    graph = mlir.load(SAMPLE)
    Program('rule a: "scf.if"(c) -> c. rule b: "cf.cond_br"(*xs) -> "func.return"().').rewrite(
        graph
    )
    assert saved(graph) == mlir_opt(SAMPLE)


def test_dead_code_goes_and_effects_stay(load, saved):
    graph = load("""func.func @f(%m: memref<i32>, %x: i32, %unused: i32) {
        %0 = memref.load %m[] : memref<i32>
        %1 = arith.addi %0, %x : i32
        %2 = arith.muli %x, %x : i32
        memref.store %2, %m[] : memref<i32>
        %3 = "acme.unknown"() : () -> i32
        func.call @f(%m, %x, %x) : (memref<i32>, i32, i32) -> ()
        return }""")
    Program('use "loom/dead.loom".').rewrite(graph)
    names = [line.split("= ")[-1].split()[0] for line in saved(graph).splitlines()[2:7]]
    assert names == ["arith.muli", "memref.store", '"acme.unknown"()', "call", "return"]


def test_common_respects_memory_dominance_attributes_and_results(load, saved):
    graph = load("""func.func @f(%m: memref<i32>, %x: i32, %c: i1) {
        %0 = memref.load %m[] : memref<i32>
        memref.store %x, %m[] : memref<i32>
        %1 = memref.load %m[] : memref<i32>
        %2 = arith.addi %x, %x : i32
        %3 = arith.addi %x, %x overflow<nsw> : i32
        %4:2 = arith.mului_extended %x, %x : i32
        %5:2 = arith.mului_extended %x, %x : i32
        scf.if %c {
            %a = arith.addi %x, %x : i32
            %b = arith.subi %x, %x : i32
            "acme.use"(%a, %b) : (i32, i32) -> ()
        } else {
            %b = arith.subi %x, %x : i32
            "acme.use"(%b) : (i32) -> ()
        }
        %6 = arith.subi %x, %x : i32
        "acme.use"(%0, %1, %2, %3, %4#0, %5#0, %5#1, %6)
            : (i32, i32, i32, i32, i32, i32, i32, i32) -> ()
        "acme.perhaps_isolated"() ({
            %a = arith.addi %x, %x : i32
            "acme.use"(%a) : (i32) -> ()
        }) : () -> ()
        return }""")
    Program('use "loom/common.loom".').rewrite(graph)
    text = saved(graph)
    assert [text.count(name) for name in ("load", "addi", "subi")] == [2, 3, 3]
    assert "%low, %low, %high" in text  # the second result is not taken for the first


@pytest.mark.parametrize(
    ("right", "reason"),
    [
        ('"arith.addf"(x, y)', "arith.addf in loops, kernel.c:12"),
        ('"arith.adi"(x, y)', "knows no operation"),
        ('"arith.addi"(x)', "arith.addi in loops"),
        ('"arith.addi"(x, y) {type: "i32 i32"}', "more than one type"),
        ('"arith.constant"() {attrs.value: [1]}', "attrs.value is"),
        ('"arith.addi"(x, y)[1]', "uses result 1"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*arith.adi")
def test_invalid_ir_is_not_written(tmp_path, right, reason):
    graph = mlir.load(SAMPLE)
    Program(f'rule bad: "arith.muli"(x, y) -> {right}.').rewrite(graph)
    with pytest.raises(GraphError, match=rf"vertex \d+ .*{reason}"):
        mlir.save(graph, tmp_path / "out.mlir")
    assert not list(tmp_path.iterdir())


def test_a_use_before_its_definition_is_not_written(load):
    graph = load("""func.func @f(%x: i32) -> i32 {
        %0 = arith.addi %1, %x : i32
        %1 = arith.muli %x, %x : i32
        return %0 : i32 }""")
    with pytest.raises(GraphError, match=r"in.mlir:2.*operand 0 does not dominate"):
        mlir.save(graph)


def test_bad_input_gets_the_parsers_message_and_place(load):
    with pytest.raises(FileError, match=r"(?s)in.mlir:2:\d+.*operand expected"):
        load("func.func @f() {\n  %0 = arith.addi : i32\n}")


def test_commands_take_mlir(tmp_path):
    def loom(*arguments):
        command = [sys.executable, "-m", "loom", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "rules.loom").write_text(RULES)
    loom("rewrite", SAMPLE, "--rules", tmp_path / "rules.loom", "-o", tmp_path / "out.mlir")
    assert "arith.shli" in mlir_opt(tmp_path / "out.mlir")
    assert "arith.shli" in loom("stats", tmp_path / "out.mlir")
    loom("import", tmp_path, "--db", tmp_path / "all.duckdb")
    with Database(tmp_path / "all.duckdb", read_only=True) as db:
        assert list(db.names) == ["out"]
