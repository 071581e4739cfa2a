"""Real C programs as LLVM IR: loading, saving, matching, Datalog and rewriting."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.options import Options
from benchmarks.peers.backtracker import Backtracker
from benchmarks.real_code import PACKAGES, linked_module, package_module
from benchmarks.report import Ratio, Report, cell, milliseconds
from benchmarks.timing import timed
from benchmarks.workload import Arrays

if TYPE_CHECKING:
    from loom import Graph

PATTERNS = {
    "field-test": "p {getelementptr} => l {load} => c {icmp} => b {br}",
    "update": "p {getelementptr} => l {load} => a {add} => s {store}; p => s; c {constant} => a",
    "counter": "p {phi} => a {add} => p; c {constant} => a",
    "pack": "c {constant} => s {shl} => o {or}; z {zext} => s",
    "checked-call": "f {function} => c {call} => i {icmp} => b {br}; z {constant} => i",
    "clamp": "x => i {icmp} => s {select}; x => s",
    "same-mask": "c {constant} => a {and} => i {icmp}; c => i",
    "same-constant": "c {constant} => (s {store} | i {icmp}); b {block} => (s | i)",
    "triangle": "a {block} => b {block} => c {block}; a => c",
    "diamond": "a {block} => (b {block} | c {block}) => d {block}",
}
QUESTIONS = {
    "increments": ("add(x, c)", "c.value == 1"),
    "copies": ("store(load(p), q) as s", None),
    "flag_tests": ('icmp("and"(x, mask), zero)', "zero.value == 0"),
    "frees": ('c {call, callee: "free"}', None),
}
RELATIONS = ("recursive", "unreachable", "loop", "idom", "redundant", "reducible")
PEEPHOLES = Path(__file__).parents[2] / "examples" / "peepholes.loom"
PARTS = ("load", "patterns", "questions", "datalog", "sqlite")
CHOICES = (*PARTS, *PATTERNS, *QUESTIONS, *RELATIONS)
NOTE = (
    f"The programs are {', '.join(PACKAGES)}, compiled with clang -O2 and linked. Loom's load "
    "includes parsing, and the bare walk is timed with and without. Each load, and each loop over "
    "llvmlite's objects, runs once. Other times are medians after a first call, on a graph that "
    "does not change. A Datalog query keeps no relation from the one before."
)


def run(options: Options) -> Report:
    """Load the module once, and put every question to it."""
    from loom.dialects import llvm

    seconds, graph = _once(partial(llvm.load, path := linked_module()))
    title = f"Real code of {graph.num_vx:,} vertices and {graph.num_edges:,} edges"
    report, parts = Report(title, NOTE, graph.num_vx >= 1_000_000), options.choose(PARTS)
    if "load" in parts:
        _compare_load(report, path, seconds)
        with TemporaryDirectory() as folder:
            saving, _ = _once(partial(llvm.save, graph, Path(folder, "saved.bc")))
        report.add_row("Saving (ms)", {"loom": milliseconds(saving)})
        report.at_most("save / load", Ratio(saving / seconds), 2)
    if "patterns" in parts:
        _compare_patterns(report, graph, options.choose(PATTERNS))
    if "questions" in parts:
        _compare_questions(report, graph, path, options.choose(QUESTIONS))
    if "datalog" in parts:
        _time_relations(report, graph, options.choose(RELATIONS))
    if "sqlite" in parts:
        _work_on_sqlite(report)
    return report


def _work_on_sqlite(report: Report) -> None:
    from benchmarks.sqlite_check import answers
    from loom import Program
    from loom.dialects import llvm

    graph, analyses = llvm.load(package_module("sqlite")), Program('use "loom/llvm.loom".')
    for relation in ("target", "known"):
        seconds, rows = _once(partial(analyses.query, graph, relation))
        row = {"Work": relation, "Count": f"{len(rows):,}", "loom": milliseconds(seconds)}
        report.add_row("On SQLite alone (ms)", row)
    with TemporaryDirectory() as folder:
        llvm.save(graph, old := Path(folder, "old.ll"))
        seconds, result = _once(partial(Program.read(PEEPHOLES).rewrite, graph))
        llvm.save(graph, new := Path(folder, "new.ll"))
        if answers(new) != answers(old):
            raise RuntimeError("the rewritten SQLite gives other answers")
    count = sum(record.matches for record in result.rules.values())
    row = {"Work": "peepholes.loom", "Count": f"{count:,}", "loom": milliseconds(seconds)}
    report.add_row("On SQLite alone (ms)", row)


def _compare_load(report: Report, path: Path, loading: float) -> None:
    from llvmlite.binding import parse_bitcode

    from benchmarks.peers.llvmlite_loops import bare_walk

    parsing, module = _once(partial(parse_bitcode, path.read_bytes()))
    walking, _ = _once(partial(bare_walk, module))
    times = {"loom": loading, "parse and bare walk": parsing + walking, "bare walk": walking}
    report.add_row("Loading (ms)", {name: milliseconds(own) for name, own in times.items()})
    report.at_most("load / bare walk", Ratio(loading / walking), 1.5)


def _compare_patterns(report: Report, graph: Graph, names: list[str]) -> None:
    peer, gains = Backtracker(_arrays(graph)), []
    for name in names:
        theirs = timed(partial(peer.match, PATTERNS[name]))
        gains.append(_compare(report, graph, name, "backtracker", theirs, PATTERNS[name]))
    if len(gains) == len(PATTERNS):
        first, warm = zip(*gains, strict=True)
        report.at_least("First call, geometric mean", Ratio(geometric_mean(first)), 2)
        report.at_least("backtracker / loom, geometric mean", Ratio(geometric_mean(warm)), 10)
        report.at_least("backtracker / loom, least", Ratio(min(warm)), 1)


def _compare_questions(report: Report, graph: Graph, path: Path, names: list[str]) -> None:
    from llvmlite.binding import parse_bitcode

    from benchmarks.peers import llvmlite_loops

    module = parse_bitcode(path.read_bytes())
    for name in names:
        theirs = _once(partial(getattr(llvmlite_loops, name), module))
        _, gain = _compare(report, graph, name, "llvmlite", theirs, *QUESTIONS[name])
        report.at_least(f"{name}: llvmlite / loom", Ratio(gain), 50)


def _compare(
    report: Report,
    graph: Graph,
    name: str,
    peer: str,
    theirs: tuple[float, int],
    select: str,
    where: str | None = None,
) -> tuple[float, float]:
    """`theirs` is the peer's time and count. Gives Loom's gain, on a first and a warm call."""
    from loom.engine import Processor

    match = partial(Processor(snapshot=False).match, graph, select, where=where)
    first, (seconds, count) = _once(match)[0], timed(match)
    report.check_counts(name, {"loom": {"matches": count}, peer: {"matches": theirs[1]}})
    times = {"loom, first call": first, "loom": seconds, peer: theirs[0]}
    row = {"Pattern": name, "Matches": f"{count:,}"}
    row |= {engine: milliseconds(own) for engine, own in times.items()}
    gain = theirs[0] / seconds
    report.add_row(f"Loom and {peer} (ms)", row | {f"{peer} / loom": cell(Ratio(gain))})
    return theirs[0] / first, gain


def _time_relations(report: Report, graph: Graph, names: list[str]) -> None:
    from loom import Program

    program = Program('use "loom/llvm.loom".')
    for name in names:
        seconds, rows = timed(partial(program.query, graph, name))
        row = {"Relation": name, "Rows": f"{rows:,}", "loom": milliseconds(seconds)}
        report.add_row("The analyses of llvm.loom (ms)", row)


def _arrays(graph: Graph) -> Arrays:
    vertices, edges = graph.to_arrow()
    types = vertices["_type"].cast("string").combine_chunks().dictionary_encode()
    src, dst = (edges[end].to_numpy() for end in ("src", "dst"))
    pairs = np.sort(np.unique(src * len(vertices) + dst, return_index=True)[1])
    codes = types.indices.to_numpy().astype(np.int64)
    return Arrays(tuple(types.dictionary.to_pylist()), codes, src[pairs], dst[pairs])


def _once(call: Callable[[], Any]) -> tuple[float, Any]:
    start, result = perf_counter(), call()
    return perf_counter() - start, result
