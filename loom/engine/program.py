"""`Program`: a rule file, read and checked, which can rewrite or query any graph."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, overload

import pyarrow as pa

from loom.compile.datalog.stratify import check_stratified
from loom.compile.print_rule import print_clause, print_rule
from loom.compile.rule import Rule as LoweredRule
from loom.engine.convergence import Convergence
from loom.engine.datalog.answers import Answers
from loom.engine.datalog.facts import BodyFacts, checked_facts
from loom.engine.datalog.profile import cost_table
from loom.engine.datalog.solve import Solver
from loom.engine.datalog.why import Derivation, why
from loom.engine.file_rule import FileRule, pass_of
from loom.engine.functions import Functions, checked_functions
from loom.engine.misspelt_types import misspelt_types
from loom.engine.on_partitions import query_partitions, rewrite_partitions
from loom.engine.policy import IsoMatchPolicy
from loom.engine.rewrite_stored import rewrite_stored
from loom.engine.rules import Rule
from loom.engine.runner import Runner, RunnerResult, Watchers, check_iterations
from loom.engine.saturation.saturate import Saturation, saturate
from loom.engine.saturation.theory import effects_in, theory_of
from loom.engine.why_not import WhyNot, why_not
from loom.errors import (
    ArgumentError,
    ArgumentTypeError,
    RewriteError,
    UnknownNameError,
    did_you_mean,
)
from loom.graph.dialect import dialect_of
from loom.graph.host import host_of
from loom.interrupts import interruptible
from loom.language.clauses import Relation
from loom.language.read_clauses import add_goal
from loom.language.statements import RuleStatement, read_source, read_statements
from loom.language.tokens import Source, tokenize
from loom.sql.corpus.partitioned import Partitioned
from loom.sql.database import Database


class Program:
    """Rules and relations from text. Its expressions may call the `functions` by name."""

    def __init__(self, text: str, functions: Functions | None = None) -> None:
        if not isinstance(text, str):
            advice = "; for a file, use Program.read" * isinstance(text, os.PathLike)
            raise ArgumentTypeError(f"a program is text, not {type(text).__name__}{advice}")
        self._load(Source(text.removeprefix("\ufeff")), functions)

    @classmethod
    def read(cls, path: str | os.PathLike[str], functions: Functions | None = None) -> Program:
        """The program in a UTF-8 file. Its `use` statements name files from that one's folder."""
        program = cls.__new__(cls)
        program._load(read_source(Path(path).expanduser()), functions)
        return program

    @property
    def rules(self) -> list[Rule]:
        """Its rules in order, for a `Runner`."""
        return [*self._rules(None)]

    def rewrite(
        self,
        graph: Any,
        params: Mapping[str, Any] | None = None,
        max_iterations: int | None = None,
        *,
        facts: Mapping[str, Any] | None = None,
        only: Collection[str] | None = None,
        graphs: Iterable[str] | str | None = None,
        dry_run: bool = False,
        output: str | os.PathLike[str] | None = None,
    ) -> RunnerResult:
        """Apply the rules in order, in rounds, until none changes the graph. All or nothing.

        The result is that of `Runner.execute`, and so is the meaning of `max_iterations`. Without
        that, rules that never settle raise `RewriteError`. `only` names the rules to apply.

        Of a `Database`, all graphs are rewritten, or those that `graphs` names. The result's
        `graphs` then says how often each rule fired in each and its bodies.
        With `dry_run`, nothing is stored.
        A `SparkCorpus` stays as it is: its rewritten graphs go to the new folder `output`.
        """
        if isinstance(graph, Partitioned):
            options: dict[str, Any] = {"facts": facts, "only": only, "dry_run": dry_run}
            work = partial(self.rewrite, params=params, max_iterations=max_iterations, **options)
            return rewrite_partitions(graph, work, graphs, output, dry_run=dry_run)
        if output is not None:
            raise ArgumentError("output is for a SparkCorpus; other graphs are rewritten in place")
        if isinstance(graph, Database):
            check_iterations(max_iterations)
            rules, statements = self._rules(params, facts, only), self._statements.rules

            def body_rules() -> list[FileRule]:
                return self._rules(params, self._facts_in_bodies(facts), only)

            with interruptible():
                return rewrite_stored(
                    graph, graphs, rules, body_rules, statements, max_iterations, dry_run=dry_run
                )
        if graphs is not None or dry_run:
            raise ArgumentError("graphs and dry_run are for rewriting a Database")
        return self._rewrite(Runner(snapshot=False), graph, params, max_iterations, facts, only)

    def saturate(
        self,
        graph: Any,
        params: Mapping[str, Any] | None = None,
        max_nodes: int | None = None,
        max_iterations: int | None = None,
        *,
        facts: Mapping[str, Any] | None = None,
    ) -> Saturation:
        """Take the rules for equalities, and put the cheapest equal form in place of the graph.

        Reaching a limit is no error: the best form so far is written. All or nothing.
        """
        if isinstance(graph, Database | Partitioned):
            raise ArgumentTypeError("saturate takes one graph, such as db[name]")
        check_iterations(max_iterations)
        check_iterations(max_nodes, "max_nodes")
        theory = theory_of(self._statements, params, self._functions)
        host = host_of(graph)
        host.require_writable()
        if (dialect := dialect_of(host.graph)) and dialect.placement:
            raise ArgumentError("an e-graph has no blocks, and this graph has; use rewrite")
        for message in misspelt_types(host, self._statements.rules):
            warnings.warn(message, UserWarning, stacklevel=2)
        with interruptible(), host.store.lock:
            effects = effects_in(self._solver(graph, facts, params, None), self._statements.datalog)
            return saturate(host, theory, effects, max_nodes, max_iterations)

    @overload
    def query(
        self,
        graph: Any,
        relation: str,
        facts: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        max_iterations: int | None = None,
    ) -> pa.Table: ...

    @overload
    def query(
        self,
        graph: Any,
        relation: list[str] | tuple[str, ...],
        facts: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        max_iterations: int | None = None,
    ) -> dict[str, pa.Table]: ...

    def query(
        self,
        graph: Any,
        relation: str | Sequence[str],
        facts: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        max_iterations: int | None = None,
    ) -> Any:
        """The sorted rows of a relation, such as `reach`, or those that fit `reach(17, v)`.

        For a list of those, it gives a dict of tables from one evaluation.
        `graph` may also be a `Database`, or None. `facts` has the rows of each `input`.
        For a `SparkCorpus`, the rows are a DataFrame, in no particular order.
        """
        goals = _listed(relation)
        if isinstance(graph, Partitioned):
            query = partial(self.query, facts=facts, params=params, max_iterations=max_iterations)
            tables = [query_partitions(graph, partial(query, relation=goal)) for goal in goals]
        else:
            tables = self._answers(self._solver(graph, facts, params, max_iterations), goals)
        return tables[0] if isinstance(relation, str) else dict(zip(goals, tables, strict=True))

    def profile(
        self,
        graph: Any,
        relation: str | Sequence[str],
        facts: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        max_iterations: int | None = None,
    ) -> pa.Table:
        """Run a query, and give each clause's time, rounds and rows. The slowest comes first."""
        solver = self._solver(graph, facts, params, max_iterations)
        solver.costs = []
        self._answers(solver, _listed(relation))
        return cost_table(solver.costs)

    def why(
        self,
        graph: Any,
        relation: str,
        row: Sequence[Any],
        facts: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
    ) -> Derivation:
        """The clauses and facts that give a row of a relation, in as few steps as there are."""
        if isinstance(graph, Database):
            raise ArgumentTypeError("why takes one graph of a database, such as db[name]")
        columns = [name for name in self._relation(relation).columns if name != "#"]
        values = tuple(row) if isinstance(row, tuple | list) else (row,)
        if len(values) != len(columns):
            raise ArgumentError(f"{relation}({', '.join(columns)}) has no row like {row!r}")
        solver = self._solver(graph, facts, params, None)
        return why(solver, self._statements.datalog, relation, values)

    def why_not(
        self,
        graph: Any,
        rule: str,
        params: Mapping[str, Any] | None = None,
        *,
        limit: int = 5,
        facts: Mapping[str, Any] | None = None,
    ) -> WhyNot:
        """Up to `limit` of the places where the rule nearly applies, each with what fails there."""
        statement = self._rule(rule)
        select, where, unless, rewrite = statement.sides
        options = {"where": where or None, "unless": unless, "rewrite": rewrite, "params": params}
        with interruptible():
            return why_not(
                graph,
                select,
                IsoMatchPolicy(),
                limit=limit,
                safe=statement.is_safe,
                functions=self._all_functions(facts),
                **options,
            )

    def explain(self, params: Mapping[str, Any] | None = None) -> str:
        """Each rule and clause as the engine sees it: its atoms, its conditions and its actions."""
        blocks = []
        for statement in self._directions():
            rule = pass_of(statement, params, self._functions)
            lowered = LoweredRule(rule.search.body, rule.actions)
            blocks.append("\n".join([f"rule {statement.name}", *print_rule(lowered)]))
        program = self._statements.datalog
        for clause in program.all_clauses():
            lines = print_clause(clause, program, params)
            blocks.append("\n".join([f"clause at {clause.place.line}", *lines]))
        return "\n\n".join(blocks)

    def _load(self, source: Source, functions: Functions | None) -> None:
        self._functions = checked_functions(functions)
        self._statements = read_statements(source, self._functions)
        check_stratified(self._statements.datalog)
        for statement in self._directions():
            try:
                pass_of(statement, _AnyParams(), self._functions)
            except (RewriteError, ArgumentError) as error:
                raise statement.place.error(str(error)) from None

    def _directions(self) -> list[RuleStatement]:
        return [own for statement in self._statements.rules for own in statement.directions]

    def _answers(self, solver: Solver, goals: Sequence[str]) -> list[pa.Table]:
        program, keys = self._statements.datalog.copy(), []
        for text in goals:
            goal = tokenize(Source(text.strip().removesuffix(".")))
            if goal.kind(0) == "name":
                self._relation(goal.word(0))
            is_whole = goal.text in program.clauses and not isinstance(solver.subject, Database)
            keys.append(goal.text if is_whole else add_goal(program, goal, self._functions))
        return solver.answers(program, keys) if keys else []

    def _rule(self, name: str) -> RuleStatement:
        """The first of that name."""
        by_name = {statement.name: statement for statement in reversed(self._statements.rules)}
        if name not in by_name:
            raise UnknownNameError(f"there is no rule named {name!r}{did_you_mean(name, by_name)}")
        return by_name[name]

    def _relation(self, name: str) -> Relation:
        relations = {
            k: own for k, own in self._statements.datalog.relations.items() if "#" not in k
        }
        if name not in relations:
            raise UnknownNameError(f"there is no relation {name!r}{did_you_mean(name, relations)}")
        return relations[name]

    def _solver(
        self, graph: Any, facts: Any, params: Mapping[str, Any] | None, max_iterations: int | None
    ) -> Solver:
        check_iterations(max_iterations)
        facts = checked_facts(self._statements.datalog, facts)
        solver = Solver(Solver.subject_of(graph), facts, params, self._functions, max_iterations)
        solver.body_facts = self._facts_in_bodies(facts)
        return solver

    def _facts_in_bodies(self, facts: Mapping[str, Any] | None) -> Mapping[str, Any]:
        asked = (question.asked for question in self._statements.questions.values())
        return BodyFacts(self._statements.datalog, asked, facts or {})

    def _all_functions(self, facts: Mapping[str, Any] | None) -> Functions:
        """The registered ones, and one for each question that a rule asks of the relations."""
        program, questions = self._statements.datalog, self._statements.questions
        answers = Answers(program, self._functions, checked_facts(program, facts))
        return {**self._functions, **{k: answers.function_for(own) for k, own in questions.items()}}

    def _rules(
        self,
        params: Mapping[str, Any] | None,
        facts: Mapping[str, Any] | None = None,
        only: Collection[str] | None = None,
    ) -> list[FileRule]:
        functions, statements = self._all_functions(facts), self._statements.rules
        if only is not None:
            names = {self._rule(name).name for name in ([only] if isinstance(only, str) else only)}
            statements = [statement for statement in statements if statement.name in names]
        for statement in (statement for statement in statements if statement.reverse):
            raise statement.place.error(
                "a rule with `<->` would never settle; use saturate, or --saturate in the shell"
            )
        return [FileRule(statement, params, functions) for statement in statements]

    def _rewrite(
        self,
        runner: Runner,
        graph: Any,
        params: Mapping[str, Any] | None,
        max_iterations: int | None,
        facts: Mapping[str, Any] | None = None,
        only: Collection[str] | None = None,
    ) -> RunnerResult:
        host = host_of(graph)
        host.require_writable()
        for rule in self._rules(params, facts, only):
            runner.add_rule(rule)
        for message in misspelt_types(host, self._statements.rules):
            warnings.warn(message, UserWarning, stacklevel=3)
        with host.single_transaction():
            watch = None if max_iterations else Convergence(host)
            return runner._execute(graph, host, max_iterations, program=Watchers(after_round=watch))


def _listed(relation: str | Sequence[str]) -> list[str]:
    goals = list(relation) if isinstance(relation, list | tuple) else [relation]
    texts = [goal for goal in goals if isinstance(goal, str)]
    if len(texts) < len(goals):
        raise ArgumentTypeError(f"name the relation by a string, not {relation!r}")
    return texts


class _AnyParams(dict[str, Any]):
    """For checking a rule before its parameters are known."""

    def __bool__(self) -> bool:
        return True

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> int:
        return 0
