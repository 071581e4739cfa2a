"""Datalog on facts alone, beside egglog, clingo, recursive SQL and a loop of SQL statements."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

from benchmarks.datalog_programs import WORKLOADS, Facts, Workload
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Ratio, Report, cell, outcome, ratio

SIZE = 1_000_000
ENGINES = ("loom", "sql", "loop", "egglog", "clingo")
CHOICES = (*WORKLOADS, *ENGINES)
NOTE = (
    "From facts in memory to the answer in memory. Loom reads its program, and gives a sorted "
    "Arrow table. The SQL and the loop give an unsorted one. egglog and clingo start from their "
    "facts as text, and only count their answers."
)


def run(options: Options) -> Report:
    """Measure each engine on each program."""
    scale = (options.size or SIZE) / SIZE
    report, gains = Report("Datalog on facts", NOTE, scale == 1), []
    for name in options.choose(WORKLOADS):
        results = {}
        for engine in options.choose(ENGINES):
            tries = [
                options.measure(
                    report, partial(_trial, engine, name, scale, way), 120, work=name, engine=engine
                )
                for way in range(len(WORKLOADS[name].by_hand) if engine == "sql" else 1)
            ]
            results[engine] = min(tries, key=lambda result: result.median or float("inf"))
        report.check_counts(name, {engine: result.counts for engine, result in results.items()})
        peers = [ratio(results.get(peer), results.get("loom")) for peer in ("egglog", "clingo")]
        gain = min(filter(None, peers), key=lambda own: own.value, default=None)
        gains += [gain.value] if gain else []
        rows = next((r.counts["rows"] for r in results.values() if r.counts), 0)
        row = {"Program": name, "Rows": f"{rows:,}"} | {e: outcome(r) for e, r in results.items()}
        report.add_row("Median time (ms)", row | {"faster peer / loom": cell(gain)})
        report.at_least(f"{name}: faster peer / loom", gain, 1)
        report.at_most(f"{name}: loom / sql", ratio(results.get("loom"), results.get("sql")), 1.5)
    if len(gains) == len(WORKLOADS):
        report.at_least("faster peer / loom, geometric mean", Ratio(geometric_mean(gains)), 5)
    return report


def _trial(engine: str, name: str, scale: float, way: int) -> Trial:
    workload = WORKLOADS[name]
    facts = workload.facts(scale)
    if engine == "sql":
        solve = _sql(workload.by_hand[way], facts)
    else:
        engines = {"loom": _loom, "loop": _loop, "egglog": _egglog, "clingo": _clingo}
        solve = engines[engine](workload, facts)
    return Trial(lambda _: solve(), lambda _, rows: {"rows": rows}, runs=5)


def _tables(facts: Facts) -> dict[str, Any]:
    import pyarrow as pa

    return {name: pa.table(list(rows.T.copy()), ["a", "b"]) for name, rows in facts.items()}


def _clauses(workload: Workload, spell: Callable[[str], str]) -> str:
    def atom(text: str) -> str:
        name, *variables = text.split()
        return f"{name}({', '.join(map(spell, variables))})"

    return "".join(f"{atom(h)} :- {', '.join(map(atom, body))}.\n" for h, body in workload.clauses)


def _loom(workload: Workload, facts: Facts) -> Callable[[], int]:
    from loom import Program

    text = "".join(f"input {name}(a, b).\n" for name in facts) + _clauses(workload, str)
    tables = _tables(facts)
    return lambda: len(Program(text).query(None, "r", facts=tables))


def _sql(query: str, facts: Facts) -> Callable[[], int]:
    import duckdb

    root, tables = duckdb.connect(), _tables(facts)

    def solve() -> int:
        with root.cursor() as connection:
            for name, table in tables.items():
                connection.register("given", table)
                connection.execute(f'CREATE TEMP TABLE "{name}" AS FROM given')
            return len(connection.sql(query).to_arrow_table())

    return solve


def _loop(workload: Workload, facts: Facts) -> Callable[[], int]:
    import duckdb

    from benchmarks.peers import sql_loop

    root, tables = duckdb.connect(), _tables(facts)

    def solve() -> int:
        with root.cursor() as connection:
            return len(sql_loop.solve(connection, workload.clauses, tables, "r"))

    return solve


def _egglog(workload: Workload, facts: Facts) -> Callable[[], int]:
    from egglog.bindings import EGraph

    lines = [f"(relation {name} (i64 i64))" for name in (*facts, "r")]
    lines += [f"({name} {a} {b})" for name, rows in facts.items() for a, b in rows.tolist()]
    for head, body in workload.clauses:
        lines.append(f"(rule ({' '.join(f'({atom})' for atom in body)}) (({head})))")
    text = "\n".join([*lines, "(run-schedule (saturate (run)))", "(print-size r)"])

    def solve() -> int:
        graph = EGraph()
        size = graph.run_program(*graph.parse_program(text))[-1]
        return int(re.findall(r"\d+", str(size))[-1])

    return solve


def _clingo(workload: Workload, facts: Facts) -> Callable[[], int]:
    from clingo import Control

    lines = [f"{name}({a},{b})." for name, rows in facts.items() for a, b in rows.tolist()]
    text = "\n".join([*lines, _clauses(workload, str.upper)])

    def solve() -> int:
        control = Control()
        control.add(text)
        control.ground()
        return len(control.symbolic_atoms) - len(lines)

    return solve
