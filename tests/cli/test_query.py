"""`loom query`, and `--facts`."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

RULES = """\
reach(a, b) :- a => b.
reach(a, c) :- reach(a, b), b => c.
input edge(a, b).
path(a, b) :- edge(a, b).
path(a, c) :- path(a, b), edge(b, c).
number(count(v)) :- v {}, v._type == $type.
input idle(type).
rule skip: _(x) as v if idle(v._type) -> x.
"""
PATHS = [{"a": 1, "b": 2}, {"a": 1, "b": 3}, {"a": 2, "b": 3}]
ON_FACTS = ("query", "r.loom", "--facts", "facts", "--show")


@pytest.fixture(autouse=True)
def files(loom):
    Path("r.loom").write_text(RULES)
    Path("facts").mkdir()


def test_a_model_a_database_and_one_of_its_graphs(rows, db):
    options = "--show", "number", "--param", "type=Neg"
    assert rows("query", "r.loom", "two.onnx", *options) == [{"v": 2}]
    assert rows("query", "r.loom", db, "--graph", "one", *options) == [{"v": 1}]
    both = [{"_graph": "one", "v": 1}, {"_graph": "two", "v": 2}]
    assert rows("query", "r.loom", db, *options) == both


def test_constants_limit_and_why(loom, rows):
    Path("facts/edge.csv").write_text("a,b\n1,2\n2,3\n")
    assert rows(*ON_FACTS, "path(1, x)") == [{"x": 2}, {"x": 3}]
    assert rows(*ON_FACTS, "path(1, 3)") == [{"holds": True}]
    assert rows(*ON_FACTS, "path(3, 1)") == [{"holds": False}]
    assert loom(*ON_FACTS, "path", "--limit", 1)[1].endswith("1 of 3 rows: --limit 0 shows all.\n")
    status, out, _ = loom(*ON_FACTS, "path(1, 3)", "--why")
    assert (status, out.splitlines()[-1]) == (0, "  edge(2, 3)  (a fact)")
    assert "a row of constants" in loom(*ON_FACTS, "path(1, x)", "--why")[2]
    assert loom(*ON_FACTS, "path", "-o", "facts/edge.csv")[0] == 1
    assert Path("facts/edge.csv").read_text() == "a,b\n1,2\n2,3\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("edge.csv", b"src,dst\n1,2\n2,3"),
        ("edge.csv", b"\xef\xbb\xbfb,note,a\r\n2,x,1\r\n\r\n3,y,2\r\n"),
        ("edge.csv", b"\na, b\n1, 2\n2, 3\n"),
        ("edge.facts", b"1\t2\n2\t3\n"),
        ("edge.facts", b"\xef\xbb\xbf1\t2\r\n2\t3\r\n\r\n"),
    ],
)
def test_files_as_people_save_them(rows, name, data):
    Path("facts", name).write_bytes(data)
    assert rows(*ON_FACTS, "path") == PATHS


def test_parquet_and_an_empty_file(rows):
    Path("facts/idle.facts").touch()
    pq.write_table(pa.table({"a": [1, 2], "b": [2, 3]}), "facts/edge.parquet")
    assert (rows(*ON_FACTS, "path"), rows(*ON_FACTS, "idle")) == (PATHS, [])


def test_names_stay_text(rows):
    Path("facts/edge.facts").write_text('007\t2024-01-02\nNA\t"x\n')
    assert rows(*ON_FACTS, "edge") == [{"a": "007", "b": "2024-01-02"}, {"a": "NA", "b": '"x'}]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("other.csv", b"", "facts has no edge.csv, edge.parquet or edge.facts"),
        ("edge.csv", b"1,2\n2,3\n", "start the file with the line a,b"),
        ("edge.csv", b"a;b\n1;2\n", "separate them with commas"),
        ("edge.csv", b"a,b\n\xe9,2\n", "line 2: not UTF-8"),
        ("edge.facts", b"1\t2\n2 3\n", "row 2: it should have 2 cells, and has 1"),
        ("edge.csv", b'a,b\n1,"2\n2,3\n', "row 2: a quote is unclosed"),
        ("edge.parquet", b"a,b\n", "cannot read"),
    ],
)
def test_a_bad_file_is_named(loom, name, data, message):
    Path("facts", name).write_bytes(data)
    status, out, err = loom(*ON_FACTS, "path")
    assert (status, out) == (1, "")
    assert message in err


def test_rewrite_takes_facts(loom, chain):
    chain("in.onnx", "Neg", "Relu", "Abs")
    Path("facts/idle.csv").write_text("type\nRelu\n")
    arguments = "rewrite", "in.onnx", "--rules", "r.loom", "-o", "out.onnx"
    assert "give --facts a folder with idle.csv" in loom(*arguments)[2]
    assert "5 before, 4 after" in loom(*arguments, "--facts", "facts")[1]


def test_several_relations_are_printed_or_go_into_a_folder(loom):
    Path("facts/edge.csv").write_text("a,b\n1,2\n2,3\n")
    both = (*ON_FACTS, "path(1, x)", "--show", "edge")
    status, out, _ = loom(*both)
    assert status == 0
    assert out.startswith("path(1, x)\n")
    assert "\n\nedge\n" in out

    assert loom(*both, "-o", "new/out")[0] == 0
    assert Path("new/out/path.csv").read_text().replace('"', "").split() == ["x", "2", "3"]
    assert Path("new/out/edge.csv").read_text().split()[1:] == ["1,2", "2,3"]
    assert loom(*both, "-o", "new/out", "--format", "parquet")[0] == 0
    assert pq.read_table("new/out/path.parquet").to_pydict() == {"x": [2, 3]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["edge", "--format", "csv"], "need a folder"),
        (["edge", "-o", "r.loom"], "r.loom is a file"),
        (["edge", "-o", "facts"], "edge.csv"),
        (["edge", "--why"], "takes one --show"),
        (["path(1, x)", "-o", "out"], "those must differ"),
        (["egde", "-o", "out"], "egde"),
    ],
)
def test_nothing_is_written_if_several_relations_are_refused(loom, options, message):
    Path("facts/edge.csv").write_text("a,b\n1,2\n")
    status, out, err = loom(*ON_FACTS, "path", "--show", *options)
    assert status != 0
    assert out == ""
    assert message in err
    assert not Path("out").exists()
    assert [file.read_text() for file in Path("facts").iterdir()] == ["a,b\n1,2\n"]


def test_explain_has_a_row_for_each_clause_that_the_query_needs(rows):
    Path("facts/edge.csv").write_text("a,b\n1,2\n2,3\n")
    clauses = rows(*ON_FACTS, "path", "--explain")
    derived = {clause["place"]: clause["rows"] for clause in clauses}
    assert derived == {"r.loom, line 4": 2, "r.loom, line 5": 1}
    rounds = {clause["place"]: clause["rounds"] for clause in clauses}
    assert rounds["r.loom, line 5"] > rounds["r.loom, line 4"] == 1
    assert all(clause["ms"] > 0 for clause in clauses)
