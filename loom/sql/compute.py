"""Runs expressions in DuckDB, on columns of their inputs."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.expressions import formula
from loom.compile.expressions.dynamic import (
    Dynamic,
    constant,
    from_json,
    from_outcome,
    may_all_hold,
)
from loom.compile.expressions.formula import (
    FALSE,
    Maybe,
    both,
    column,
    first,
    make,
    op,
    when,
)
from loom.compile.expressions.limits import UNREADABLE
from loom.compile.expressions.spellings import DUCKDB
from loom.compile.expressions.translate import cannot_compute, translate, translate_test
from loom.graph.arrow_parts import ArrowPart
from loom.graph.arrow_values import coded, decoded, is_text, repeats_often, value_type
from loom.graph.bulk import Flags, Integers
from loom.graph.column import FEW, Column, ColumnPart, scattered
from loom.graph.json_text import TEXT, json_texts
from loom.language.expression import Expression, FunctionCall, Input
from loom.sql.failures import Failures
from loom.sql.session import parsed, scratch_session
from loom.values import OPAQUE, expression_text

Argument: TypeAlias = pa.Array | str
"""An input's values, as `as_array` gives them, or the JSON of one value for all rows."""

Arguments: TypeAlias = Sequence[Sequence[Argument]]
"""For each of some expressions, an argument for each of its inputs."""

_Kinds: TypeAlias = tuple[tuple[tuple[str, str], ...], ...]

_INPUTS = "inputs"
_BATCH_ROWS = 1 << 15
"""DuckDB gives each batch to one thread."""
_LONG_ROWS = 100_000
_REMEMBERED_ROWS = 2048


class _Wanted(Enum):
    """Failures have a query of their own, as it is slow to plan and few rows need it."""

    TRUTH = "whether all hold; NULL where one cannot be computed"
    FAILED_TEST = "the failure that decides whether all hold"
    VALUE = "the value of one"
    FAILED_VALUE = "the failure that leaves it no value"


def as_array(values: Column) -> pa.Array:
    """Integers or strings if all values are, or else JSON, with `null` for an absent one.

    The SQL for one kind of value is far shorter than that for any, and so is quicker to plan.
    """
    if len(values) and values.present().all():
        pieces = []
        for part, positions, rows in values.groups():
            if (array := _plain_array(part, rows)) is None:
                return as_json(values)
            pieces.append((positions, array))
        if len(kinds := {array.type for _, array in pieces}) == 1:
            return scattered(len(values), pieces, kinds.pop())
    return as_json(values)


def as_json(values: Column) -> pa.Array:
    pieces = []
    for part, positions, rows in values.groups():
        if isinstance(part, ArrowPart) and len(rows) > FEW:
            texts = json_texts(part.taken(rows), expression_text)
        else:
            distinct, choice = part.distinct(rows)
            texts = pa.array(list(map(expression_text, distinct)), TEXT).take(choice)
        pieces.append((positions, texts))
    return pa.json_(TEXT).wrap_array(scattered(len(values), pieces, TEXT).fill_null("null"))


def holding(
    conditions: Sequence[Expression], arguments: Arguments, count: int, failures: Failures
) -> Flags:
    """The rows for which all the conditions are true."""
    if count > _REMEMBERED_ROWS:
        return _holding(conditions, arguments, count, failures)
    # For a few rows the cost is that of planning, which rows that were seen before can spare.
    given = [argument for own in arguments for argument in own]
    known = _known(tuple(conditions), tuple(a if isinstance(a, str) else a.type for a in given))
    columns = [getattr(a, "storage", a).to_pylist() for a in given if not isinstance(a, str)]
    rows = list(zip(*columns, strict=True)) if columns else [()] * count
    flags = list(map(known.get, rows))
    if None in flags:
        flags = _holding(conditions, arguments, count, failures).tolist()
        if len(known) > _REMEMBERED_ROWS:
            known.clear()
        known.update(zip(rows, flags, strict=True))
    return np.array(flags, bool)


