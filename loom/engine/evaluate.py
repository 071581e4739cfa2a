"""Conditions and computed values for many matches: inputs are gathered, and SQL does the rest."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Bindings
from loom.engine.functions import BulkFunction, Functions, Parameters
from loom.engine.read_values import ValueReader, for_each_distinct
from loom.errors import Decline
from loom.graph.arrow_parts import ArrowPart
from loom.graph.bulk import Flags, Integers
from loom.graph.column import Column, Objects
from loom.graph.dialect import Dialect
from loom.graph.host import Host
from loom.graph.json_text import TEXT
from loom.graph.tracked import plain_copy
from loom.language.expression import (
    Expression,
    FunctionCall,
    Input,
    Parameter,
    Read,
)
from loom.language.questions import WHETHER
from loom.language.selection import Condition
from loom.sql import compute
from loom.sql.failures import Failure, Failures, called
from loom.thresholds import WORTH_A_STATEMENT
from loom.values import ABSENT, expression_text

Tests: TypeAlias = tuple[Sequence[Condition], Bindings]


class Computed(NamedTuple):
    """`values` is absent where there is nothing to write, and so wherever `fails` is set."""

    values: Column
    fails: Flags
    cause: str = ""
    """Why a registered function declined."""


class Evaluator:
    """Reads one graph, which must not change meanwhile."""

    def __init__(
        self,
        host: Host,
        params: Mapping[str, Any] | None,
        functions: Functions,
        reader: ValueReader | None = None,
    ) -> None:
        self.host, self._given, self._functions = host, params or {}, functions
        self._reader = reader or ValueReader(host)
        self._failures = Failures()
        self.unsettled: list[Integers] = []
        """A vertex of each match that has had an answer which a change anywhere may alter."""
        self.current: Expression | None = None
        """The one whose failure it last looked for, and so has raised if it has."""
        self.bytes_made = 0
        """About how large the values are that it has computed."""
        self.last_decline = ""
        """Why a registered function declined most recently."""

    @property
    def dialect(self) -> Dialect | None:
        return self._reader.dialect

    def require_params(self, expressions: Iterable[Expression]) -> None:
        for input in (input for expression in expressions for input in expression.all_inputs()):
            if isinstance(input, Parameter):
                self._parameter(input.name)

    def passing(self, conditions: Sequence[Condition], found: Bindings) -> Bindings:
        return self.passing_each([(conditions, found)])[0]

    def passing_each(self, jobs: Sequence[Tests]) -> list[Bindings]:
        """The matches for which all hold. Those that call Python see only what passed the rest."""
        waiting = [sorted(own, key=lambda test: test.expression.calls_python) for own, _ in jobs]
        results = [found for _, found in jobs]
        # Each turn takes at least one condition off each job.
        while active := [job for job, own in enumerate(waiting) if own and len(results[job])]:
            turn = []
            for job in active:
                count = _next_together(waiting[job], len(results[job]))
                turn.append((waiting[job][:count], results[job]))
                del waiting[job][:count]
            answers = self._holding_each(turn)
            for job, (_, found), holds in zip(active, turn, answers, strict=True):
                if not holds.all():
                    results[job] = found.take(holds)
        return results

    def holding(self, conditions: Sequence[Condition], found: Bindings) -> Flags:
        return self._holding_each([(conditions, found)])[0]

    def _holding_each(self, jobs: Sequence[Tests]) -> list[Flags]:
        answers, tests = [], []
        for conditions, found in jobs:
            holds, own = np.ones(len(found), bool), []
            known: dict[Read, compute.Given] = {}
            for condition in conditions:
                if (flags := self._answered(condition, found)) is not None:
                    holds &= flags
                else:
                    arguments = self._arguments(*condition, found, known)
                    own.append(compute.Job(condition.expression, arguments, len(found)))
            answers.append(holds)
            tests.append(own)
        truths = iter(compute.truths([test for own in tests for test in own]))
        return [
            self._all_true(holds, [(test, next(truths)) for test in own])
            for holds, own in zip(answers, tests, strict=True)
        ]

    def _all_true(self, holds: Flags, tests: Sequence[tuple[compute.Job, compute.Truths]]) -> Flags:
        """A failure raises, unless another test refuses the row anyway."""
        for _, truths in tests:
            holds &= ~truths.is_false
        failures = Column.assembled(len(holds), [])
        for test, truths in tests:
            if (is_open := holds & ~truths.is_true).any():
                found = compute.failed_test(test, is_open, self._failures)
                self.current = test.expression
                failures = failures.replaced(is_open.nonzero()[0], found)
                holds[is_open] = found.present()
        if failures.parts:
            _raise_first(failures.take(holds))
        return holds

    def _answered(self, condition: Condition, found: Bindings) -> Flags | None:
        """Whether a relation holds, or does not, is known without a further statement."""
        tree = condition.expression.tree
        is_negated = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
        call = getattr(getattr(tree, "operand", None) if is_negated else tree, "input", None)
        if isinstance(call, FunctionCall) and call.function.endswith(WHETHER):
            values, choice = self._call(call, found, condition.values).distinct()
            return np.array([(value is True) != is_negated for value in values])[choice]
        return None

    def computed(
        self, expression: Expression, found: Bindings, names: Mapping[str, str] = {}
    ) -> Computed:
        return self.computed_each([(Condition(expression, names), found)])[0]

    def computed_each(self, jobs: Sequence[tuple[Condition, Bindings]]) -> list[Computed]:
        results = self._outcomes(jobs)
        for (condition, _), computed in zip(jobs, results, strict=True):
            self.current = condition.expression
            _raise_first(computed.values)
        return results

    def within_limits(self, jobs: Sequence[tuple[Condition, Bindings]]) -> list[Computed]:
        """Like `computed_each`, but a value beyond the limits of expressions only fails."""
        results = []
        for values, fails, cause in self._outcomes(jobs):
            is_failed = _failed(values)
            for failure in values.take(is_failed).to_list():
                if not failure.is_limit:
                    raise failure.error
                cause = "it passes a limit of expressions"
            results.append(Computed(values, fails | is_failed, cause))
        return results

    def _outcomes(self, jobs: Sequence[tuple[Condition, Bindings]]) -> list[Computed]:
        """Some values may be a `Failure`."""
        direct = [self._direct(*condition, found) for condition, found in jobs]
        rest = [
            compute.Job(condition.expression, self._arguments(*condition, found, {}), len(found))
            for (condition, found), own in zip(jobs, direct, strict=True)
            if own is None
        ]
        columns = compute.computed(rest, self._failures)
        self.bytes_made += sum(map(_size_of, columns))
        computed = (Computed(values, ~values.present()) for values in columns)
        return [own or next(computed) for own in direct]

    def _direct(
        self, expression: Expression, names: Mapping[str, str], found: Bindings
    ) -> Computed | None:
        """A value that is only read or handed on needs no SQL, and may be of any type."""
        input, none = expression.whole_input, np.zeros(len(found), bool)
        if isinstance(expression.tree, ast.Constant):
            return Computed(Column.repeated(plain_copy(expression.tree.value), len(found)), none)
        if isinstance(input, Parameter):
            value = plain_copy(self._parameter(input.name))
            return Computed(Column.repeated(value, len(found)), none)
        if isinstance(input, Read):
            return Computed(self._reader.read(_renamed(input, names), found), none)
        if isinstance(input, FunctionCall):
            self.last_decline = ""
            values = self._call(input, found, names)
            self.bytes_made += _size_of(values)
            return Computed(values, ~values.present(), self.last_decline)
        return None if len(found) else Computed(Column.of([]), none)

    def _arguments(
        self,
        expression: Expression,
        names: Mapping[str, str],
        found: Bindings,
        known: dict[Read, compute.Given],
    ) -> list[compute.Given]:
        def argument(input: Input) -> compute.Given:
            if isinstance(input, Parameter):
                return expression_text(self._parameter(input.name))
            if isinstance(input, FunctionCall):
                return self._results(self._call(input, found, names))
            if (read := _renamed(input, names)) not in known:
                known[read] = self._reader.argument(read, found)
            return known[read]

        return list(map(argument, expression.inputs))

    def _results(self, results: Column) -> pa.Array:
        """A function's, as JSON or the text of a failure."""
        texts = pc.if_else(results.present(), compute.as_json(results).storage, None)
        if (is_failed := _failed(results)).any():
            failures = list(map(self._failures.text, results.take(is_failed).to_list()))
            texts = pc.replace_with_mask(texts, pa.array(is_failed), pa.array(failures, TEXT))
        return pa.json_(TEXT).wrap_array(texts)

    def _call(self, call: FunctionCall, found: Bindings, names: Mapping[str, str]) -> Column:
        """Absent where an argument cannot be computed, or the function declines."""
        function = self._functions[call.function]
        if isinstance(function, BulkFunction) and not function.is_local:
            self.unsettled.append(found.columns[0])

        def result(*arguments: Any) -> Any:
            for failure in (own for own in arguments if isinstance(own, Failure)):
                return failure
            outcome = called(call.function, function, list(map(plain_copy, arguments)))
            if isinstance(outcome, Decline):
                cause = f": {outcome}" if outcome.args else ""
                self.last_decline = f"{call.function} declined{cause}"
                return ABSENT
            return outcome

        arguments = self._outcomes([(Condition(own, names), found) for own in call.arguments])
        if isinstance(function, BulkFunction):
            return function.of_columns(self.host, self._given, [own.values for own in arguments])
        (rows,) = (
            ~np.any([np.zeros(len(found), bool), *(a.fails for a in arguments)], 0)
        ).nonzero()
        columns = [argument.values.take(rows) for argument in arguments]
        results = (
            for_each_distinct(result, columns) if columns else Column.repeated(result(), len(rows))
        )
        return Column.assembled(len(found), [(rows, results)])

    def _parameter(self, name: str) -> Any:
        return (self._given if name in self._given else Parameters(self.host, None))[name]


def _next_together(conditions: Sequence[Condition], rows: int) -> int:
    """How many of the conditions to test at once."""
    if rows >= WORTH_A_STATEMENT:
        return 1
    return max(1, sum(not condition.expression.calls_python for condition in conditions))


def _raise_first(values: Column) -> None:
    for row in _failed(values).nonzero()[0][:1]:
        raise values.take(slice(row, row + 1)).to_list()[0].error


def _size_of(values: Column) -> int:
    size = 0
    for part in values.parts:
        if isinstance(part, ArrowPart):
            size += part.array.nbytes
        elif isinstance(part, Objects):
            size += sum(_nested_size(item) for item in part.items)
    return size


def _nested_size(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 8 + sum(map(_nested_size, value))
    return 8 + len(value) if isinstance(value, str) else 8


def _failed(values: Column) -> Flags:
    flags = np.zeros(len(values), bool)
    for part, positions, rows in values.groups():
        if isinstance(part, Objects):
            distinct_values, choice = part.distinct(rows)
            flags[positions] = np.array([type(v) is Failure for v in distinct_values])[choice]
    return flags


def _renamed(read: Read, names: Mapping[str, str]) -> Read:
    return read._replace(name=names.get(read.name, read.name))
