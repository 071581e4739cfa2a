"""Conditions and computed values for many matches: inputs are gathered, and SQL does the rest."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Bindings, Lists, Values
from loom.errors import ArgumentError, ArgumentTypeError, Decline
from loom.graph.arrow_parts import ArrowPart
from loom.graph.bulk import NONE, Flags, Integers, distinct, positions_in, run_starts, sort_order
from loom.graph.column import Column, Objects
from loom.graph.dialect import Dialect, dialect_of
from loom.graph.host import Host
from loom.graph.json_text import TEXT
from loom.graph.operands import degrees
from loom.graph.tracked import plain_copy
from loom.language.expression import (
    CONTENT_KEY,
    INPUTS_KEY,
    Expression,
    FunctionCall,
    Input,
    Parameter,
    Read,
)
from loom.language.questions import WHETHER
from loom.language.read_expression import LAZY_KEY
from loom.language.selection import Condition
from loom.sql import compute
from loom.sql.failures import Failure, Failures, called
from loom.thresholds import FEW_VALUES, WORTH_A_STATEMENT
from loom.values import ABSENT, expression_text, output_keys

Functions: TypeAlias = Mapping[str, Callable[..., Any]]

Tests: TypeAlias = tuple[Sequence[Condition], Bindings]

RESULTS = "_results"


class Computed(NamedTuple):
    """`values` is absent where there is nothing to write, and so wherever `fails` is set."""

    values: Column
    fails: Flags
    cause: str = ""
    """Why a registered function declined."""


@dataclass
class BulkFunction:
    """In place of a registered function: it is given the graph, the parameters and all rows."""

    of_columns: Callable[[Host, Mapping[str, Any], Sequence[Column]], Column]
    is_local: bool
    """Whether its result depends only on the properties of the vertex that it is given."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise ArgumentError("a relation can only be asked about a graph")


class Parameters(dict[str, Any]):
    """The caller's, and behind those the dialect's."""

    def __init__(self, host: Host | None, given: Mapping[str, Any] | None) -> None:
        if not isinstance(given, Mapping | None):
            raise ArgumentTypeError(f"params must be a dict, not {type(given).__name__}")
        dialect = dialect_of(host.graph) if host else None
        super().__init__({**(dialect.params() if dialect else {}), **(given or {})})

    def __missing__(self, name: str) -> Any:
        raise ArgumentError(f"an expression uses ${name}, but params has no {name!r}")


def checked_functions(functions: Functions | None) -> Functions:
    if functions is None:
        return {}
    if not isinstance(functions, Mapping):
        raise ArgumentTypeError(f"functions must be a dict, not {type(functions).__name__}")
    for name, function in functions.items():
        if not isinstance(name, str) or not callable(function):
            raise ArgumentTypeError(
                f"functions must map names to functions, not {name!r} to {function!r}"
            )
    return dict(functions)


