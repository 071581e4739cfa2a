"""What a module's graph holds, and what a bad file gets."""

import math

import pytest
from llvmlite import binding

from loom import Program
from loom.dialects import llvm
from loom.engine import Processor
from loom.errors import FileError

COUNT = """
@total = internal global i32 0
declare void @report(i32)
define i32 @count(i32 %n) {
  br label %loop
loop:
  %i = phi i32 [0, %0], [%next, %loop]
  %next = add i32 %i, 1
  %1 = mul i32 %next, %next
  call void @report(i32 %1)
  %more = icmp slt i32 %1, %n
  br i1 %more, label %loop, label %done
done:
  %2 = call i32 @count(i32 %i)
  store i32 %2, ptr @total
  ret i32 %2
}
"""


def names(graph, select, **options):
    rows = Processor(snapshot=False).match(graph, select, **options).to_pylist()
    return [tuple(graph.pmap[vertex].get("name") for vertex in row.values()) for row in rows]


def by_name(graph):
    return {graph.pmap[vertex].get("name"): dict(graph.pmap[vertex]) for vertex in graph.vertices}


def test_vertices_keep_their_properties(load):
    found = by_name(load(COUNT))
    place = {"function": "count", "block": "loop"}
    shown = {key: value for key, value in found["more"].items() if key == "_type" or key[0] != "_"}
    assert (
        shown
        == {"_type": "icmp", "name": "more", "type": "i1", "predicate": "slt", "flags": []} | place
    )
    assert (found["2"]["callee"], found["2"]["block"]) == ("count", "done")
    assert found["n"] == {
        "_type": "argument",
        "name": "n",
        "type": "i32",
        "function": "count",
        "position": 0,
        "effect": True,
    }
    symbols = [found[name] for name in ("total", "report", "count")]
    assert [(own["_type"], own["linkage"], own["defined"]) for own in symbols] == [
        ("global", "internal", True),
        ("function", "external", False),
        ("function", "external", True),
    ]


def test_terms_follow_operands_in_written_order(load):
    graph = load(COUNT)
    assert names(graph, "mul(x, x)") == [("next",)]
    assert names(graph, "br(test, yes, no)") == [("more", "loop", "done")]
    assert names(graph, "call(x, f)") == [("1", "report"), ("i", "count")]
    assert names(graph, "phi(start, add(i, step)) as i") == [("0", "i", "1")]


def test_self_loops_and_several_edges_of_one_pair_are_kept(load):
    graph = load(COUNT)
    assert names(graph, "b ={flow}> b") == [("loop",)]
    assert names(graph, "f ={call}> f") == [("count",)]
    both = Program("both(name) :- b ={holds}> i, b ={use}> i, name = b.name.")
    assert both.query(graph, "both").to_pydict() == {"name": ["loop"]}


def test_a_phis_uses_name_their_blocks(load):
    graph = load(COUNT)
    edges = graph.to_arrow()[1].to_pylist()
    found = [(e["src"], e["incoming"]) for e in edges if e.get("incoming") is not None]
    assert sorted([graph.pmap[v]["name"] for v in pair] for pair in found) == [
        ["0", "0"],
        ["next", "loop"],
    ]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("i8", "-1", -1),
        ("i1", "true", 1),
        ("i64", str(-(2**63)), -(2**63)),
        ("i128", str(-(2**100)), -(2**100)),
        ("float", "5.000000e-01", 0.5),
        ("double", "0x7FF0000000000000", math.inf),
        ("fp128", "0xL00000000000000013FFF000000000000", None),
        ("ptr", "null", None),
        ("%pair", "zeroinitializer", None),
        ("%pair", "{ i8 1, i8 2 }", None),
        ("<2 x i8>", "<i8 1, i8 2>", None),
    ],
)
def test_constants(load, kind, text, value):
    graph = load(f"%pair = type {{i8, i8}} define {kind} @f() {{ ret {kind} {text} }}")
    expected = {"_type": "constant", "name": text, "type": kind}
    assert by_name(graph)[text] == expected | ({} if value is None else {"value": value})


