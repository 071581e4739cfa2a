"""`loom rewrite` on a database: a rule file changes its graphs in place."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loom.cli._output import print_table
from loom.cli._rewrite_steps import print_skips
from loom.cli._rule_files import read_program


def rewrite_database(
    path: Path,
    graphs: list[str] | None,
    rules: Path,
    params: Mapping[str, Any],
    facts: Path | None,
    max_iterations: int | None,
    dry_run: bool,
) -> None:
    from loom import Database
    from loom.cli._fact_files import FactFiles

    program = read_program(rules)
    tables = FactFiles(program, facts)
    with Database(path, read_only=dry_run) as db:
        result = program.rewrite(
            db, params, max_iterations, facts=tables, graphs=graphs, dry_run=dry_run
        )
    fired = {name: counts for name, counts in result.graphs.items() if counts}
    if dry_run and fired:
        rows = [(name, rule, f"{n:,}") for name, own in fired.items() for rule, n in own.items()]
        print_table(["graph", "rule", "rewrites"], rows, sys.stdout)
        print()
    spread = Counter(rule for counts in fired.values() for rule in counts)
    rows = [(rule, f"{spread[rule]:,}", f"{own.matches:,}") for rule, own in result.rules.items()]
    print_table(["rule", "graphs", "rewrites"], rows, sys.stdout)
    print_skips(result.rules)
    outcome = "would change; nothing was written" if dry_run else "changed"
    print(f"\n{len(fired):,} of {len(result.graphs):,} graphs {outcome}.")
