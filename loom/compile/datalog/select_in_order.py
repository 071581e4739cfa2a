"""A recursive `min` or `max` in topological order, so that each row passes its value on once.

Plain rounds would pass on every improvement, which on a deep graph takes quadratic time. Instead
the keys are found first, and how many rows feed each. A row then waits until all those have come.
"""

from __future__ import annotations

from dataclasses import replace

from loom.compile.datalog.count_work import round_counter
from loom.compile.datalog.kinds import SQL_TYPES
from loom.compile.datalog.select_clause import Rows
from loom.compile.datalog.select_recursion import Recursion, computed_columns, recursive_query
from loom.compile.expressions.formula import Maybe, both, exists, literal, make, op, when
from loom.language.clauses import EXTREMES, Assignment, Clause, mentions


def select_in_order(recursion: Recursion) -> str | None:
    """The relation's columns, and a last one that is not 0 for rows on or after a cycle.

    None if the values decide which rows there are.
    """
    key, *others = recursion.stratum
    relation = recursion.program.relations[key]
    if others or not relation.keys or len(relation.keys) + 1 != len(relation.columns):
        return None
    (column,) = set(range(len(relation.columns))).difference(relation.keys)
    if relation.aggregates[column] not in EXTREMES:
        return None
    kinds, context, clauses = recursion.kinds, recursion.context, recursion.kinds.clauses
    steps = {clause: carriers_of(clause, column) for clause in clauses if clause.calls([key])}
    if not all(steps.values()):
        return None
    types = [SQL_TYPES[kind] for kind in kinds.of[key]]
    no_value = make(f"CAST(NULL AS {types[column]})")

    def step(clause: Clause, source: str, *, last: int | None = None) -> str:
        (atom,) = clause.calls([key])
        table = recursion.table(key, source)._replace(width=len(types) + (last == -1))
        rows = Rows(clause, context, {atom: table}, atom, lenient=steps[clause])
        values: list[Maybe] = kinds.head(clause, rows)
        if last == -1:
            rows.require(op("({0} = 0)", rows.column(atom, len(types))))
            are_valid = (rows.variables[name].value.is_valid for name in sorted(steps[clause]))
            has_value = exists(rows.variables[atom.variables[column]].column)
            values[column] = when(both(has_value, *are_valid), values[column]) or no_value
        else:
            values[column] = no_value
        return rows.select(values if last is None else [*values, literal(last)])

    bases = []
    for clause in (clause for clause in clauses if clause not in steps):
        rows = Rows(clause, context)
        bases.append(f"({rows.select(kinds.head(clause, rows))})")
    if not bases:
        return None
    names = [f"c{number}" for number in range(len(types))]
    blank = f"SELECT * REPLACE (CAST(NULL AS {types[column]}) AS c{column}) FROM base"
    counters = [round_counter(context.is_cancelled)]
    found = recursive_query(types, [], [blank], [step(c, "r") for c in steps], counters)
    feeds = " UNION ALL ".join(f"({step(clause, 'found', last=1)})" for clause in steps)
    totals = [f"{relation.aggregates[n]}({name})" for n, name in enumerate(names)]
    totals.append(f"sum(c{len(types)})")
    first = (
        f"SELECT {', '.join(totals)} FROM ({feeds} UNION ALL SELECT *, 0 FROM base) GROUP BY ALL"
    )
    keys = [
        total.removeprefix("(").removesuffix(")") if total[0] == "(" else total for total in totals
    ]
    passes = [step(clause, "r", last=-1) for clause in steps]
    ordered = recursive_query([*types, "HUGEINT"], keys, [first], passes, counters)
    base = f"base AS MATERIALIZED ({' UNION ALL '.join(bases)})"
    return f"WITH {base}, found AS MATERIALIZED ({found}) FROM ({ordered})"


def carriers_of(clause: Clause, column: int) -> set[str]:
    """The variables that carry the value to the head; none if it also goes elsewhere."""
    atom, *others = clause.calls([clause.relation])
    carriers = {atom.variables[column]}
    rest = [item for item in clause.body if item is not atom]
    while steps := [i for i in rest if type(i) is Assignment and i.expression.names & carriers]:
        if len(carriers | {step.variable for step in steps}) < len(carriers) + len(steps):
            return set()
        carriers.update(step.variable for step in steps)
        rest = [item for item in rest if item not in steps]
    for own in (atom, clause.head):
        rest.append(replace(own, variables=own.variables[:column] + own.variables[column + 1 :]))
    is_read = any(carriers.intersection(mentions(item)) for item in rest)
    return set() if others or is_read or set(computed_columns(clause)) - {column} else carriers
