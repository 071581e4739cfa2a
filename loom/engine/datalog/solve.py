"""From a program and its goal to rows: plan it, give it its inputs, and run it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.compile.datalog.find_region import find_region
from loom.compile.datalog.linearize import linearize
from loom.compile.datalog.per_graph import GRAPH, per_graph
from loom.compile.datalog.push_demand import push_demand
from loom.compile.datalog.select_clause import Property, property_read
from loom.compile.datalog.split_parts import split_parts
from loom.engine.datalog.facts import given_columns
from loom.engine.datalog.memory_sources import add_memory_sources
from loom.engine.functions import Functions, Parameters
from loom.errors import ArgumentError, QueryError
from loom.graph.bulk import NO_IDS, Integers, distinct
from loom.graph.host import Host, host_of
from loom.graph.memory import MemoryStore
from loom.interrupts import interruptible
from loom.language.clauses import Column, Datalog, Fragment
from loom.language.expression import Expression, Parameter
from loom.sql.database import Database
from loom.sql.datalog.columns import Values
from loom.sql.datalog.evaluation import ClauseCost, Evaluation
from loom.sql.datalog.stored_sources import add_stored_sources
from loom.sql.datalog.symbols import Coded
from loom.sql.datalog.workspace import Workspace
from loom.sql.dialect_groups import stored_groups
from loom.sql.neighbourhood import reached_from
from loom.sql.session import own_session
from loom.sql.stored.rows import GraphRows
from loom.threads import Job, race
from loom.thresholds import HEAD_START_SECONDS


class Task(NamedTuple):
    program: Datalog
    goals: Sequence[str]


class Solved(NamedTuple):
    task: Task
    tables: list[pa.Table]
    costs: list[ClauseCost]


@dataclass
class Solver:
    """Works on a graph's host, on a whole database, or with None on facts alone."""

    subject: Host | Database | None
    facts: Mapping[str, Any]
    params: Mapping[str, Any] | None
    functions: Functions
    max_iterations: int | None = None
    given: dict[str, list[Values]] = field(default_factory=dict)
    """The rows of given relations, as far as they are known."""
    graphs: tuple[int, ...] | None = None
    """Of a database, the numbers of those to read if not all."""
    costs: list[ClauseCost] | None = None
    """If it is a list, each clause is measured and added to it."""
    body_facts: Mapping[str, Any] = field(default_factory=dict)
    """What stands for `facts` in the bodies of a database's models."""

    @staticmethod
    def subject_of(graph: Any) -> Host | Database | None:
        return graph if graph is None or isinstance(graph, Database) else host_of(graph)

    def answers(
        self, program: Datalog, goals: Sequence[str], few: Sequence[str] = ()
    ) -> list[pa.Table]:
        """The rows of each goal, from one evaluation."""
        program = program.needed_by(*goals)
        with_none = self.given_with_none(program)
        programs = push_demand(linearize(program), goals, with_none, few=few)
        programs = list(map(split_parts, programs))
        if isinstance(self.subject, Database):
            programs = [per_graph(own, goals) for own in programs]
            tables = self._of_each_graph(programs, goals)
        else:
            tables = self.rows([Task(own, goals) for own in programs]).tables
        columns = (programs[0].relations[goal].columns for goal in goals)
        return list(map(_named, tables, columns))

    def rows(self, tasks: Sequence[Task]) -> Solved:
        """Of one task, or of the quicker of two."""
        with interruptible(), self._job(tasks[0]) as first:
            if len(tasks) == 1:
                solved = first.work()
            else:
                solved = race(first, self._job(tasks[1]), HEAD_START_SECONDS)
        if self.costs is not None:
            self.costs += solved.costs
        return solved

    def _of_each_graph(self, programs: list[Datalog], goals: Sequence[str]) -> list[pa.Table]:
        assert isinstance(self.subject, Database)
        names, tasks = self.subject._names(), [Task(own, goals) for own in programs]
        solvers = self._by_dialect(programs[0], names)
        groups = [part.rows(tasks).tables for own in solvers for part in own._by_facts(names)]
        tables = map(_joined, zip(*groups, strict=True))
        return [self.subject._with_names(table, names) for table in tables]

    @contextmanager
    def _job(self, task: Task) -> Iterator[Job[Solved]]:
        program = task.program.needed_by(*task.goals)
        self._read_given(program)
        coded = Coded(program, self.given)
        with self._workspace(program) as workspace:

            def work() -> Solved:
                for key, columns in coded.given.items():
                    workspace.add_columns(key, columns, is_set=False)
                costs = None if self.costs is None else list[ClauseCost]()
                evaluation = Evaluation(workspace, self.max_iterations, costs)
                tables = evaluation.run(coded.program, task.goals, self.functions)
                return Solved(task, list(map(coded.decoded, task.goals, tables)), costs or [])

            yield Job(work, workspace.session.cancel)

    def given_with_none(self, program: Datalog) -> set[Column]:
        self._read_given(program)
        return {
            (key, position)
            for key, columns in self.given.items()
            for position, column in enumerate(columns)
            if column.array.null_count
        }

    def _read_given(self, program: Datalog) -> None:
        for key, relation in program.relations.items():
            if key not in program.clauses and key not in self.given:
                self.given[key] = given_columns(relation, self.facts)

    def _by_dialect(self, program: Datalog, names: Mapping[int, str]) -> Iterator[Solver]:
        """One for each group of a database's graphs whose dialects give the same parameters."""
        assert isinstance(self.subject, Database)
        expressions = (own for clause in program.all_clauses() for own in clause.expressions)
        inputs = (input for expression in expressions for input in expression.all_inputs())
        wanted = {input.name for input in inputs if isinstance(input, Parameter)}
        params = Parameters(None, self.params)
        groups: list[tuple[Any, Mapping[str, Any]]] = [(None, params)]
        if not wanted <= params.keys():
            tables = self.subject._tables(None)
            with closing(tables.session):
                found = stored_groups(tables, params, wanted)
            groups = [
                (getattr(own.layout, "graphs", None), setting.params) for own, setting in found
            ]
        for numbers, own in groups:
            yield replace(self, params=own)._only(numbers, names)

    def _by_facts(self, names: Mapping[int, str]) -> Iterator[Solver]:
        """One for the main graphs and one for the bodies, if those have other facts."""
        assert isinstance(self.subject, Database)
        numbers = set(self.given[GRAPH][0].array.to_pylist())
        bodies = numbers & self.subject._body_numbers()
        inputs = self.given.keys() & set(self.body_facts) if bodies else ()
        differing = {name for name in inputs if self.body_facts[name] is not self.facts[name]}
        if not differing:
            yield self
            return
        if main_graphs := numbers - bodies:
            yield self._only(main_graphs, names)
        given = {key: columns for key, columns in self.given.items() if key not in differing}
        yield replace(self, facts=self.body_facts, given=given)._only(bodies, names)

    def _only(self, numbers: Collection[int] | None, names: Mapping[int, str]) -> Solver:
        """For these graphs of the database. None stands for all."""
        graphs = None if numbers is None else tuple(sorted(numbers))
        column = Values(pa.array([*(numbers or names)], pa.int64()), "whole")
        return replace(self, given={**self.given, GRAPH: [column]}, graphs=graphs)

    @contextmanager
    def _workspace(self, program: Datalog) -> Iterator[Workspace]:
        """One that has been given the parts of the graph that the program reads."""
        subject, sources = self.subject, list(dict.fromkeys(_sources(program)))
        params = Parameters(subject if isinstance(subject, Host) else None, self.params)
        if isinstance(subject, Database):
            tables = subject._tables_of(self.graphs)
            with closing(tables.session):
                workspace = Workspace(tables.session, params)
                add_stored_sources(workspace, tables, sources, params, with_graph=True)
                tables.session.execute("COMMIT")
                yield workspace
            return
        store = subject.store if subject else None
        # Inside a transaction, do not open a session on the database: it would not see the
        # uncommitted rows. Nor run on the transaction's session, as a failed statement ends it.
        is_stored = isinstance(store, GraphRows) and not store.in_transaction
        with closing(store.catalog.session() if is_stored else own_session()) as session:  # type: ignore[union-attr]
            workspace = Workspace(session, params)
            if isinstance(store, GraphRows):
                with store.lock:
                    tables = store.tables(several=True)
                    tables = tables._replace(session=session) if is_stored else tables
                    add_stored_sources(workspace, tables, sources, params, with_graph=False)
            elif subject and isinstance(store, MemoryStore):
                with store.lock:
                    region = self._region(program, store, params) if sources else NO_IDS
                    add_memory_sources(workspace, subject, sources, params, region)
            else:
                _refuse_patterns(program)
            yield workspace

    def _region(self, program: Datalog, store: MemoryStore, params: Parameters) -> Integers | None:
        if (region := find_region(program)) is None:
            return None
        starts = [NO_IDS]
        for origin in filter(None, region.starts):
            if isinstance(origin, Expression):
                own = origin.whole_input
                value = params[own.name] if isinstance(own, Parameter) else _literal(origin)
                is_number = isinstance(value, Real) and abs(float(value)) < 2**63
                starts.append(np.array([value] * bool(is_number), np.int64))
            elif (column := self.given[origin[0]][origin[1]]).kind == "real":
                return None
            elif column.kind == "whole":
                starts.append(column.array.drop_null().to_numpy())
        return reached_from(
            store, distinct(*starts), forward=region.forward, backward=region.backward
        )


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    """One relation's rows from several groups of graphs, in the order of the graphs."""
    if len(tables) == 1 or not any(map(len, tables)):
        return tables[0]

    def typed(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        """A column without values has a type by chance, which must not clash with another's."""
        return pa.nulls(len(column)) if column.null_count == len(column) else column

    names = tables[0].column_names
    parts = [pa.table(list(map(typed, table.columns)), names) for table in tables]
    try:
        return pa.concat_tables(parts, promote_options="permissive").sort_by(names[0])
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise QueryError(f"a column has other kinds of value in some graphs: {error}") from None


def _literal(expression: Expression) -> Any:
    assert isinstance(expression.tree, ast.Constant)
    return expression.tree.value


def _sources(program: Datalog) -> Iterator[Fragment | Property]:
    for clause in program.all_clauses():
        yield from (atom.relation for atom in clause.atoms if not isinstance(atom.relation, str))
        reads = (read for expression in clause.expressions for read in expression.reads)
        yield from (property_read(clause, read) for read in reads if read.key)


def _refuse_patterns(program: Datalog) -> None:
    for atom in (atom for clause in program.all_clauses() for atom in clause.atoms):
        if not isinstance(atom.relation, str):
            raise ArgumentError(str(atom.place.error("this reads a graph, but none was given")))


def _named(table: pa.Table, columns: Sequence[str]) -> pa.Table:
    """A relation without columns has one row if it holds."""
    return table.rename_columns(list(columns)).select([name for name in columns if name != "#"])
