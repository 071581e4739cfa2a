"""A recursive stratum as one recursive query, which DuckDB runs semi-naively.

Each round joins the rows that are new with all else. A clause with several recursive atoms has a
branch for each, and reads the others from `recurring`. Several relations share the query's columns.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from loom.compile.datalog.count_work import (
    DEPTH,
    DERIVATIONS,
    ROUNDS,
    TRIAL,
    Limit,
    counting_derivations,
    round_counter,
    row_counters,
)
from loom.compile.datalog.infer_kinds import Kinds
from loom.compile.datalog.kinds import SQL_TYPES, Kind, Table
from loom.compile.datalog.select_clause import Context, Rows
from loom.compile.datalog.select_relation import aggregated
from loom.language.clauses import AGREED, Assignment, Atom, Clause, Datalog, binds

_AGREEMENT = ("min", "max", "bool_or")
"""The query keeps an `agreed` column as its least and greatest values, and whether one was None."""


class Recursion:
    def __init__(
        self, program: Datalog, stratum: Sequence[str], kinds: Kinds, context: Context
    ) -> None:
        self.program, self.stratum, self.kinds, self.context = program, stratum, kinds, context
        self._is_tagged = len(stratum) > 1 or not program.relations[stratum[0]].keys
        self.slots: list[tuple[Kind, str, int]] = [("whole", "", -1)] * self._is_tagged
        """For each column of the query its kind, its aggregate, and its number among its like."""
        self._places = {key: self._place(key) for key in stratum}

    def _place(self, key: str) -> list[list[int]]:
        """The slots of each of the relation's columns."""
        used, places = Counter[tuple[Kind, str]](), list[list[int]]()
        for kind, own in zip(
            self.kinds.of[key], self.program.relations[key].aggregates, strict=True
        ):
            places.append([])
            for aggregate in _AGREEMENT if own == AGREED else [own]:
                form: tuple[Kind, str] = ("flag" if aggregate == "bool_or" else kind, aggregate)
                if (slot := (*form, used[form])) not in self.slots:
                    self.slots.append(slot)
                places[-1].append(self.slots.index(slot))
                used[form] += 1
        return places

    @property
    def may_not_end(self) -> bool:
        """Whether a recursive clause computes new values."""
        relations = self.program.relations
        clauses = (c for c in self.kinds.clauses if not relations[c.relation].counts_steps)
        return any(clause.calls(self.stratum) and computed_columns(clause) for clause in clauses)

    @property
    def is_linear(self) -> bool:
        """Whether no clause joins growing relations, so that one plan suits all rounds."""
        return all(len(clause.calls(self.stratum)) < 2 for clause in self.kinds.clauses)

    def table(self, key: str, name: str) -> Table:
        tag = self.stratum.index(key) if self._is_tagged else None
        agreed = [
            f"CASE WHEN c{own[0]} = c{own[1]} AND NOT c{own[2]} THEN c{own[0]} END AS c{own[0]}"
            for own in self._places[key]
            if len(own) > 1
        ]
        if agreed:
            name = f"(SELECT * REPLACE ({', '.join(agreed)}) FROM {name})"
        slots = tuple(own[0] for own in self._places[key])
        return Table(name, tuple(self.kinds.of[key]), math.inf, slots, len(self.slots), tag)

    def rows_of(self, key: str, name: str) -> str:
        """The query for one relation, from the table of all."""
        table = self.table(key, name)
        columns = ", ".join(f"c{slot} AS c{i}" for i, slot in enumerate(table.slots or ()))
        query = f"SELECT {columns} FROM {table.name}"
        return f"{query} WHERE c0 = {table.tag}" if self._is_tagged else query

    def query(
        self, first: str = "", *, known: Mapping[str, Table] = {}, trial: Limit | None = None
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
                step = counting_derivations(step, TRIAL) if trial is TRIAL else step
                steps.append(self._widened(clause.relation, step))
        kinds = [kind for kind, _, _ in self.slots]
        counters = row_counters("r", kinds) if self.may_not_end else []
        limits = [ROUNDS] * self.may_not_end + [DEPTH] * (trial is DEPTH)
        counters.append(round_counter(self.context.is_cancelled, limits))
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
        forms = enumerate(zip(aggregates, self.kinds.of[key], strict=True))
        columns = ", ".join(f"{aggregated(f'c{n}', *form)[0]} AS c{n}" for n, form in forms)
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
        if AGREED in aggregates or not extremes:
            return select
        return f"SELECT * FROM ({select}) WHERE {' OR '.join(extremes)}"

    def _widened(self, key: str, query: str) -> str:
        """From one relation's columns to those that all share."""
        if len(self.slots) == len(self._places[key]) and not self._is_tagged:
            return query
        columns = [f"CAST(NULL AS {SQL_TYPES[kind]})" for kind, _, _ in self.slots]
        if self._is_tagged:
            columns[0] = str(self.stratum.index(key))
        for column, slots in enumerate(self._places[key]):
            values = f"c{column}", f"c{column}", f"c{column} IS NULL"
            for slot, value in zip(slots, values, strict=False):
                columns[slot] = value
        return f"SELECT {', '.join(columns)} FROM ({query})"


def recursive_query(
    types: Sequence[str],
    keys: Sequence[str],
    bases: list[str],
    steps: list[str],
    counters: Sequence[str],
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