@lru_cache(maxsize=256)
def _known(conditions: tuple[Expression, ...], kinds: tuple[Any, ...]) -> dict[Any, bool]:
    return {}


def _holding(
    conditions: Sequence[Expression], arguments: Arguments, count: int, failures: Failures
) -> Flags:
    table, choice = _run(tuple(conditions), arguments, count, _Wanted.TRUTH)
    if table[0].null_count:
        texts = _run(tuple(conditions), arguments, count, _Wanted.FAILED_TEST)[0][0].drop_null()
        if len(texts):
            raise failures.of(texts[0].as_py()).error
    flags: Flags = table[0].fill_null(False).to_numpy()
    return flags[choice]


def computed(
    expression: Expression, arguments: Sequence[Argument], count: int, failures: Failures
) -> Column:
    """The value for each row. It is absent where Python would raise, and may be a `Failure`."""
    table, choice = _run((expression,), [arguments], count, _Wanted.VALUE)
    pieces = []
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        rows, array = _present(chunks)
        if name == "other":
            pieces.append((rows, _parsed(array, partial(_from_text, expression, failures))))
        elif len(rows):
            pieces.append((rows, Column((ArrowPart(array),), np.arange(len(rows)))))
    if sum(len(rows) for rows, _ in pieces) < len(table):
        rows, texts = _present(_run((expression,), [arguments], count, _Wanted.FAILED_VALUE)[0][0])
        pieces.append((rows, _parsed(texts, failures.of)))
    return Column.assembled(len(table), pieces).take(choice)