def test_predicates_survive_flags_and_odd_names(load):
    found = by_name(
        load(r"""
        @text = constant [19 x i8] c"\0A  %x = icmp ne i8 "
        define void @"\FF"(i8 %x, float %y) {
          %"a = icmp eq \0A\22" = icmp samesign ult i8 %x, 1
          %"é" = fcmp nnan ninf une float %y, %y
          %c = fcmp fast true float %y, %y
          ret void
        }""")
    )
    predicates = {name: own["predicate"] for name, own in found.items() if "predicate" in own}
    assert predicates == {'a = icmp eq \n"': "ult", "é": "une", "c": "true"}
    assert found["c"]["function"] == r"\xff"


def test_each_kind_of_callee(load):
    graph = load("""
        @other = alias void (), ptr @f
        declare i32 @personality(...)
        declare void @llvm.experimental.noalias.scope.decl(metadata)
        define void @f() { ret void }
        define void @g(ptr %p) personality ptr @personality {
          call void %p()
          call void @other()
          call void asm "nop", ""()
          call void @llvm.experimental.noalias.scope.decl(metadata !{})
          invoke void @f() to label %done unwind label %failed
        done:
          ret void
        failed:
          %error = landingpad {ptr, i32} cleanup
          resume {ptr, i32} %error
        }""")
    assert names(graph, "call(f)") == [("p",), ("other",), ('asm "nop", ""',)]
    assert names(graph, "call(m {metadata}, _)") == [(None,)]
    assert names(graph, "a ={flow}> b") == [("0", "done"), ("0", "failed")]
    assert [name for _, name in names(graph, "a ={call}> b")] == [
        "llvm.experimental.noalias.scope.decl",
        "f",
    ]


@pytest.mark.parametrize(
    ("text", "sizes"), [("", (1, 0)), ("declare void @f()\0@g = global i8 0", (4, 1))]
)
def test_a_module_without_code(load, text, sizes):
    graph = load(text)
    assert (graph.num_vx, graph.num_edges) == sizes
    assert not Program('use "loom/llvm.loom".').query(graph, "loop")


def test_peepholes(load):
    graph = load("""
        define void @f(i32 %x, i1 %c, float %y) {
          %r1 = add i32 0, %x
          %r2 = lshr i32 %x, 0
          %r3 = and i32 %x, -1
          %r4 = select i1 %c, i32 %x, i32 %x
          %wide = zext i32 %x to i64
          %r5 = trunc i64 %wide to i32
          %r6 = mul i32 %x, 1
          %narrow = trunc i64 %wide to i16
          %negated = sub i32 0, %x
          %zero = xor i32 %x, %x
          %signed = fadd float %y, 0.0
          %shift = mul i32 %x, 8
          %mask = urem i64 %wide, 4611686018427387904
          %times = mul i32 %x, 6
          ret void
        }""")

    def found(relation):
        rows = Program('use "loom/llvm.loom".').query(graph, relation).to_pydict().values()
        return {graph.pmap[vertex]["name"]: other for vertex, other in zip(*rows, strict=True)}

    same = {name: graph.pmap[x]["name"] for name, x in found("redundant").items()}
    assert same == {f"r{number}": "x" for number in range(1, 7)}
    assert found("reducible") == {"shift": "shl", "mask": "and"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ll", b"define void @f() {\n  jump\n}", ":2:3: error: expected instruction opcode"),
        ("a.ll", b"BC\xc0\xde", "can't decode"),
        ("a.bc", COUNT.encode(), "Invalid bitcode signature"),
        ("a.bc", b"", "too small"),
        ("a.bc", binding.parse_assembly(COUNT).as_bitcode()[:200], "bitcode parsing error"),
    ],
    ids=["syntax", "binary", "text", "empty", "cut"],
)
def test_a_bad_file_gets_llvms_message_and_version(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(FileError) as caught:
        llvm.load(path)
    for part in (str(path), cause, f"LLVM {binding.llvm_version_info[0]}."):
        assert part in str(caught.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(FileError, match=r"none\.ll: no such file"):
        llvm.load(tmp_path / "none.ll")
