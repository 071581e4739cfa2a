"""A module comes back as LLVM prints it, and a rewritten one computes what it did."""

import ctypes
import re
from pathlib import Path

import pytest
from llvmlite import binding

from loom import Database, Program, read_graph, write_graph
from loom.dialects import llvm
from loom.errors import GraphError
from tests.datalog.random_programs import rows_of

HERE = Path(__file__).parent
PEEPHOLES = Program.read(HERE.parent.parent / "examples" / "peepholes.loom")
ODD = r"""
%0 = type { i32, ptr }
@0 = private constant [3 x i8] c"@,\22"
@"a b" = global <{ ptr, [1 x %0] }>
    <{ ptr @0, [1 x %0] [%0 { i32 1, ptr getelementptr (i8, ptr @f, i64 1) }] }>
@1 = alias i8, getelementptr (i8, ptr @0, i64 1)
@nan = global double 0x7FF8000000000001

define fastcc i32 @f(ptr %0, i32 %"7", i32 %"\FF$") {
  %same = getelementptr i8, ptr %0, i64 0
  %2 = getelementptr inbounds %0, ptr %same, i32 1
  %zero = add nsw i32 %"7", 0
  %3 = tail call fastcc range(i32 0, 8) i32 @f(ptr align 8 %2, i32 %zero, i32 8)
  %wide = fadd fast double 0x7FF0000000000000, -0.0
  br label %loop
loop:
  %i = phi i32 [ %zero, %1 ], [ %j, %loop ], [ %j, %loop ]
  %j = add i32 %i, 0
  switch i32 %j, label %loop [ i32 -1, label %done
                               i32 8, label %loop ]
done:
  ret i32 %j
}
"""


def printed(path):
    return str(binding.parse_assembly(Path(path).read_text(), binding.create_context()))


@pytest.fixture
def compiled(tool, tmp_path):
    def compile(name, options):
        path = tmp_path / "code.ll"
        tool("clang", *options.split(), "-S", "-emit-llvm", HERE / name, "-o", path)
        return path

    return compile


@pytest.fixture
def saved(tmp_path):
    def text_of(graph):
        llvm.save(graph, tmp_path / "out.ll")
        return (tmp_path / "out.ll").read_text()

    return text_of


@pytest.mark.parametrize("options", ["-O0 -g", "-O2", "-O2 -g"])
@pytest.mark.parametrize("name", ["hooks.c", "throws.cpp"])
def test_an_unchanged_module_is_what_llvm_prints(compiled, saved, name, options):
    graph = llvm.load(path := compiled(name, options))
    assert saved(graph) == printed(path)
    assert PEEPHOLES.rewrite(graph)["modified"]
    assert saved(graph) != printed(path)


@pytest.mark.parametrize("options", ["-O0", "-O2 -g"])
def test_a_rewritten_module_computes_the_same(compiled, tmp_path, options):
    def results(path):
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(opt=0, reloc="pic")
        with binding.create_mcjit_compiler(
            binding.parse_bitcode(path.read_bytes()), machine
        ) as jit:
            jit.finalize_object()
            run = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(jit.get_function_address("run"))
            return [run(count) for count in (0, 5, 300)]

    graph = llvm.load(compiled("hooks.c", options))
    llvm.save(graph, tmp_path / "old.bc")
    PEEPHOLES.rewrite(graph)
    llvm.save(graph, tmp_path / "new.bc")
    assert results(tmp_path / "new.bc") == results(tmp_path / "old.bc")


def test_odd_spellings_survive_a_file_and_a_database(load, saved, tmp_path):
    graph = load(ODD)
    expected = printed(tmp_path / "module.ll")
    write_graph(graph, tmp_path / "graph.json")
    with Database() as db:
        db.add("odd", graph)
        assert saved(db["odd"]) == saved(read_graph(tmp_path / "graph.json")) == expected


def test_only_the_operands_of_an_instruction_change(load, saved):
    graph = load(ODD)
    Program("rule r: add | getelementptr(x, c) if c.value == 0 -> x.").rewrite(graph)
    text = saved(graph)
    assert "= getelementptr inbounds %0, ptr %0, i32 1\n" in text
    assert 'tail call fastcc range(i32 0, 8) i32 @f(ptr align 8 %2, i32 %"7", i32 8)\n' in text
    assert '%i = phi i32 [ %"7", %1 ], [ %i, %loop ], [ %i, %loop ]\n' in text


