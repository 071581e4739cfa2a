"""A recursion as statements on tables, a few for each round.

A round costs more so than in a recursive query. In return, its joins are planned for the sizes that
the relations have reached, and DuckDB can spill them to disk.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from loom.compile.datalog.count_work import ROUNDS, ROUNDS_RUN, row_counters
from loom.compile.datalog.kinds import Table
from loom.compile.datalog.select_recursion import Recursion
from loom.language.clauses import Atom, Clause
from loom.sql.session import Session
from loom.thresholds import STALE_PLAN, THIN_ROUND, THIN_ROUNDS, THIN_ROWS


class Rounds:
    def __init__(self, session: Session, recursion: Recursion, name: str) -> None:
        self._session, self._recursion, self._name = session, recursion, name
        self._plans: dict[tuple[Clause, Atom], tuple[Mapping[Atom, Table], str]] = {}
        self.known = {
            key: self._store(key, "known", recursion.merged(key, recursion.own_bases(key)))
            for key in recursion.stratum
        }
        """The rows so far, for each relation."""

    def run(self, *, while_it_pays: bool) -> bool:
        """Gives whether the fixed point is reached.

        The relations take turns. Each reads what all have gained since its last turn.
        """
        stratum, thin_rounds = self._recursion.stratum, 0
        new = {key: self._advance(key, self.known) for key in stratum}
        while added := sum(table.rows for table in new.values()):
            known = sum(table.rows for table in self.known.values())
            thin_rounds += added < max(THIN_ROWS, known / THIN_ROUND)
            if while_it_pays and thin_rounds > THIN_ROUNDS:
                return False
            limit = ROUNDS.take_one if self._recursion.may_not_end else "FALSE"
            self._session.execute(f"SELECT nextval('{ROUNDS_RUN}'), {limit}")
            for key in stratum:
                new[key] = self._advance(key, new)
        return True

    def _advance(self, key: str, new: Mapping[str, Table]) -> Table:
        """Add what follows from the new rows to one relation. Gives what it has gained."""
        known, steps = self.known[key], list(self._steps(key, new))
        has_extremes = any(self._recursion.program.relations[key].aggregates)
        if not steps:
            return known._replace(rows=0)
        found = self._recursion.merged(key, steps)
        keys = self._recursion.program.relations[key].keys
        if has_extremes:
            rivals = f"FROM {known.name} AS old SEMI JOIN fresh AS found ON {_same(keys)}"
            best = self._recursion.merged(key, ["FROM fresh", rivals])
            found = f"WITH fresh AS MATERIALIZED ({found}) {best}"
        gained = self._store(key, "new", _without(found, known))
        if gained.rows:
            rows = known.rows + gained.rows
            if has_extremes:
                beaten = f"{known.name} AS old USING {gained.name} AS found WHERE {_same(keys)}"
                rows -= self._session.count(f"DELETE FROM {beaten}")
            self._session.execute(f"INSERT INTO {known.name} FROM {gained.name}")
            self.known[key] = known._replace(rows=rows)
        if gained.rows and self._recursion.may_not_end:
            for counter in row_counters(gained.name, gained.kinds):
                self._session.execute(f"SELECT 1 {counter}")
        return gained

    def _steps(self, key: str, new: Mapping[str, Table]) -> Iterator[str]:
        for clause in self._recursion.program.clauses[key]:
            atoms = clause.calls(self._recursion.stratum)
            # If all rows are new, one step finds all that the others would.
            for start in atoms[:1] if new is self.known else atoms:
                tables = {a: (new if a is start else self.known)[str(a.relation)] for a in atoms}
                if all(table.rows for table in tables.values()):
                    yield self._planned(clause, start, tables)

    def _planned(self, clause: Clause, start: Atom, tables: Mapping[Atom, Table]) -> str:
        before, query = self._plans.get((clause, start), ({}, ""))
        if not query or any(_is_stale(before[atom], table) for atom, table in tables.items()):
            query = self._recursion.own_step(clause, tables)
            self._plans[clause, start] = tables, query
        return query

    def _store(self, key: str, role: str, query: str) -> Table:
        name = f"{self._name}_{role}{self._recursion.stratum.index(key)}"
        rows = self._session.count(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")
        return Table(name, tuple(self._recursion.kinds.of[key]), rows)


def _is_stale(before: Table, now: Table) -> bool:
    return before.name != now.name or not 1 / STALE_PLAN < now.rows / before.rows < STALE_PLAN


def _without(query: str, known: Table) -> str:
    """`EXCEPT` alone would hash all the known rows, in each round."""
    same = _same(range(len(known.kinds)))
    repeated = f"FROM {known.name} AS old SEMI JOIN found ON {same}"
    return (
        f"WITH found AS MATERIALIZED ({query}) FROM found ANTI JOIN ({repeated}) AS old ON {same}"
    )


def _same(columns: Iterable[int]) -> str:
    tests = (f"old.c{column} IS NOT DISTINCT FROM found.c{column}" for column in columns)
    return " AND ".join(tests) or "TRUE"
