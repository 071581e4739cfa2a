"""Counts, calls, dominators and loops are those that LLVM's `opt` prints."""

import random
import re
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest

from loom import Program
from loom.dialects import llvm

ANALYSES = Program('use "loom/llvm.loom".')


def random_flow(seed):
    """Functions whose blocks jump anywhere: with self-loops, tangles and unreachable parts."""
    choose, lines = random.Random(seed), []
    for function in range(60):
        size = choose.randint(2, 16)
        lines.append(f"define void @f{function}(i32 %x) {{")
        for block in range(size):
            first, *others = (choose.randrange(1, size) for _ in range(choose.randint(1, 3)))
            cases = " ".join(f"i32 {n}, label %b{other}" for n, other in enumerate(others))
            lines.append(f"b{block}:")
            lines += [f"call void @f{choose.randrange(60)}(i32 %x)"] * (choose.random() < 0.15)
            lines.append(f"switch i32 %x, label %b{first} [{cases}]")
        lines.append("}")
    return "\n".join(lines)


class Module:
    def __init__(self, path, tool):
        self.path, self._tool, self.graph = path, tool, llvm.load(path)
        self.vertices = self.graph.to_arrow()[0].to_pylist()

    def printed(self, passes, heading):
        """For each function, the text under its heading."""
        report = self._tool("opt", "-disable-output", f"-passes={passes}", self.path)
        _, *parts = re.split(heading, report)
        assert parts
        return zip(parts[::2], parts[1::2], strict=True)

    def rows(self, relation):
        """With the names of the vertices. Rows of blocks start with that of their function."""
        rows = zip(*ANALYSES.query(self.graph, relation).to_pydict().values(), strict=True)
        found = ([self.vertices[vertex] for vertex in row] for row in rows)
        return {(*filter(None, [row[0]["function"]]), *(v["name"] for v in row)) for row in found}


@pytest.fixture(scope="module", params=["O0.ll", "O2.bc", "random.ll"])
def module(request, tool, tmp_path_factory):
    path = tmp_path_factory.mktemp("llvm") / request.param
    if path.stem == "random":
        path.write_text(random_flow(0))
    else:
        options = f"-{path.stem}", "-g", "-Xclang", "-disable-O0-optnone", "-emit-llvm"
        form = "-S" if path.suffix == ".ll" else "-c"
        tool("clang", *options, form, Path(__file__).with_name("program.c"), "-o", path)
    return Module(path, tool)


def test_counts(module):
    found = Counter((vertex["function"], vertex["_type"]) for vertex in module.vertices)
    instructions = Counter(v["function"] for v in module.vertices if v["block"] is not None)
    unreachable = module.rows("unreachable")
    for name, text in module.printed("print<func-properties>", r"for function '(.*)':"):
        counts = {key: int(count) for key, count in re.findall(r"(\w+): (\d+)", text)}
        lost = {block for function, block in unreachable if function == name}
        own = [v for v in module.vertices if v["function"] == name and v["block"] in lost]
        left_out = Counter(vertex["_type"] for vertex in own)  # opt counts what is reachable
        assert found[name, "block"] - len(lost) == counts["BasicBlockCount"]
        assert found[name, "load"] - left_out["load"] == counts["LoadInstCount"]
        assert found[name, "store"] - left_out["store"] == counts["StoreInstCount"]
        assert instructions[name] - len(own) == counts["TotalInstructionCount"]


def test_calls_and_recursion(module):
    calls = nx.DiGraph(
        (name, callee)
        for name, text in module.printed("print-callgraph", r"node for function: '(.*)'")
        for callee in re.findall(r"calls function '(.*)'", text)
    )
    # opt leaves out some intrinsics, which call nothing.
    calls.remove_nodes_from([name for name in calls if name.startswith("llvm.")])
    reaches = nx.transitive_closure(calls)
    for relation, expected in (("calls", calls), ("reaches", reaches)):
        found = {row for row in module.rows(relation) if not row[1].startswith("llvm.")}
        assert found == set(expected.edges)
    assert (
        module.rows("recursive") == {(name,) for name in nx.nodes_with_selfloops(reaches)} != set()
    )


def test_dominators_and_unreachable_blocks(module):
    nearest, dominates = set(), set()
    for name, text in module.printed("print<domtree>", r"DominatorTree for function: (.*)"):
        above = []
        for level, block in re.findall(r"\[(\d+)\] %(\S+)", text):
            above[int(level) - 1 :] = [block]
            nearest.update((name, parent, block) for parent in above[-2:-1])
            dominates.update((name, other, block) for other in above)
    assert module.rows("idom") == nearest
    assert module.rows("dominates") == dominates
    blocks = {(v["function"], v["name"]) for v in module.vertices if v["_type"] == "block"}
    assert module.rows("unreachable") == blocks - {(name, block) for name, _, block in dominates}


def test_loops(module):
    loops = {
        (name, re.search(r"%([^,<]+)<header>", line)[1], block)
        for name, text in module.printed("print<loops>", r"Loop info for function '(.*)':")
        for line in re.findall(r"containing: (.*)", text)
        for block in re.findall(r"%([^,<]+)", line)
    }
    assert module.rows("loop") == loops != set()
    assert module.rows("back_edge") == {
        (name, a, b) for name, a, b in module.rows("flow") if (name, b, a) in loops
    }
    depths = ANALYSES.query(module.graph, "loop_depth").to_pydict().values()
    assert {
        (module.vertices[block]["function"], module.vertices[block]["name"]): depth
        for block, depth in zip(*depths, strict=True)
    } == Counter((name, block) for name, _, block in loops)
