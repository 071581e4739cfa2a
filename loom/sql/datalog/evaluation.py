"""Computes a program's relations, one stratum after another, as temporary tables."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import count
from typing import Any

import pyarrow as pa

from loom.compile.datalog.check_extremes import not_monotone, select_rivals, select_underived
from loom.compile.datalog.count_work import LIMITS, ROUNDS, TOO_LONG, TRIAL, Limit
from loom.compile.datalog.infer_kinds import Kinds, Surprise
from loom.compile.datalog.kinds import Kind, Table
from loom.compile.datalog.push_demand import WANTED
from loom.compile.datalog.select_clause import Context, Property, error_at
from loom.compile.datalog.select_in_order import select_in_order
from loom.compile.datalog.select_recursion import Recursion
from loom.compile.datalog.select_relation import select_relation
from loom.compile.datalog.stratify import is_recursive, strata
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.dynamic import Dynamic, constant
from loom.compile.expressions.spellings import DUCKDB
from loom.errors import Decline, QueryError
from loom.language.clauses import Clause, Datalog, Fragment, Relation
from loom.language.expression import FunctionCall
from loom.sql.datalog.columns import Values, finished
from loom.sql.datalog.rounds import Rounds
from loom.sql.failures import FailedExpression, Failure, Failures, called
from loom.sql.kept_rows import in_batches
from loom.sql.session import Session
from loom.values import expression_text

_LENT = "lent"
_NO_MEMORY = "out of memory"
_UNLIMITED = 2**62


class Evaluation:
    """Has a session to itself. Its tables go when that is closed."""

    def __init__(
        self, session: Session, parameter: Callable[[str], Any], max_iterations: int | None
    ) -> None:
        self.session, self._max_iterations = session, max_iterations
        self._functions: dict[str, str] = {}
        self._numbers = count()
        self._inputs = 0
        self._failures = Failures()
        self._fans: dict[tuple[str, int, int], float] = {}

        def value(name: str) -> Dynamic:
            return constant(parameter(name))

        self.context = Context(value, self._functions, self._fan)

    def add_columns(
        self, key: str | Fragment | Property, columns: Sequence[Values], *, is_set: bool
    ) -> None:
        """DuckDB reads a set where it is."""
        kinds, name = tuple(column.kind for column in columns), f"{_LENT}{next(self._numbers)}"
        batch = pa.record_batch([c.array for c in columns], [f"c{i}" for i in range(len(kinds))])
        self.session.keep(name, pa.Table.from_batches(in_batches(batch), batch.schema))
        self.context.tables[key] = Table(name, kinds, len(batch))
        if not is_set:
            values = {f"c{i}": formula.column(f"c{i}") for i in range(len(kinds))}
            nested = [own for own, kind in zip(values, kinds, strict=True) if kind == "json"]
            forms = values | {own: normal_json(values[own]) for own in nested}
            self._store(
                key, f"SELECT DISTINCT * FROM ({formula.select(forms, name, DUCKDB)})", kinds
            )
        self._inputs += len(batch)

    def add_query(self, key: Fragment | Property, query: str, kinds: Sequence[Kind]) -> None:
        name, rows = self._table(query, long=True)
        self.context.tables[key] = Table(name, tuple(kinds), rows)
        self._inputs += rows

    def run(
        self, program: Datalog, goals: Sequence[str], functions: Mapping[str, Callable[..., Any]]
    ) -> list[pa.Table]:
        """The rows of each goal, sorted."""
        with self.session.optimizers.tuned("scan"), self._calling(program, functions):
            return self.session.aside(partial(self._run, program, goals))

    def _run(self, program: Datalog, goals: Sequence[str]) -> list[pa.Table]:
        for stratum in (order := strata(program)):
            is_result = stratum == order[-1] == list(goals)
            if (result := self._compute(program, stratum, is_result=is_result)) is not None:
                return [result]
        tables = map(self.context.tables.__getitem__, goals)
        return [self._fetch(f"FROM {table.name}", table.kinds) for table in tables]

    def _compute(
        self, program: Datalog, stratum: list[str], *, is_result: bool = False
    ) -> pa.Table | None:
        """Store the stratum's relations as tables. With `is_result`, return the rows instead."""
        if is_recursive(program, stratum):
            self._copy_lent()
        kinds, spills = Kinds(program, stratum, self.context), False
        while True:
            try:
                unchecked: list[str] = []
                if is_recursive(program, stratum):
                    recursion = Recursion(program, stratum, kinds, self.context)
                    queries, unchecked = self._recursive(recursion, spills=spills)
                else:
                    own = program.relations[stratum[0]], kinds.clauses
                    queries = {stratum[0]: select_relation(*own, kinds, self.context)}
                if is_result and not unchecked:
                    return self._fetch(*queries[stratum[0]])
                for key, (query, columns) in queries.items():
                    self._store(key, query, columns)
                break
            except QueryError as error:
                if isinstance(error, FailedExpression):
                    raise self._failures.of(str(error)).error from None
                if surprise := Surprise.within(error):
                    kinds.learn(surprise)
                elif _NO_MEMORY in str(error) and is_recursive(program, stratum) and not spills:
                    spills = True
                else:
                    raise self._explained(program, stratum, error) from None
        rest = Datalog(
            program.relations, {k: program.clauses[k] for k in stratum if k not in queries}
        )
        for part in strata(rest):
            self._compute(rest, part)
        for key in unchecked:
            self._check_extreme(program.relations[key], key, kinds)
        return None

    def _check_extreme(self, relation: Relation, key: str, kinds: Kinds) -> None:
        underived, rows = self._table(select_underived(relation, key, kinds, self.context))
        if not rows:
            return

        def gives_rivals(clause: Clause) -> bool:
            rivals = select_rivals(relation, clause, underived, kinds, self.context)
            return bool(self._table(rivals)[1])

        stratum = {clause.relation for clause in kinds.clauses}
        suspects = [own for own in kinds.clauses if own.relation == key and own.calls(stratum)]
        raise not_monotone(relation, next(filter(gives_rivals, suspects), suspects[0]))

    def _recursive(
        self, recursion: Recursion, *, spills: bool
    ) -> tuple[dict[str, tuple[str, tuple[Kind, ...]]], list[str]]:
        """The queries for a recursive stratum's relations, and those whose rows need a check.

        A relation that reads a `min` or `max` before its final value is left out. It must be
        computed again afterwards.
        """
        stratum, relations = recursion.stratum, recursion.program.relations
        kinds = {key: tuple(recursion.kinds.of[key]) for key in stratum}
        extremes = [key for key in stratum if any(relations[key].aggregates)]
        first = ""
        if extremes and not spills and (ordered := select_in_order(recursion)):
            name, waits = self._table(ordered)[0], f"c{len(kinds[stratum[0]])}"
            (value,) = (i for i, own in enumerate(relations[stratum[0]].aggregates) if own)
            first = f"SELECT * EXCLUDE ({waits}) FROM {name} WHERE c{value} IS NOT NULL"
            if not self.session.count(f"SELECT count(*) FROM {name} WHERE {waits} <> 0"):
                return {stratum[0]: (first, kinds[stratum[0]])}, []
        queries = self._to_fixed_point(recursion, first, spills=spills)
        # Demand stays as it was, for it explains the rows that were computed on its account.
        final = [key for key in stratum if key in extremes or key.endswith(WANTED) or not extremes]
        return {key: (queries[key], kinds[key]) for key in final}, extremes

    def _to_fixed_point(self, recursion: Recursion, first: str, *, spills: bool) -> dict[str, str]:
        """A query for each relation. A large recursion that is not linear runs in `Rounds`."""
        self._start_counting(recursion)
        if not spills and recursion.is_linear:
            return self._split(recursion, recursion.query(first))
        if not spills:
            self._new_sequence(TRIAL.sequence, TRIAL.spare)
            try:
                name, _ = self._table(recursion.query(is_trial=True))
                return {key: recursion.rows_of(key, name) for key in recursion.stratum}
            except QueryError as error:
                if not TRIAL.is_passed(error):
                    raise
            self._start_counting(recursion)
        rounds = Rounds(self.session, recursion, f"relation{next(self._numbers)}")
        if rounds.run(while_it_pays=not spills):
            return {key: f"FROM {table.name}" for key, table in rounds.known.items()}
        return self._split(recursion, recursion.query(known=rounds.known))

    def _split(self, recursion: Recursion, query: str) -> dict[str, str]:
        source = self._table(query)[0] if len(recursion.stratum) > 1 else f"({query})"
        return {key: recursion.rows_of(key, source) for key in recursion.stratum}

    def _start_counting(self, recursion: Recursion) -> None:
        for limit in LIMITS if recursion.may_not_end else ():
            self._new_sequence(limit.sequence, self._most(limit))

    def _new_sequence(self, name: str, most: int) -> None:
        self.session.execute(f"CREATE OR REPLACE TEMP SEQUENCE {name} MAXVALUE {most + 1}")

    def _fan(self, table: Table, column: int) -> float:
        """A table that grows is counted again when it has doubled."""
        key = table.name, column, int(table.rows).bit_length()
        if key not in self._fans:
            groups = f"SELECT CAST(count(*) AS DOUBLE) AS n FROM {table.name} GROUP BY c{column}"
            ((fan,),) = self.session.execute(f"SELECT sum(n * n) / sum(n) FROM ({groups})")
            self._fans[key] = fan or 1.0
        return self._fans[key]

    def _copy_lent(self) -> None:
        """DuckDB would hash an Arrow table again in each round, but its own only once."""
        for key, table in list(self.context.tables.items()):
            if table.name.startswith(_LENT):
                self._store(key, f"FROM {table.name}", table.kinds)

    def _most(self, limit: Limit) -> int:
        if self._max_iterations:
            return min(self._max_iterations, _UNLIMITED) if limit is ROUNDS else _UNLIMITED
        return limit.spare + limit.per_input_row * self._inputs

    def _explained(self, program: Datalog, stratum: list[str], error: QueryError) -> QueryError:
        relation = program.relations[stratum[0]]
        names = ", ".join(dict.fromkeys(program.relations[key].name for key in stratum))
        if limit := next((limit for limit in LIMITS if limit.is_passed(error)), None):
            work = f"{self._most(limit) * limit.unit:,} {limit.what}"
            reason = f"the recursion of {names} does not end: it still changes after {work}. "
            reason += "Bound it with a condition, or pass max_iterations if it needs longer"
        elif TOO_LONG in str(error):
            reason = f"the recursion of {names} makes ever longer values. "
            reason += "Bound it with a condition"
        elif "Type INT128" in str(error):
            reason = f"a sum in {names} is an integer of over 64 bits"
        elif _NO_MEMORY in str(error):
            reason = f"{names} does not fit in memory. Ask for a part of it, by giving a constant"
        else:
            reason = f"{names} cannot be computed: {str(error).splitlines()[0]}"
        return error_at(relation.place, reason)

    def _table(self, query: str, *, long: bool = False) -> tuple[str, int]:
        name = f"relation{next(self._numbers)}"
        return name, self.session.count(f"CREATE TEMP TABLE {name} AS {query}", long=long)

    def _store(self, key: str | Fragment | Property, query: str, kinds: tuple[Kind, ...]) -> Table:
        name, rows = self._table(query)
        self.context.tables[key] = Table(name, kinds, rows)
        return self.context.tables[key]

    def _fetch(self, query: str, kinds: tuple[Kind, ...]) -> pa.Table:
        return finished(self.session.fetch(query), kinds)

    @contextmanager
    def _calling(
        self, program: Datalog, functions: Mapping[str, Callable[..., Any]]
    ) -> Iterator[None]:
        expressions = (own for clause in program.all_clauses() for own in clause.expressions)
        inputs = (input for expression in expressions for input in expression.all_inputs())
        with ExitStack() as stack:
            for name in {input.function for input in inputs if isinstance(input, FunctionCall)}:
                self._functions[name] = own = f"registered_{uuid.uuid4().hex}"
                on_json = _on_json(name, functions[name], self._failures)
                stack.enter_context(self.session.function(own, on_json))
            yield


def _on_json(
    name: str, function: Callable[..., Any], failures: Failures
) -> Callable[[pa.ChunkedArray], pa.Array]:
    """For a column of lists of arguments. The result is null where the function declines."""

    @cache
    def call(*arguments: str | None) -> str | None:
        if None in arguments:  # one cannot be computed
            return None
        result = called(name, function, [json.loads(str(text)) for text in arguments])
        if isinstance(result, Failure):
            return failures.text(result)
        return None if isinstance(result, Decline) else expression_text(result)

    return lambda rows: pa.array([call(*row) for row in rows.to_pylist()], pa.string())
