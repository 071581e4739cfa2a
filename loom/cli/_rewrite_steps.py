"""The two ways in which `loom rewrite` changes a graph. Each is checked before a graph is read."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from loom.cli._output import print_table, printable
from loom.cli._rule_files import read_program

if TYPE_CHECKING:
    from loom import Graph
    from loom.engine.runner import RuleRecord

GraphEdit: TypeAlias = "Callable[[Graph], None]"
"""Changes the graph, and prints what it did."""

_SKIPS_SHOWN = 20


def rule_file(
    path: Path,
    params: Mapping[str, Any],
    facts: Path | None,
    max_iterations: int | None,
    snapshots: Path | None,
) -> GraphEdit:
    from loom.cli._fact_files import FactFiles
    from loom.engine.runner import RuleRecord, Runner

    program = read_program(path)
    tables = FactFiles(program, facts)

    def apply(graph: Graph) -> None:
        runner = Runner(snapshot=snapshots is not None)
        records = defaultdict[str, RuleRecord](RuleRecord)
        before = graph.num_vx

        def rewrite(body: str, own: Graph) -> None:
            used = Runner(snapshot=False) if body else runner
            given = program._facts_in_bodies(tables) if body else tables
            result = program._rewrite(used, own, params, max_iterations, given)
            for name, record in result.rules.items():
                records[name].add(record)

        with_bodies(graph, rewrite)
        rows = [(name, f"{record.matches:,}") for name, record in records.items()]
        print_table(["rule", "rewrites"], rows, sys.stdout)
        print_skips(records)
        print(f"\nVertices: {before:,} before, {graph.num_vx:,} after.")
        if snapshots:
            runner.snapshot_view(snapshots)

    return apply


def print_skips(records: Mapping[str, RuleRecord]) -> None:
    rows = [(name, f"{r.skipped:,}", str(r.reason)) for name, r in records.items() if r.skipped]
    if rows:
        print()
        print_table(["rule", "skipped", "commonest reason"], rows, sys.stdout)


def one_rule(select: str, rewrite: str, snapshots: Path | None, **options: Any) -> GraphEdit:
    """The options are those of `Processor.run`."""
    from loom.engine import Processor, RewriteRule
    from loom.errors import LoomError

    try:
        RewriteRule("", select, rewrite, **options)
    except LoomError as error:
        error.__notes__ = []  # the notes name the rule, but this rule has no name
        raise

    def apply(graph: Graph) -> None:
        processor, counts = Processor(snapshot=snapshots is not None), Counter[str]()
        skips: list[str] = []

        def run(body: str, own: Graph) -> None:
            names = {vertex: _name(own.pmap[vertex]) for vertex in own.vertices}
            used = Processor(snapshot=False) if body else processor
            result = used.run(own, select, rewrite=rewrite, overlap="skip", **options)
            counts.update(applied=len(result["matches"]), skipped=len(result.skipped))
            place = f"in {body}, " if body else ""
            for skip in result.skipped[: _SKIPS_SHOWN - len(skips)]:
                skips.append(f"  {place}{_label(skip.match, names)}: {skip.reason}")

        with_bodies(graph, run)
        print(f"{counts['applied']:,} applied, {counts['skipped']:,} skipped")
        for line in skips:
            print(printable(line))
        if counts["skipped"] > _SKIPS_SHOWN:
            print(f"  ... and {counts['skipped'] - _SKIPS_SHOWN:,} more")
        if snapshots:
            processor.snapshot_view(snapshots)

    return apply


def with_bodies(graph: Graph, change: Callable[[str, Graph], None]) -> None:
    """Bodies come first, so that none sees an outer constant that the rule has changed already.

    The graph itself has the path "".
    """
    if hasattr(graph.pmap.get("_source"), "model"):
        from loom.dialects.onnx import visit_bodies

        visit_bodies(graph, change)
    change("", graph)


def _name(props: Mapping[Any, Any]) -> object:
    return props.get("_id", props.get("name"))


def _label(match: Mapping[str, Any], names: Mapping[int, object]) -> str:
    """A starred name has a list of vertices, and an absent operand has None."""
    return ", ".join(
        f"{node}={vertex}"
        + (f" ({names[vertex]})" if isinstance(vertex, int) and names.get(vertex) else "")
        for node, vertex in match.items()
    )