def test_initializers_and_cases_are_in_the_graph(load):
    graph = load(ODD)
    program = Program("""
        held(a, b) :- x {function | global} ={use}>+ g {global}, a = x.name, b = g.name.
        cases(c) :- s {switch}, c = s.cases.
    """)
    assert rows_of(program.query(graph, "held")) == [("0", "1"), ("0", "a b"), ("f", "a b")]
    assert rows_of(program.query(graph, "cases")) == [((-1, 8),)]


def test_new_instructions_get_the_place_of_their_root(compiled, saved):
    graph = llvm.load(compiled("hooks.c", "-O0 -g"))
    Program("""
        rule r: mul(x, c {constant, value: 8}) {line: 10} -> call(
            x, constant() {value: 0}, constant() {value: 3}, function() {name: "llvm.fshl.i64"}).
    """).rewrite(graph)
    found = Program("""
        use "loom/llvm.loom".
        new(file, line, caller) :- c {callee: "llvm.fshl.i64"}, file = c.file[-7:], line = c.line,
            target(c, g), calls(f, g), caller = f.name.
    """).query(graph, "new")
    assert rows_of(found) == [("hooks.c", 10, "twice")]
    assert ", i64 0, i64 3), !dbg !" in saved(graph)


def test_a_new_jump_changes_the_flow(load, saved):
    graph = load(
        "define void @f() {\nbr i1 true, label %a, label %b\na:\nret void\nb:\nret void\n}"
    )
    Program("rule r: br(c {constant, value: 1}, a, b) -> br(a).").rewrite(graph)
    assert "br label %a\n" in saved(graph)
    (block,) = Program('use "loom/llvm.loom".').query(graph, "unreachable")["b"].to_pylist()
    assert graph.pmap[block]["name"] == "b"


def test_dead_and_common_respect_memory_calls_and_dominance(load, saved):
    graph = load("""
        declare i32 @g()
        define i32 @f(ptr %p, i32 %x, i1 %c) {
          %first = load i32, ptr %p
          store i32 %x, ptr %p
          %second = load i32, ptr %p
          %dead = load i32, ptr %p
          %watched = load volatile i32, ptr %p
          %called = call i32 @g()
          %again = call i32 @g()
          %byte = getelementptr i8, ptr %p, i32 %x
          %word = getelementptr i32, ptr %p, i32 %x
          store ptr %byte, ptr %word
          %sum = add i32 %first, %second
          br i1 %c, label %left, label %right
        left:
          %twin = add i32 %first, %second
          %signed = add nsw i32 %first, %second
          %near = mul i32 %x, %x
          call i32 @g(i32 %twin, i32 %signed, i32 %near)
          br label %right
        right:
          %far = mul i32 %x, %x
          %result = sub i32 %far, %sum
          ret i32 %result
        }
    """)
    before = set(saved(graph).split())
    Program('use "loom/dead.loom". use "loom/common.loom".').rewrite(graph)
    assert before - set(saved(graph).split()) == {"%dead", "%twin", "%twin,"}


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("fadd(x, c)", r"vertex \d+ \(fadd in f\): LLVM refuses .*invalid operand type"),
        (
            'add(x, constant() {value: 1, type: "i8"})',
            r"\(add in f\): it needs two operands of one",
        ),
        ("shuffle(x)", r"\(shuffle in f\): a rule cannot make a shuffle"),
        ("select(unreachable(), x, x)", r"vertex \d+ .*LLVM refuses"),
    ],
)
def test_invalid_ir_is_not_written(load, tmp_path, right, message):
    graph = load("define i32 @f(i32 %x) {\n%y = mul i32 %x, 3\nret i32 %y\n}")
    Program(f"rule r: mul(x, c) -> {right}.").rewrite(graph)
    with pytest.raises(GraphError, match=f"(?s){message}"):
        llvm.save(graph, tmp_path / "out.ll")
    assert not (tmp_path / "out.ll").exists()