def _present(chunks: pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    array = chunks.combine_chunks()
    (rows,) = array.is_valid().to_numpy(zero_copy_only=False).nonzero()
    return rows, array.drop_null()


def _from_text(expression: Expression, failures: Failures, text: str) -> Any:
    if OPAQUE in text:
        return failures.of(cannot_compute(expression, UNREADABLE))
    return json.loads(text)


def condition_sql(condition: Expression) -> str:
    """The query that tests it, where `inputs` has a column of JSON for each value that it reads."""
    kinds = tuple(("json", f"c{i}") for i in range(len(condition.inputs)))
    return f"-- where {condition.text!r}\n" + _generate((condition,), (kinds,), _Wanted.TRUTH)


def _run(
    expressions: tuple[Expression, ...], arguments: Arguments, count: int, wanted: _Wanted
) -> tuple[pa.Table, Integers | slice]:
    """Results, and which one each row has. Rows that are alike are computed once."""
    arrays = {id(a): a for own in arguments for a in own if not isinstance(a, str)}
    names = {key: f"c{position}" for position, key in enumerate(arrays)}
    kinds = tuple(
        tuple(("constant", a) if isinstance(a, str) else (_kind(a), names[id(a)]) for a in own)
        for own in arguments
    )
    columns = [getattr(array, "storage", array) for array in arrays.values()]
    samples, choice = _samples(columns, count)
    if samples is not None:
        columns = [array.take(samples) for array in columns]
    table = pa.table(columns or [pa.array([0])], names=list(names.values()) or ["c0"])
    table = pa.Table.from_batches(table.to_batches(_BATCH_ROWS), table.schema)
    session = scratch_session()
    # A view for each choice of columns, since changing one's columns costs a statement.
    view = "_".join([_INPUTS, *(str(field.type)[0] for field in table.schema)])
    sql = _generate(expressions, kinds, wanted, view)
    with session.show({view: table}):
        return session.fetch(parsed(sql), long=len(table) > _LONG_ROWS), choice


def _samples(columns: list[pa.Array], count: int) -> tuple[Integers | None, Integers | slice]:
    """Pick one of each set of equal rows, so that each result is computed once.

    Returns the picked rows, and each row's position among them. If that is unlikely to save time,
    returns None and a slice of all rows.
    """
    if not columns:
        return None, np.zeros(count, np.int64)
    # Integers are quicker to compute with than to sort out.
    if count <= FEW or all(c.type == pa.int64() for c in columns):
        return None, slice(None)
    if not all(map(repeats_often, columns)):
        return None, slice(None)
    choice, size = np.zeros(count, np.int64), 1
    for array in map(coded, columns):
        choice += array.indices.cast(pa.int64()).fill_null(len(array.dictionary)).to_numpy() * size
        if len(columns) > 1 or array.null_count:
            array = coded(pa.array(choice))
            choice = array.indices.to_numpy().astype(np.int64)
        size = len(array.dictionary)
    samples = np.empty(size, np.int64)
    samples[choice] = np.arange(count)
    return samples, choice


@lru_cache(maxsize=1024)
def _generate(
    expressions: tuple[Expression, ...], kinds: _Kinds, wanted: _Wanted, view: str = _INPUTS
) -> str:
    is_test = wanted in (_Wanted.TRUTH, _Wanted.FAILED_TEST)
    values = []
    for expression, own in zip(expressions, kinds, strict=True):
        given = {_key(i): _given(i, *kind) for i, kind in zip(expression.inputs, own, strict=True)}
        read = translate_test if is_test else translate
        values.append(read(expression, lambda input, given=given: given[_key(input)]))  # type: ignore[misc]
    if wanted is _Wanted.VALUE:
        return formula.select(_facets(values[0]), view, DUCKDB)
    failure = first(*(value.failure for value in values))
    if wanted is _Wanted.TRUTH:
        holds = both(*(value.truth or make("NULL") for value in values))
        holds = first(holds, FALSE) if failure is None else holds
        return formula.select({"holds": op("CAST({0} AS BOOLEAN)", holds)}, view, DUCKDB)
    if is_test:
        failure = when(may_all_hold(values), failure)
    return formula.select({"failure": failure or make("no_text")}, view, DUCKDB)


def _facets(value: Dynamic) -> Mapping[str, Maybe]:
    """Plain values come back in their own types, and only the others as JSON."""
    plain = {"whole": op("small", value.whole), "real": value.real, "string": value.string}
    tests = [op("({0} IS NULL)", facet) for facet in plain.values() if facet is not None]
    facets = {**plain, "other": when(both(*tests), value.json)}
    return {name: facet for name, facet in facets.items() if facet} or {"other": None}


def _key(input: Input) -> tuple[type, Input]:
    return type(input), input


def _given(input: Input, kind: str, text: str) -> Dynamic:
    if kind == "constant":
        return (
            constant(json.loads(text)) if OPAQUE not in text else from_json(formula.literal(text))
        )
    if isinstance(input, FunctionCall):
        return from_outcome(column(text))
    if kind == "json":
        return from_json(column(text))
    return (
        Dynamic(whole=op("whole", column(text)), bits=64)
        if kind == "whole"
        else Dynamic(string=column(text))
    )


def _kind(array: pa.Array) -> str:
    if isinstance(array.type, pa.JsonType):
        return "json"
    return "whole" if array.type == pa.int64() else "string"


def _plain_array(part: ColumnPart, rows: Integers) -> pa.Array | None:
    """The values as 64-bit integers or as text, if either holds them all."""
    if isinstance(part, ArrowPart):
        array = part.taken(rows)
        kind = None if array.null_count else _plain_type(value_type(array.type))
        return None if kind is None else decoded(array).cast(kind)
    distinct, choice = part.distinct(rows)
    kinds = set(map(type, distinct))
    if kinds == {int} or kinds == {str}:
        with suppress(OverflowError, UnicodeEncodeError):
            return pa.array(distinct, pa.int64() if int in kinds else TEXT).take(choice)
    return None


def _plain_type(kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return pa.int64()
    return TEXT if is_text(kind) else None


def _parsed(texts: pa.Array, value: Callable[[str], Any]) -> Column:
    found = pc.dictionary_encode(texts)
    values = list(map(value, found.dictionary.to_pylist()))
    return Column.of(values).take(found.indices.to_numpy().astype(np.int64))
