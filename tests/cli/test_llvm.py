"""Each command that takes a graph takes LLVM IR."""

import pytest
from llvmlite import binding

from loom import read_graph

TEXT = """
define i32 @f(i32 %x) {
  %same = add i32 %x, 0
  %half = sitofp i32 %same to float
  %sum = fadd float %half, 0.5
  %again = call i32 @f(i32 %same)
  ret i32 %again
}
"""


@pytest.fixture(params=["code.ll", "code.bc"])
def source(request, tmp_path):
    (tmp_path / "code.ll").write_text(TEXT)
    (tmp_path / "code.bc").write_bytes(binding.parse_assembly(TEXT).as_bitcode())
    return request.param


def test_commands_that_answer(loom, rows, source, tmp_path):
    (match,) = rows("match", source, "add(x, c)", "--where", "c.value == 0")
    assert match["x.name"] == "x"
    (tmp_path / "mine.loom").write_text('use "loom/llvm.loom". own(n) :- recursive(f), n = f.name.')
    assert rows("query", "mine.loom", source, "--show", "own") == [{"n": "f"}]
    assert rows("sql", source, "select graph from vertices where type = 'ret'") == [
        {"graph": "code"}
    ]
    assert "sitofp" in loom("stats", source)[1]
    assert loom("import", source, "--db", "code.duckdb") == (0, "1 added\n", "")
    assert rows("query", "mine.loom", "code.duckdb", "--show", "own")[0]["n"] == "f"
    assert len(rows("match", "code.duckdb", "fadd(x, c)", "--where", "c.value == 0.5")) == 1


def test_commands_that_write(loom, rows, source, tmp_path):
    assert loom("export", source, "-o", "code.json")[0] == 0
    assert rows("match", "code.json", "add(x, c)") == rows("match", source, "add(x, c)")
    assert loom("view", source, "-o", "code.html")[0] == 0
    assert "sitofp" in (tmp_path / "code.html").read_text()
    (tmp_path / "mine.loom").write_text("rule zero: add(x, c) if c.value == 0 -> x.")
    assert loom("rewrite", source, "--rules", "mine.loom", "-o", "new.json")[0] == 0
    assert read_graph("new.json").num_vx == read_graph("code.json").num_vx - 1
    assert loom("rewrite", source, "--rules", "mine.loom", "-o", "new.ll")[0] == 0
    assert "%again = call i32 @f(i32 %x)" in (tmp_path / "new.ll").read_text()
    assert loom("export", "new.json", "-o", "again.ll")[0] == 0
    assert (tmp_path / "again.ll").read_text() == (tmp_path / "new.ll").read_text()
    status, _, error = loom("rewrite", source, "--rules", "mine.loom", "-o", "new.txt")
    assert status == 2 and ".json" in error


def test_a_bad_file_is_named_with_its_line(loom, tmp_path):
    (tmp_path / "bad.ll").write_text("\nnonsense")
    status, _, error = loom("match", "bad.ll", "a")
    assert status == 1 and "bad.ll" in error and ":2:1" in error
