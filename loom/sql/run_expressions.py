"""Runs many expressions in one statement, each on columns of its own.

DuckDB takes about a millisecond for a statement however few its rows, and a rule set has dozens of
expressions in each round.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import lru_cache
from itertools import count
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from loom.compile.expressions import formula
from loom.compile.expressions.dynamic import Dynamic, constant, from_json, from_outcome
from loom.compile.expressions.formula import Maybe, both, column, make, op, when
from loom.compile.expressions.spellings import DUCKDB
from loom.compile.expressions.translate import translate, translate_test
from loom.language.expression import Expression, FunctionCall, Input
from loom.sql.session import parsed, scratch_session
from loom.thresholds import LONG_EXPRESSION_ROWS
from loom.values import OPAQUE

Argument: TypeAlias = pa.Array | str
"""An input's values, as `as_array` gives them, or the JSON of one value for all rows."""

Kinds: TypeAlias = tuple[pa.DataType | str, ...]
"""For each input of an expression, the type of its column or else its one value."""

_INPUTS = "inputs"
_BATCH_ROWS = 1 << 15
"""DuckDB gives each batch to one thread."""
_numbers = count()


class Wanted(Enum):
    """Failures have a query of their own, as it is slow to plan and few rows need it."""

    TRUTH = "whether it is true; NULL where it cannot be computed"
    VALUE = "a column for each kind of value"
    FAILED_TEST = "the failure that leaves it neither true nor false"
    FAILED_VALUE = "the failure that leaves it no value"


class Task(NamedTuple):
    """`columns` has one for each input that is no constant, and `rows` is their length."""

    expression: Expression
    kinds: Kinds
    columns: Sequence[pa.Array]
    rows: int


class _Compiled(NamedTuple):
    inputs: tuple[str, ...]
    results: tuple[tuple[str, str, Maybe], ...]
    """What each result is called, its column, and its formula."""


def run_expressions(tasks: Sequence[Task], wanted: Wanted) -> list[dict[str, pa.Array]]:
    """The result columns of each task. No two tasks have the same expression and kinds."""
    compiled = tuple(_compiled(task.expression, task.kinds, wanted) for task in tasks)
    length = max(task.rows for task in tasks)
    inputs = {"nothing": pa.nulls(length, pa.bool_())}
    for task, own in zip(tasks, compiled, strict=True):
        for name, array in zip(own.inputs, task.columns, strict=True):
            inputs[name] = pa.concat_arrays([array, pa.nulls(length - len(array), array.type)])
    table = pa.table(inputs)
    table = pa.Table.from_batches(table.to_batches(_BATCH_ROWS), table.schema)
    session = scratch_session()
    view = f"{_INPUTS}_{wanted.name}"  # changing a view's columns costs a statement
    with session.show({view: table}):
        found = session.fetch(parsed(_select(compiled, view)), long=length > LONG_EXPRESSION_ROWS)
    return [
        {label: found[name][: task.rows].combine_chunks() for label, name, _ in own.results}
        for task, own in zip(tasks, compiled, strict=True)
    ]


def condition_sql(condition: Expression) -> str:
    """The query that tests it, where `inputs` has a column of JSON for each value that it reads."""
    given = {_key(own): from_json(column(f"c{i}")) for i, own in enumerate(condition.inputs)}
    holds = translate_test(condition, lambda input: given[_key(input)]).truth
    return f"-- where {condition.text!r}\n" + formula.select({"holds": holds}, _INPUTS, DUCKDB)


@lru_cache(maxsize=512)
def _select(compiled: tuple[_Compiled, ...], view: str) -> str:
    columns = {name: result for own in compiled for _, name, result in own.results}
    return formula.select(columns, view, DUCKDB)


@lru_cache(maxsize=4096)
def _compiled(expression: Expression, kinds: Kinds, wanted: Wanted) -> _Compiled:
    prefix = f"e{next(_numbers)}"
    names: list[str] = []
    given = {}
    for input, kind in zip(expression.inputs, kinds, strict=True):
        if isinstance(kind, str):
            given[_key(input)] = _constant(kind)
        else:
            names.append(f"{prefix}_{len(names)}")
            given[_key(input)] = _from_column(input, kind, names[-1])
    read = translate_test if wanted in (Wanted.TRUTH, Wanted.FAILED_TEST) else translate
    results = _results(read(expression, lambda input: given[_key(input)]), wanted)
    columns = tuple((label, f"{prefix}_{label}", result) for label, result in results.items())
    return _Compiled(tuple(names), columns)


def _results(value: Dynamic, wanted: Wanted) -> Mapping[str, Maybe]:
    if wanted is Wanted.TRUTH:
        return {"truth": value.truth or make("CAST(NULL AS BOOLEAN)")}
    if wanted is not Wanted.VALUE:
        return {"failure": value.failure or make("no_text")}
    # Plain values come back in their own types, and only the others as JSON.
    plain = {"whole": op("small", value.whole), "real": value.real, "string": value.string}
    facets = {name: facet for name, facet in plain.items() if facet is not None}
    is_other = both(*(op("({0} IS NULL)", facet) for facet in facets.values()))
    return {**facets, "other": when(is_other, value.json) or make("no_text")}


def _key(input: Input) -> tuple[type, Input]:
    return type(input), input


def _constant(text: str) -> Dynamic:
    return from_json(formula.literal(text)) if OPAQUE in text else constant(json.loads(text))


def _from_column(input: Input, kind: pa.DataType, name: str) -> Dynamic:
    if isinstance(input, FunctionCall):
        return from_outcome(column(name))
    if isinstance(kind, pa.JsonType):
        return from_json(column(name))
    if kind == pa.int64():
        return Dynamic(whole=op("whole", column(name)), bits=64)
    return Dynamic(string=column(name))
