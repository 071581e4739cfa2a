"""Twelve unlike Datalog programs, beside clingo: arithmetic, strings, lists and small rounds."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from benchmarks.everyday_programs import PROGRAMS
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio

SIZE = 1_000_000
ENGINES = ("loom", "clingo")
CHOICES = (*PROGRAMS, *ENGINES)
NOTE = (
    "From the program's text to the answer. Loom gives a sorted table, and clingo only counts. "
    "The ratio includes Loom's fixed cost, which is a few milliseconds for each clause."
)


def run(options: Options) -> Report:
    """Measure both engines on each program."""
    scale = min(1, (options.size or SIZE) / SIZE)
    report = Report("Everyday Datalog", NOTE, scale == 1)
    for name in options.choose(PROGRAMS):
        size = max(4, int(PROGRAMS[name].size * scale))
        results = {
            engine: options.measure(
                report, partial(_trial, engine, name, size), 60, work=name, engine=engine
            )
            for engine in options.choose(ENGINES)
        }
        report.check_counts(name, {engine: result.counts for engine, result in results.items()})
        share = ratio(results.get("loom"), results.get("clingo"))
        row = {"Program": name} | {engine: outcome(own) for engine, own in results.items()}
        report.add_row("Median time (ms)", row | {"loom / clingo": cell(share)})
        report.at_most(f"{name}: loom / clingo", share, 3)
    return report


def _trial(engine: str, name: str, size: int) -> Trial:
    text = re.sub(r"\bN\b", str(size), getattr(PROGRAMS[name], engine))
    solve = {"loom": _loom, "clingo": _clingo}[engine](text)
    return Trial(lambda _: solve(), lambda _, rows: {"rows": rows}, runs=3)


def _loom(text: str) -> Callable[[], int]:
    from loom import Program

    return lambda: len(Program(text).query(None, "r"))


def _clingo(text: str) -> Callable[[], int]:
    from clingo import Control, String, Symbol

    class Functions:
        """clingo has no operations on strings of its own."""

        def joined(self, first: Symbol, second: Symbol) -> Symbol:
            return String(first.string + second.string)

    def solve() -> int:
        control = Control()
        control.add(text)
        control.ground(context=Functions())
        atoms = control.symbolic_atoms
        (arity,) = (count for name, count, _ in atoms.signatures if name == "r")
        return sum(1 for _ in atoms.by_signature("r", arity))

    return solve
