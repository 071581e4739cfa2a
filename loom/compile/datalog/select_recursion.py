"""A recursive stratum as one recursive query, which DuckDB runs semi-naively.

Each round joins the rows that are new with all else. A clause with several recursive atoms has a
branch for each, and reads the others from `recurring`. Several relations share the query's columns.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from loom.compile.datalog.count_work import (
    DERIVATIONS,
    ROUNDS,
    TRIAL,
    counting_derivations,
    row_counters,
)
from loom.compile.datalog.infer_kinds import Kinds
from loom.compile.datalog.kinds import SQL_TYPES, Kind, Table
from loom.compile.datalog.select_clause import Context, Rows
from loom.language.clauses import Assignment, Atom, Clause, Datalog, binds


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
    def is_linear(self) -> bool:
        """Whether no clause joins growing relations, so that one plan suits all rounds."""
        return all(len(clause.calls(self.stratum)) < 2 for clause in self.kinds.clauses)

    def table(self, key: str, name: str) -> Table:
        tag = self.stratum.index(key) if self._is_tagged else None
        kinds = tuple(self.kinds.of[key])
        return Table(name, kinds, math.inf, self._places[key], len(self.slots), tag)

    def rows_of(self, key: str, name: str) -> str:
        """The query for one relation, from the table of all."""
        table = self.table(key, name)
        columns = ", ".join(f"c{slot} AS c{i}" for i, slot in enumerate(self._places[key]))
        return f"SELECT {columns} FROM {name}" + f" WHERE c0 = {table.tag}" * self._is_tagged

    def query(
        self, first: str = "", *, known: Mapping[str, Table] = {}, is_trial: bool = False
    ) -> str:
        """Starts from the query `first`, or the `known` rows, or the clauses that need none."""
        # Only with keys does DuckDB keep an index of `recurring`.
        is_keyed = any(aggregate for _, aggregate, _ in self.slots) or not self.is_linear
        keys = [f"{own}(c{n})" if own else f"c{n}" for n, (_, own, _) in enumerate(self.slots)]
        if known:
            bases = [self._widened(key, f"FROM {table.name}") for key, table in known.items()]
        else:
            bases = [self._widened(k, own) for k in self.stratum for own in self.own_bases(k)]
        steps = []
        for clause in self.kinds.clauses:
            for start in clause.calls(self.stratum):
                step = self.own_step(clause, self._tables(clause, start, known), start)
                step = counting_derivations(step, TRIAL) if is_trial else step
                steps.append(self._widened(clause.relation, step))
        kinds, counters = [kind for kind, _, _ in self.slots], []
        if self.may_not_end:
            counters = [*row_counters("r", kinds), f"FROM (FROM r LIMIT 1) WHERE {ROUNDS.take_one}"]
        types = [SQL_TYPES[kind] for kind in kinds]
        return recursive_query(types, keys * is_keyed, [first] if first else bases, steps, counters)

    def own_bases(self, key: str) -> list[str]:
        """The queries of the relation's clauses that are not recursive, in its own columns."""
        clauses = (clause for clause in self.program.clauses[key] if not clause.calls(self.stratum))
        return [self._select(clause, Rows(clause, self.context)) for clause in clauses]

    def own_step(
        self, clause: Clause, tables: Mapping[Atom, Table], start: Atom | None = None
    ) -> str:
        step = self._select(clause, Rows(clause, self.context, tables, start))
        multiplies = len(clause.atoms) > 1 and self.may_not_end
        return counting_derivations(step, DERIVATIONS) if multiplies else step

    def merged(self, key: str, queries: Sequence[str]) -> str:
        """The rows of all the queries, each once, or for each key the best."""
        nothing = ", ".join(
            f"CAST(NULL AS {SQL_TYPES[kind]}) AS c{n}" for n, kind in enumerate(self.kinds.of[key])
        )
        union = " UNION ALL ".join(f"({own})" for own in [f"SELECT {nothing} LIMIT 0", *queries])
        aggregates = self.program.relations[key].aggregates
        if not any(aggregates):
            return f"SELECT DISTINCT * FROM ({union})"
        columns = ", ".join(f"{own}(c{n}) AS c{n}" for n, own in enumerate(aggregates))
        return f"SELECT {columns} FROM ({union}) GROUP BY ALL HAVING count(*) > 0"

    def _tables(self, clause: Clause, start: Atom, known: Mapping[str, Table]) -> dict[Atom, Table]:
        tables = {}
        for atom in clause.calls(self.stratum):
            key, name = str(atom.relation), "r" if atom is start else "recurring.r"
            tables[atom] = self.table(key, name)._replace(like=known.get(key))
        return tables

    def _select(self, clause: Clause, rows: Rows) -> str:
        select = rows.select(self.kinds.head(clause, rows))
        aggregates = self.program.relations[clause.relation].aggregates
        extremes = [f"c{n} IS NOT NULL" for n, aggregate in enumerate(aggregates) if aggregate]
        return f"SELECT * FROM ({select}) WHERE {' OR '.join(extremes)}" if extremes else select

    def _widened(self, key: str, query: str) -> str:
        """From one relation's columns to those that all share."""
        if not self._is_tagged:
            return query
        columns = [f"CAST(NULL AS {SQL_TYPES[kind]})" for kind, _, _ in self.slots]
        columns[0] = str(self.stratum.index(key))
        for column, slot in enumerate(self._places[key]):
            columns[slot] = f"c{column}"
        return f"SELECT {', '.join(columns)} FROM ({query})"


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