@pytest.mark.parametrize("options", ["-O0 -g", "-O1 -g -fno-inline"])
def test_calls_through_tables_are_resolved(compiled, options):
    graph = llvm.load(compiled("hooks.c", options))
    program = Program("""
        use "loom/llvm.loom".
        indirect(line, name) :- call(..., p) as c, not p {function}, target(c, f),
            line = c.line, name = f.name.
    """)
    rows = set(rows_of(program.query(graph, "indirect")))
    assert len({name for line, name in rows if line == 31}) == 2 and (31, "twice") in rows
    assert "rank" not in {name for _, name in rows}
    if "O0" in options:
        assert {(30, "malloc"), (37, "free"), (36, "less")} <= rows


def test_constants_are_propagated_round_loops(load):
    graph = load("""
        define i8 @f(i1 %go) {
          br label %loop
        loop:
          %same = phi i8 [ 100, %0 ], [ %kept, %loop ]
          %count = phi i8 [ 0, %0 ], [ %next, %loop ]
          %kept = or i8 %same, 4
          %wrapped = add i8 %kept, %same
          %next = add i8 %count, 1
          br i1 %go, label %loop, label %done
        done:
          ret i8 %next
        }
    """)
    program = Program(
        'use "loom/llvm.loom". p(a, n) :- known(v, n), v {function: "f"}, a = v.name.'
    )
    assert dict(rows_of(program.query(graph, "p"))) == {
        "same": 100,
        "kept": 100,
        "wrapped": -56,
        "count": None,
        "next": None,
    }


def loaded(tmp_path, text):
    (tmp_path / "in.ll").write_text(text)
    return llvm.load(tmp_path / "in.ll")


def test_a_select_takes_no_type_from_its_condition(tmp_path, saved):
    code = "define i8 @f(i1 %c, i8 %x) { %z = zext i1 %c to i8  %m = mul i8 %z, %x  ret i8 %m }"
    rule = "rule r: mul(zext(c), x) -> freeze(select(c, x, constant() {value: 0}))."
    Program(rule).rewrite(graph := loaded(tmp_path, code))
    assert "select i1 %c, i8 %x, i8 0" in saved(graph)


def test_what_computes_with_a_new_comparison_has_its_type(tmp_path, saved):
    code = "define i8 @f(i8 %x, i8 %y) { %d = sub i8 %x, %y  ret i8 %d }"
    Program("""
        rule r: sub(x, y) -> zext(freeze(xor(icmp(x, y) {predicate: eq}, constant() {value: 1}))).
    """).rewrite(graph := loaded(tmp_path, code))
    assert re.search(r"xor i1 \S+, true\n.* freeze i1 .*\n.* zext i1 \S+ to i8", saved(graph))


def test_a_rule_sets_the_alignment_and_element_type_of_an_old_instruction(tmp_path, saved):
    code = """define i32 @f(ptr %p) {
        %q = getelementptr inbounds { i8, i8 }, ptr %p, i64 4
        %v = load i32, ptr %q, align 4
        ret i32 %v }"""
    Program("""
        rule loosen: v {load} -> v {align: 1}.
        rule widen: v {getelementptr} -> v {element_type: "i16"}.
    """).rewrite(graph := loaded(tmp_path, code))
    assert "inbounds i16, ptr %p, i64 4\n  %v = load i32, ptr %q, align 1" in saved(graph)


def test_pointers_are_followed_through_bundles_masks_and_shifts(tmp_path):
    code = """
    @x = internal global i32 0
    declare <2 x ptr> @llvm.masked.load.v2p0.p0(ptr, i32, <2 x i1>, <2 x ptr>)
    define internal void @t(ptr %given) { ret void }
    define void @f(<2 x i1> %m) {
      %cell = alloca [2 x ptr]
      store ptr @t, ptr %cell
      %hook = load ptr, ptr %cell
      call void %hook(ptr @x) [ "kcfi"(i32 7) ]
      %both = call <2 x ptr> @llvm.masked.load.v2p0.p0(
          ptr %cell, i32 8, <2 x i1> %m, <2 x ptr> poison)
      %number = ptrtoint ptr @x to i64
      %down = lshr i64 %number, 2
      %up = shl i64 %down, 2
      %aligned = inttoptr i64 %up to ptr
      %indexed = getelementptr i8, ptr null, i64 %number
      ret void }"""
    program = Program("""
        use "loom/llvm.loom".
        to(a, b) :- points_to(v, o), a = v.name, b = o.name.
    """)
    found = set(rows_of(program.query(loaded(tmp_path, code), "to")))
    assert {("given", "x"), ("both", "t"), ("aligned", "x"), ("indexed", "x")} <= found
