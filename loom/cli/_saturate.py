"""`loom rewrite --saturate`: write the cheapest form that a rule file's equalities allow."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loom.cli._output import print_table
from loom.cli._rewrite_steps import with_bodies

if TYPE_CHECKING:
    from loom import Graph, Program
    from loom.engine import Saturation

_STOPS = {
    "saturated": "saturated",
    "max_nodes": "at --max-nodes",
    "max_iterations": "at --max-iterations",
}


@dataclass(frozen=True)
class SaturateStep:
    program: Program
    params: Mapping[str, Any]
    max_nodes: int | None
    max_iterations: int | None

    def change_graph(self, graph: Graph) -> None:
        """Each body of a model has an e-graph of its own."""
        results: dict[str, Saturation] = {}
        before = graph.num_vx

        def saturate(body: str, own: Graph) -> None:
            results[body or "(main)"] = self._saturate(own)

        with_bodies(graph, saturate)
        _print_results(results)
        print(f"\nVertices: {before:,} before, {graph.num_vx:,} after.")

    def change_database(self, path: Path, graphs: list[str] | None, dry_run: bool) -> None:
        from loom import Database
        from loom.engine.change_stored import change_stored

        results: dict[str, Saturation] = {}

        def saturate(name: str, graph: Graph) -> bool:
            results[name] = self._saturate(graph)
            return results[name].modified

        with Database(path, read_only=dry_run) as db:
            owners = {name: label.owner for name, label in db._directory.labels.items()}
            change_stored(db, graphs, saturate, dry_run=dry_run)
        _print_results(results)
        models = {owners[name] for name in results}
        changed = len({owners[name] for name, result in results.items() if result.modified})
        outcome = "would change; nothing was written" if dry_run else "changed"
        print(f"\n{changed:,} of {len(models):,} graphs {outcome}.")

    def _saturate(self, graph: Graph) -> Saturation:
        return self.program.saturate(graph, self.params, self.max_nodes, self.max_iterations)


def _print_results(results: Mapping[str, Saturation]) -> None:
    matches = Counter[str]()
    for result in results.values():
        matches.update({name: record.matches for name, record in result.rules.items()})
    print_table(["rule", "matches"], [(name, f"{n:,}") for name, n in matches.items()], sys.stdout)
    print()
    rows = []
    for name, result in results.items():
        figures = (result.iterations, result.nodes, result.classes, *result.cost)
        rows.append((name, _STOPS[result.stop], *(f"{figure:,.12g}" for figure in figures)))
    headings = ["graph", "stopped", "rounds", "e-nodes", "classes", "cost before", "cost after"]
    print_table(headings, rows, sys.stdout)
