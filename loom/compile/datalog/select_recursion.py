"""A recursive stratum as one recursive query, which DuckDB runs semi-naively.

Each round joins the rows that are new with all else. A clause with several recursive atoms has a
branch for each, and reads the others from `recurring`. Several relations share the query's columns.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from loom.compile.datalog.count_work import counting_derivations, round_counters
from loom.compile.datalog.infer_kinds import Kinds
from loom.compile.datalog.kinds import SQL_TYPES, Kind, Table
from loom.compile.datalog.select_clause import Context, Rows
from loom.compile.expressions.formula import Maybe, literal, make
from loom.language.clauses import Assignment, Clause, Datalog, binds


class Recursion:
    def __init__(
        self, program: Datalog, stratum: Sequence[str], kinds: Kinds, context: Context
    ) -> None:
        self.program, self.stratum, self.kinds, self.context = program, stratum, kinds, context
        self._is_tagged = len(stratum) > 1 or not program.relations[stratum[0]].keys
        self.slots: list[tuple[Kind, str, int]] = [("whole", "", -1)] * self._is_tagged
        """For each column of the query its kind, its aggregate, and its number among its like."""
        self._places: dict[str, tuple[int, ...]] = {}
        for key in stratum:
            used, own = Counter[tuple[Kind, str]](), []
            for form in zip(kinds.of[key], program.relations[key].aggregates, strict=True):
                if (slot := (*form, used[form])) not in self.slots:
                    self.slots.append(slot)
                own.append(self.slots.index(slot))
                used[form] += 1
            self._places[key] = tuple(own)

    @property
    def may_not_end(self) -> bool:
        """Whether a recursive clause computes new values."""
        return any(c.calls(self.stratum) and computed_columns(c) for c in self.kinds.clauses)

    @property
    def types(self) -> list[str]:
        return [SQL_TYPES[kind] for kind, _, _ in self.slots]

    def counters(self, new_rows: str) -> list[str]:
        kinds = [kind for kind, _, _ in self.slots]
        return round_counters(new_rows, kinds) if self.may_not_end else []

    def table(self, key: str, name: str) -> Table:
        tag = self.stratum.index(key) if self._is_tagged else None
        kinds = tuple(self.kinds.of[key])
        return Table(name, kinds, math.inf, self._places[key], len(self.slots), tag)

    def rows_of(self, key: str, name: str) -> str:
        """The query for one relation, from the table of all."""
        table = self.table(key, name)
        columns = ", ".join(f"c{slot} AS c{i}" for i, slot in enumerate(self._places[key]))
        return f"SELECT {columns} FROM {name}" + f" WHERE c0 = {table.tag}" * self._is_tagged

    @property
    def merged_columns(self) -> list[str]:
        """The query's columns, each in its aggregate if it has one."""
        return [f"{own}(c{n})" if own else f"c{n}" for n, (_, own, _) in enumerate(self.slots)]

    def query(self, first: str = "") -> str:
        """Starts from the rows of the query `first`, or else from the clauses that need none."""
        is_keyed = any(aggregate for _, aggregate, _ in self.slots)
        # Only with keys does DuckDB keep an index of `recurring`.
        is_keyed |= any(len(clause.calls(self.stratum)) > 1 for clause in self.kinds.clauses)
        branches = [first] if first else self.bases(), self.steps("r", "recurring.r")
        keys = self.merged_columns if is_keyed else []
        return recursive_query(self.types, keys, *branches, self.counters("r"))

    def bases(self) -> list[str]:
        clauses = (clause for clause in self.kinds.clauses if not clause.calls(self.stratum))
        return [self._branch(clause, Rows(clause, self.context)) for clause in clauses]

    def steps(self, new: str, known: str) -> list[str]:
        """The queries of one round, on the tables of the new rows and of all that are known."""
        steps = []
        for clause in self.kinds.clauses:
            for start in (atoms := clause.calls(self.stratum)):
                tables = {
                    a: self.table(str(a.relation), new if a is start else known) for a in atoms
                }
                step = self._branch(clause, Rows(clause, self.context, tables, start))
                multiplies = len(clause.atoms) > 1 and self.may_not_end
                steps.append(counting_derivations(step) if multiplies else step)
        return steps

    def _branch(self, clause: Clause, rows: Rows) -> str:
        key, values = clause.relation, self.kinds.head(clause, rows)
        aggregates = self.program.relations[key].aggregates
        columns: list[Maybe] = [make(f"CAST(NULL AS {SQL_TYPES[k]})") for k, _, _ in self.slots]
        columns[0] = literal(self.stratum.index(key)) if self._is_tagged else columns[0]
        for slot, value in zip(self._places[key], values, strict=True):
            columns[slot] = value
        select = rows.select(columns)
        extremes = [
            f"c{s} IS NOT NULL" for s, a in zip(self._places[key], aggregates, strict=True) if a
        ]
        return f"SELECT * FROM ({select}) WHERE {' OR '.join(extremes)}" if extremes else select


def recursive_query(
    types: Sequence[str],
    keys: Sequence[str],
    bases: list[str],
    steps: list[str],
    counters: Sequence[str] = (),
) -> str:
    """Of the table `r`. With `keys`, a row is new if it changes an aggregate."""
    nothing = ", ".join(f"CAST(NULL AS {name})" for name in types)
    bases = [f"SELECT {nothing} WHERE FALSE", *bases]
    steps = [*steps, *(f"SELECT {nothing} {counter}" for counter in counters)]
    base, step = (" UNION ALL ".join(f"({part})" for part in parts) for parts in (bases, steps))
    columns = ", ".join(f"c{number}" for number in range(len(types)))
    using = f"USING KEY ({', '.join(sorted(keys, key=lambda key: '(' in key))})" if keys else ""
    return f"WITH RECURSIVE r({columns}) {using} AS (({base}) UNION ({step})) FROM r"


def computed_columns(clause: Clause) -> list[int]:
    """The columns of the head whose values no atom has."""
    found = {name for atom in clause.atoms for name in binds(atom)}
    for item in clause.body:
        if isinstance(item, Assignment) and (item.is_constant or item.copied in found):
            found.add(item.variable)
    return [column for column, name in enumerate(clause.head.variables) if name not in found]
