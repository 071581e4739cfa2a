"""Computes a program's relations, one stratum after another, as temporary tables."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from loom.compile.datalog.check_extremes import not_monotone, select_rivals, select_underived
from loom.compile.datalog.count_work import LIMITS, TOO_LONG
from loom.compile.datalog.infer_kinds import Kinds, Surprise
from loom.compile.datalog.kinds import Kind
from loom.compile.datalog.push_demand import WANTED
from loom.compile.datalog.select_clause import error_at
from loom.compile.datalog.select_recursion import Recursion
from loom.compile.datalog.select_relation import select_edges, select_relation
from loom.compile.datalog.stratify import is_recursive, strata
from loom.errors import QueryError
from loom.language.clauses import Clause, Datalog, Relation
from loom.sql.datalog.columns import finished
from loom.sql.datalog.fixed_point import FixedPoint, allowed, rounds_run
from loom.sql.datalog.functions import calling
from loom.sql.datalog.graph_algorithms import graph_aggregate
from loom.sql.datalog.workspace import Workspace
from loom.sql.failures import FailedExpression, Failures
from loom.threads import beside

_NO_MEMORY = "out of memory"


class ClauseCost(NamedTuple):
    clause: Clause
    seconds: float
    """Of the clause alone, on the final rows of the relations that it reads."""
    rounds: int
    rows: int


class _Planned(NamedTuple):
    queries: dict[str, tuple[str, tuple[Kind, ...]]]
    """A relation that reads a recursive aggregate before its final value is left out."""
    unchecked: Sequence[str] = ()
    """The recursive aggregates that may not be monotone."""


class Evaluation:
    def __init__(
        self, workspace: Workspace, max_iterations: int | None, costs: list[ClauseCost] | None
    ) -> None:
        """If there is a list of `costs`, each clause is measured and added to it."""
        self._workspace, self._max_iterations, self._costs = workspace, max_iterations, costs
        self._session, self._context = workspace.session, workspace.context
        self._failures = Failures()

    def run(
        self, program: Datalog, goals: Sequence[str], functions: Mapping[str, Callable[..., Any]]
    ) -> list[pa.Table]:
        """The rows of each goal, sorted."""
        session, context = self._session, self._context
        with (
            session.optimizers.tuned("scan"),
            calling(session, program, functions, self._failures) as context.functions,
            session.cancellable() as context.is_cancelled,
            beside(partial(self._run, program, goals), stop=session.cancel) as result,
        ):
            return result()

    def _run(self, program: Datalog, goals: Sequence[str]) -> list[pa.Table]:
        for stratum in (order := strata(program)):
            is_result = stratum == order[-1] == list(goals) and self._costs is None
            if (result := self._compute(program, stratum, is_result=is_result)) is not None:
                return [result]
        tables = map(self._context.tables.__getitem__, goals)
        return [self._fetch(f"FROM {table.name}", table.kinds) for table in tables]

    def _compute(
        self, program: Datalog, stratum: list[str], *, is_result: bool = False
    ) -> pa.Table | None:
        """Store the stratum's relations as tables. With `is_result`, return the rows instead."""
        kinds, spills = Kinds(program, stratum, self._context), False
        # Each further turn has widened a column's kind, or is the one that spills.
        while True:
            try:
                planned = self._planned(program, stratum, kinds, spills=spills)
                if is_result and not planned.unchecked:
                    return self._fetch(*planned.queries[stratum[0]])
                for key, (query, columns) in planned.queries.items():
                    self._workspace.store(key, query, columns)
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
        if self._costs is not None:
            rounds = max(1, rounds_run(self._session)) if is_recursive(program, stratum) else 1
        left_out = {key: program.clauses[key] for key in stratum if key not in planned.queries}
        rest = Datalog(program.relations, left_out)
        for part in strata(rest):
            self._compute(rest, part)
        for key in planned.unchecked:
            self._check_aggregate(program.relations[key], key, kinds)
        if self._costs is not None:
            clauses = (clause for clause in kinds.clauses if clause.relation not in left_out)
            self._costs += [self._cost(program, clause, kinds, rounds) for clause in clauses]
        return None

    def _planned(
        self, program: Datalog, stratum: list[str], kinds: Kinds, *, spills: bool
    ) -> _Planned:
        key, relation = stratum[0], program.relations[stratum[0]]
        if relation.is_of_graph:
            query, own = select_edges(relation, kinds, self._context)
            if len(edges := self._session.fetch(query)):
                columns = graph_aggregate(relation.aggregates[-1], edges)
                query = f"FROM {self._workspace.lend(columns)}"
            return _Planned({key: (query, own)})
        if not is_recursive(program, stratum):
            return _Planned({key: select_relation(relation, kinds.clauses, kinds, self._context)})

        recursion = Recursion(program, stratum, kinds, self._context)
        fixed_point = FixedPoint(self._workspace, recursion, self._max_iterations)
        queries = fixed_point.queries(spills=spills)
        aggregated = [key for key in stratum if any(program.relations[key].aggregates)]
        # Demand stays as it was, for it explains the rows that were computed on its account.
        final = [k for k in stratum if k in aggregated or k.endswith(WANTED) or not aggregated]
        own_queries = {key: (queries[key], tuple(kinds.of[key])) for key in final}
        unchecked = [key for key in aggregated if not program.relations[key].counts_steps]
        return _Planned(own_queries, () if fixed_point.is_monotone else unchecked)

    def _check_aggregate(self, relation: Relation, key: str, kinds: Kinds) -> None:
        underived, rows = self._workspace.table(
            select_underived(relation, key, kinds, self._context)
        )
        if not rows:
            return

        def gives_rivals(clause: Clause) -> bool:
            rivals = select_rivals(relation, clause, underived, kinds, self._context)
            return bool(self._workspace.table(rivals)[1])

        stratum = {clause.relation for clause in kinds.clauses}
        suspects = [own for own in kinds.clauses if own.relation == key and own.calls(stratum)]
        raise not_monotone(relation, next(filter(gives_rivals, suspects), suspects[0]))

    def _cost(self, program: Datalog, clause: Clause, kinds: Kinds, rounds: int) -> ClauseCost:
        relation = program.relations[clause.relation]
        plain = replace(relation, aggregates=("",) * len(relation.columns))
        query, _ = select_relation(plain, [clause], kinds, self._context)
        start = time.perf_counter()
        rows = self._session.count(f"SELECT count(*) FROM ({query})")
        seconds = time.perf_counter() - start
        return ClauseCost(clause, seconds, rounds if clause.calls(kinds.of) else 1, rows)

    def _explained(self, program: Datalog, stratum: list[str], error: QueryError) -> QueryError:
        relation = program.relations[stratum[0]]
        names = ", ".join(dict.fromkeys(program.relations[key].name for key in stratum))
        if limit := next((limit for limit in LIMITS if limit.is_passed(error)), None):
            most = allowed(limit, self._workspace.inputs, self._max_iterations)
            work = f"{most * limit.unit:,} {limit.what}"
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

    def _fetch(self, query: str, kinds: tuple[Kind, ...]) -> pa.Table:
        return finished(self._session.fetch(query), kinds)
