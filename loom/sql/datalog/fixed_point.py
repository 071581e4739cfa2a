"""Takes a recursive stratum to its fixed point, in the way that suits its shape and size."""

from __future__ import annotations

from loom.compile.datalog.count_work import DEPTH, LIMITS, ROUNDS, ROUNDS_RUN, TRIAL, Limit
from loom.compile.datalog.select_clause import Property
from loom.compile.datalog.select_in_order import select_in_order
from loom.compile.datalog.select_paths import select_paths
from loom.compile.datalog.select_recursion import Recursion
from loom.errors import QueryError
from loom.sql.datalog.graph_algorithms import along_paths
from loom.sql.datalog.rounds import Rounds
from loom.sql.datalog.workspace import Workspace
from loom.sql.session import Session
from loom.thresholds import (
    MOST_PATH_EDGES,
    PATH_EDGES_PER_ROW,
    THIN_ROUNDS,
    TRIAL_ROWS,
    WORTH_PATHS,
)

_UNLIMITED = 2**62


def allowed(limit: Limit, inputs: int, max_iterations: int | None) -> int:
    if max_iterations:
        return min(max_iterations, _UNLIMITED) if limit is ROUNDS else _UNLIMITED
    return limit.spare + limit.per_input_row * inputs


def rounds_run(session: Session) -> int:
    """By the last recursion."""
    return session.count(f"SELECT nextval('{ROUNDS_RUN}') - 1")


class FixedPoint:
    def __init__(
        self, workspace: Workspace, recursion: Recursion, max_iterations: int | None
    ) -> None:
        self._workspace, self._session = workspace, workspace.session
        self._recursion, self._max_iterations = recursion, max_iterations
        self._key = recursion.stratum[0]
        self._relation = recursion.program.relations[self._key]
        self._read = {atom.relation for own in recursion.kinds.clauses for atom in own.atoms}
        tables = workspace.context.tables
        self._size = sum(tables[key].rows for key in self._read - {*recursion.stratum})
        self.is_monotone = False
        """Whether the way that was taken shows the aggregates to need no check."""

    def queries(self, *, spills: bool) -> dict[str, str]:
        """One for each relation. With `spills`, nothing need fit in memory."""
        self._start_counting()
        if spills:
            return self._in_rounds(while_it_pays=False)
        if not self._recursion.is_linear:
            return self._not_linear()
        has_value = any(self._relation.aggregates)
        is_limited = self._max_iterations and self._recursion.may_not_end
        may_be_deep = self._size >= WORTH_PATHS and not is_limited
        if edges := select_paths(self._recursion) if may_be_deep else None:
            # Rounds are quick to find a shallow closure, but pass on each improvement of a value.
            if queries := (not has_value and self._tried(DEPTH)) or self._along_paths(edges):
                return queries
            self._start_counting()
        self._copy_lent()
        return self._in_order() if has_value else self._split(self._recursion.query())

    def _not_linear(self) -> dict[str, str]:
        if self._size <= TRIAL_ROWS:
            if queries := self._tried(TRIAL):
                return queries
            if rounds_run(self._session) > THIN_ROUNDS:
                self._start_counting()
                return self._split(self._recursion.query())
        return self._in_rounds(while_it_pays=True)

    def _tried(self, limit: Limit) -> dict[str, str] | None:
        """As one query, unless that takes more work than the limit allows."""
        self._copy_lent()
        self._new_sequence(limit.sequence, limit.spare)
        try:
            name, _ = self._workspace.table(self._recursion.query(trial=limit))
        except QueryError as error:
            if limit.is_passed(error):
                return None
            raise
        return {key: self._recursion.rows_of(key, name) for key in self._recursion.stratum}

    def _in_rounds(self, *, while_it_pays: bool) -> dict[str, str]:
        self._copy_lent()
        self._start_counting()
        rounds = Rounds(self._session, self._recursion, self._workspace.new_name())
        if rounds.run(while_it_pays=while_it_pays):
            return {key: f"FROM {table.name}" for key, table in rounds.known.items()}
        return self._split(self._recursion.query(known=rounds.known))

    def _along_paths(self, query: str) -> dict[str, str] | None:
        most = int(min(MOST_PATH_EDGES, PATH_EDGES_PER_ROW * self._size))
        first_rows = self._recursion.merged(self._key, self._recursion.own_bases(self._key))
        try:
            edges = self._session.fetch(f"{query} LIMIT {most + 1}")
        except QueryError:  # perhaps for an edge that the recursion never reaches
            return None
        if len(edges) > most:
            return None
        starts = self._session.fetch(first_rows)
        if not (len(starts) and len(edges)):
            return {self._key: first_rows}
        if (columns := along_paths(self._relation, starts, edges)) is None:
            return None
        self.is_monotone = True
        return {self._key: f"FROM {self._workspace.lend(columns)}"}

    def _in_order(self) -> dict[str, str]:
        if (ordered := select_in_order(self._recursion)) is None:
            return self._split(self._recursion.query())
        name, _ = self._workspace.table(ordered)
        waits = f"c{len(self._relation.columns)}"
        (value,) = (i for i, own in enumerate(self._relation.aggregates) if own)
        first = f"SELECT * EXCLUDE ({waits}) FROM {name} WHERE c{value} IS NOT NULL"
        if self._session.count(f"SELECT count(*) FROM {name} WHERE {waits} <> 0"):
            return self._split(self._recursion.query(first))
        self.is_monotone = True
        return {self._key: first}

    def _split(self, query: str) -> dict[str, str]:
        stratum = self._recursion.stratum
        source = self._workspace.table(query)[0] if len(stratum) > 1 else f"({query})"
        return {key: self._recursion.rows_of(key, source) for key in stratum}

    def _copy_lent(self) -> None:
        self._workspace.copy_lent(lambda key: key in self._read or isinstance(key, Property))

    def _start_counting(self) -> None:
        for limit in LIMITS if self._recursion.may_not_end else ():
            most = allowed(limit, self._workspace.inputs, self._max_iterations)
            self._new_sequence(limit.sequence, most)
        self._new_sequence(ROUNDS_RUN, _UNLIMITED)

    def _new_sequence(self, name: str, most: int) -> None:
        self._session.execute(f"CREATE OR REPLACE TEMP SEQUENCE {name} MAXVALUE {most + 1}")
