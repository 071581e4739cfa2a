"""The two ways in which `loom rewrite` changes a graph. Each is checked before a graph is read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from loom.cli._output import print_table, printable
from loom.cli._rule_files import read_program

if TYPE_CHECKING:
    from loom import Graph

Step: TypeAlias = "Callable[[Graph], None]"
"""Changes the graph, and prints what it did."""

_SKIPS_SHOWN = 20


def rule_file(
    path: Path,
    params: Mapping[str, Any],
    facts: Path | None,
    max_iterations: int | None,
    snapshots: Path | None,
) -> Step:
    from loom.cli._fact_files import FactFiles
    from loom.engine import Runner

    program = read_program(path)
    tables = FactFiles(program, facts)

    def apply(graph: Graph) -> None:
        runner, before = Runner(snapshot=snapshots is not None), graph.num_vx
        result = program._rewrite(runner, graph, params, max_iterations, tables)
        rows = [(name, f"{record.matches:,}") for name, record in result.rules.items()]
        print_table(["rule", "rewrites"], rows, sys.stdout)
        print(f"\nVertices: {before:,} before, {graph.num_vx:,} after.")
        if snapshots:
            runner.snapshot_view(snapshots)

    return apply


def one_rule(select: str, rewrite: str, snapshots: Path | None, **options: Any) -> Step:
    """The options are those of `Processor.run`."""
    from loom.engine import Processor, RewriteRule
    from loom.errors import LoomError

    try:
        RewriteRule("", select, rewrite, **options)
    except LoomError as error:
        error.__notes__ = []  # which name the rule, and this one has no name
        raise

    def apply(graph: Graph) -> None:
        names = {vertex: graph.pmap[vertex].get("name") for vertex in graph.vertices}
        processor = Processor(snapshot=snapshots is not None)
        result = processor.run(graph, select, rewrite=rewrite, overlap="skip", **options)
        print(f"{len(result['matches']):,} applied, {len(result.skipped):,} skipped")
        for skip in result.skipped[:_SKIPS_SHOWN]:
            print(printable(f"  {_label(skip.match, names)}: {skip.reason}"))
        if len(result.skipped) > _SKIPS_SHOWN:
            print(f"  ... and {len(result.skipped) - _SKIPS_SHOWN:,} more")
        if snapshots:
            processor.snapshot_view(snapshots)

    return apply


def _label(match: Mapping[str, Any], names: Mapping[int, object]) -> str:
    """A starred name has a list of vertices, and an absent operand has None."""
    return ", ".join(
        f"{node}={vertex}"
        + (f" ({names[vertex]})" if isinstance(vertex, int) and names.get(vertex) else "")
        for node, vertex in match.items()
    )