class Evaluator:
    """Reads one graph, which must not change meanwhile."""

    def __init__(self, host: Host, params: Mapping[str, Any] | None, functions: Functions) -> None:
        self.host, self._given, self._functions = host, params or {}, functions
        self._failures = Failures()
        self.unsettled: list[Integers] = []
        """A vertex of each match that has had an answer which a change anywhere may alter."""
        self.current: Expression | None = None
        """The one whose failure it last looked for, and so has raised if it has."""
        self.bytes_made = 0
        """About how large the values are that it has computed."""
        self.last_decline = ""
        """Why a registered function declined most recently."""

    @cached_property
    def dialect(self) -> Dialect | None:
        return dialect_of(self.host.graph)

    @cached_property
    def _content(self) -> Callable[[int], str | None]:
        return cache((self.dialect or Dialect(self.host.graph)).content)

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

    def without_namesakes(
        self, found: Bindings, operators: Iterable[str], reads: Iterable[Read]
    ) -> Bindings:
        """The matches whose operators are the dialect's own, or have had their namespace read."""
        if not (len(found) and self.dialect and (key := self.dialect.namespace_key)):
            return found
        columns = np.array([found.value(name).vertices for name in operators], np.int64)
        vertices = distinct(columns.ravel())
        props = self.host.store.props(vertices)
        spaces, choice = props.get((key,)).distinct()
        is_foreign = np.array([isinstance(s, str) and s != "" for s in spaces], bool)[choice]
        if not is_foreign.any():
            return found
        known, (types, choice) = self.dialect.known_types(), props.get(("_type",)).distinct()
        is_foreign &= np.array([isinstance(t, str) and t in known for t in types], bool)[choice]
        is_refused = is_foreign[positions_in(vertices, columns.ravel())].reshape(columns.shape)
        for read in (read for read in reads if read.key == (key,)):
            is_refused &= columns != found.value(read.name).vertices
        return found.take(~is_refused.any(0))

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
            return Computed(self._read(_renamed(input, names), found), none)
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
                known[read] = self._array(read, found)
            return known[read]

        return list(map(argument, expression.inputs))

    def _results(self, results: Column) -> pa.Array:
        """A function's, as JSON or the text of a failure."""
        texts = pc.if_else(results.present(), compute.as_json(results).storage, None)
        if (is_failed := _failed(results)).any():
            failures = list(map(self._failures.text, results.take(is_failed).to_list()))
            texts = pc.replace_with_mask(texts, pa.array(is_failed), pa.array(failures, TEXT))
        return pa.json_(TEXT).wrap_array(texts)

    def _array(self, read: Read, found: Bindings) -> compute.Given:
        if read.kind == "count" or read.name not in found.lists:
            return self._read(read, found)
        lists = found.lists[read.name]
        texts = compute.as_json(self._of_values(read, lists.flat()[1])).storage
        listed = pa.LargeListArray.from_arrays(np.append(0, lists.sizes.cumsum()), texts)
        pieces = ("[", pc.binary_join(listed, pa.scalar(",", TEXT)), "]", "")
        arguments = [pa.scalar(p, TEXT) if isinstance(p, str) else p for p in pieces]
        return pa.json_(TEXT).wrap_array(pc.binary_join_element_wise(*arguments))

    def _read(self, read: Read, found: Bindings) -> Column:
        if read.name not in found.lists:
            return self._of_values(read, found.value(read.name))
        lists = found.lists[read.name]
        if read.kind == "count":
            return _integers(lists.sizes)
        return _listed(lists, self._of_values(read, lists.flat()[1]))

    def _of_values(self, read: Read, values: Values) -> Column:
        (rows,) = (values.vertices != NONE).nonzero()
        if len(rows) < len(values.vertices):
            pieces = [(rows, self._of_values(read, values.take(rows)))]
            return Column.assembled(len(values.vertices), pieces)
        store, (vertices, outputs) = self.host.store, values
        if read.kind == "degree":
            known = distinct(vertices)
            return _integers(degrees(store, known, read.key[0])[positions_in(known, vertices)])
        if not read.key:
            return _integers(vertices)
        if read.key == (LAZY_KEY,) and self.dialect:
            return _for_each_distinct(
                self.dialect.tensor, [_integers(vertices), _integers(outputs)]
            )
        if read.key == (CONTENT_KEY,):
            known = distinct(vertices)
            texts = [self._content(vertex) for (vertex,) in self.host.visit([known])]
            return Column.of(texts).take(positions_in(known, vertices))
        if read.key == (INPUTS_KEY,):
            known = distinct(vertices)
            inputs = list(map(sorted, store.inputs(known).lists()))
            return Column.of(inputs).take(positions_in(known, vertices))
        props = store.props(vertices)
        column = props.get(read.key)
        if outputs.any() and read.key[0] in output_keys(self.host.graph.pmap):
            for output in distinct(outputs[outputs > 0]).tolist():
                (rows,) = (outputs == output).nonzero()
                column = column.replaced(rows, props.take(rows).get((RESULTS, output, *read.key)))
        return column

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
            _for_each_distinct(result, columns) if columns else Column.repeated(result(), len(rows))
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


def _integers(numbers: Integers) -> Column:
    if len(numbers) <= FEW_VALUES:
        return Column.of(numbers.tolist())
    return Column((ArrowPart(pa.array(numbers)),), np.arange(len(numbers)))


def _listed(lists: Lists, items: Column) -> Column:
    flat = [None if item is ABSENT else item for item in items.to_list()]
    stops = lists.sizes.cumsum().tolist()
    return Column.of([flat[start:stop] for start, stop in zip([0, *stops], stops, strict=False)])


def _for_each_distinct(function: Callable[..., Any], columns: Sequence[Column]) -> Column:
    """The function of each row. Rows that are known to be alike share a call."""
    values, choices = zip(*(column.distinct() for column in columns), strict=True)
    order = sort_order(*choices)
    is_first = run_starts(*(choice[order] for choice in choices))
    picked = (
        [own[i] for i in c[order[is_first]].tolist()]
        for own, c in zip(values, choices, strict=True)
    )
    rows = np.empty(len(order), np.int64)
    rows[order] = is_first.cumsum() - 1
    return Column.of(list(map(function, *picked))).take(rows)
