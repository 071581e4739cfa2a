"""Computes expressions on columns of their inputs, each different row once."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.expressions.limits import UNREADABLE, UNUSUAL, only_compares
from loom.compile.expressions.translate import cannot_compute
from loom.graph.arrow_parts import ArrowPart
from loom.graph.arrow_values import coded, decoded, is_text, repeats_often, value_type
from loom.graph.bulk import NONE, Flags, Integers
from loom.graph.column import Column, ColumnPart, scattered
from loom.graph.json_text import TEXT, json_texts
from loom.language.expression import Expression
from loom.sql.failures import Failure, Failures
from loom.sql.run_expressions import Argument, Kinds, Task, Wanted, run_expressions
from loom.thresholds import FEW_VALUES, REMEMBERED_BYTES, REMEMBERED_ROWS, SHORT_ROWS
from loom.values import OPAQUE, expression_text

Given: TypeAlias = Column | Argument
"""An input's values. They become an Arrow array only if a statement has to run."""


@dataclass(frozen=True)
class Job:
    """An expression, with the values of each of its inputs."""

    expression: Expression
    given: Sequence[Given]
    rows: int

    @cached_property
    def arguments(self) -> list[Argument]:
        return [as_array(own) if isinstance(own, Column) else own for own in self.given]

    @property
    def kinds(self) -> Kinds:
        return tuple(own if isinstance(own, str) else own.type for own in self.arguments)

    @property
    def columns(self) -> list[pa.Array]:
        return [getattr(own, "storage", own) for own in self.arguments if not isinstance(own, str)]

    @cached_property
    def texts(self) -> list[tuple[str | None, ...]]:
        """Each row's inputs as JSON."""
        columns = [_texts(own, self.rows) for own in self.given]
        return list(zip(*columns, strict=True)) if columns else [()] * self.rows

    def take(self, rows: Integers) -> Job:
        given = [own if isinstance(own, str) else own.take(rows) for own in self.given]
        return Job(self.expression, given, len(rows))


class Truths(NamedTuple):
    """A row for which neither is set cannot be computed."""

    is_true: Flags
    is_false: Flags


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
        if isinstance(part, ArrowPart) and len(rows) > FEW_VALUES:
            texts = json_texts(part.taken(rows), expression_text)
        else:
            distinct, choice = part.distinct(rows)
            texts = pa.array(list(map(expression_text, distinct)), TEXT).take(choice)
        pieces.append((positions, texts))
    return pa.json_(TEXT).wrap_array(scattered(len(values), pieces, TEXT).fill_null("null"))


def truths(jobs: Sequence[Job]) -> list[Truths]:
    shortened = list(map(_shortened, jobs))
    jobs = [job for job, _ in shortened]
    results = [_remembered(job, Wanted.TRUTH) for job in jobs]
    unknown = [number for number, own in enumerate(results) if own is None]
    found = _run([jobs[number] for number in unknown], Wanted.TRUTH)
    for number, (columns, choice) in zip(unknown, found, strict=True):
        results[number] = codes = (
            columns["truth"].cast(pa.int8()).fill_null(NONE).to_numpy()[choice]
        )
        _remember(jobs[number], Wanted.TRUTH, codes.tolist)
    all_codes = (np.asarray(own)[rows] for own, (_, rows) in zip(results, shortened, strict=True))
    return [Truths(codes == 1, codes == 0) for codes in all_codes]


def failed_test(job: Job, rows: Flags, failures: Failures) -> Column:
    """For each of these rows that cannot be computed, a `Failure` if Python would have a value."""
    part = job.take(rows.nonzero()[0])
    # A missing key is common, and the query for failures is slow to plan.
    if only_compares(job.expression) and not any(map(_is_unusual, part.given)):
        return Column.assembled(part.rows, [])
    have_failed = _remembered(part, Wanted.FAILED_TEST)
    if have_failed is not None and not any(have_failed):
        return Column.assembled(part.rows, [])
    found = _failures(part, Wanted.FAILED_TEST, failures)
    _remember(part, Wanted.FAILED_TEST, found.present().tolist)
    return found


def _is_unusual(given: Given) -> bool:
    if isinstance(given, str):
        return bool(re.search(UNUSUAL, given))
    texts = as_json(given) if isinstance(given, Column) else given
    return bool(pc.match_substring_regex(texts.cast(TEXT), UNUSUAL).true_count)


def computed(jobs: Sequence[Job], failures: Failures) -> list[Column]:
    """The value for each row. It is absent where Python would raise, and may be a `Failure`."""
    shortened = list(map(_shortened, jobs))
    known = [_remembered(job, Wanted.VALUE) for job, _ in shortened]
    unknown = [job for (job, _), own in zip(shortened, known, strict=True) if own is None]
    found = iter(_run(unknown, Wanted.VALUE))
    results = []
    for (job, rows), own in zip(shortened, known, strict=True):
        values = _values(job, *next(found), failures) if own is None else Column.of(own)
        results.append(values.take(rows))
    return results


def _values(job: Job, columns: dict[str, pa.Array], choice: Integers, failures: Failures) -> Column:
    pieces = []
    for name, array in columns.items():
        if array.null_count == len(array):
            continue
        rows, array = _present(array)
        if name == "other":
            pieces.append((rows, _parsed(array, partial(_from_text, job.expression, failures))))
        else:
            pieces.append((rows, Column((ArrowPart(array),), np.arange(len(rows)))))
    values = Column.assembled(len(columns["other"]), pieces).take(choice)
    (missing,) = (values.codes == NONE).nonzero()
    if len(missing):
        reasons = _failures(job, Wanted.FAILED_VALUE, failures)
        return values.replaced(missing, reasons.take(missing))
    if sum(array.nbytes for array in (*columns.values(), *job.columns)) <= REMEMBERED_BYTES:
        _remember(job, Wanted.VALUE, values.to_list)
    return values


def _shortened(job: Job) -> tuple[Job, Integers | slice]:
    """A job for the different rows, which may be few enough to remember, and which each row is."""
    if job.rows > REMEMBERED_ROWS:
        samples, choice = _samples(job.columns, job.rows)
        if len(samples) < job.rows:
            return job.take(samples), choice
    return job, slice(None)


def _failures(job: Job, wanted: Wanted, failures: Failures) -> Column:
    ((columns, choice),) = _run([job], wanted)
    rows, texts = _present(columns["failure"])
    pieces = [(rows, _parsed(texts, failures.of))]
    return Column.assembled(len(columns["failure"]), pieces).take(choice)


@lru_cache(maxsize=1024)
def _known(shape: str, wanted: Wanted) -> dict[tuple[str | None, ...], Any]:
    return {}


def _texts(given: Given, rows: int) -> list[Any]:
    if isinstance(given, str):
        return [given] * rows
    if isinstance(given, Column) and rows <= FEW_VALUES:
        return list(map(expression_text, given.to_list()))
    array = as_json(given) if isinstance(given, Column) else given
    return array.storage.to_pylist()  # type: ignore[no-any-return]


def _remembered(job: Job, wanted: Wanted) -> list[Any] | None:
    """The result for each row, if all have been seen before."""
    known = _known(job.expression.shape, wanted)
    if job.rows > REMEMBERED_ROWS or not known:
        return None
    try:
        return list(map(known.__getitem__, job.texts))
    except KeyError:
        return None


def _remember(job: Job, wanted: Wanted, results: Callable[[], list[Any]]) -> None:
    if job.rows > REMEMBERED_ROWS:
        return
    known = _known(job.expression.shape, wanted)
    if len(known) > 8 * REMEMBERED_ROWS:
        known.clear()
    pairs = zip(job.texts, results(), strict=True)
    # A failure belongs to the evaluation that met it.
    known.update((row, result) for row, result in pairs if not isinstance(result, Failure))


def _run(jobs: Sequence[Job], wanted: Wanted) -> list[tuple[dict[str, pa.Array], Integers]]:
    """For each job its results, and which one each row has. Jobs that are alike share theirs."""
    if not jobs:
        return []
    alike: defaultdict[tuple[str, Kinds], list[int]] = defaultdict(list)
    for number, job in enumerate(jobs):
        alike[job.expression.shape, job.kinds].append(number)
    merged = [_merged([jobs[number] for number in numbers]) for numbers in alike.values()]

    # Short columns are padded to the longest, so the long ones go apart.
    columns: dict[int, dict[str, pa.Array]] = {}
    for is_long in (False, True):
        tasks = {n: t for n, (t, _) in enumerate(merged) if (t.rows > SHORT_ROWS) == is_long}
        if tasks:
            columns.update(zip(tasks, run_expressions([*tasks.values()], wanted), strict=True))

    results = {}
    for position, numbers in enumerate(alike.values()):
        choice, start = merged[position][1], 0
        for number in numbers:
            results[number] = columns[position], choice[start : start + jobs[number].rows]
            start += jobs[number].rows
    return [results[number] for number in range(len(jobs))]


def _merged(jobs: Sequence[Job]) -> tuple[Task, Integers]:
    """One task for the different rows of these jobs, and which of those each row is."""
    count = sum(job.rows for job in jobs)
    columns = [pa.concat_arrays(own) for own in zip(*(job.columns for job in jobs), strict=True)]
    samples, choice = _samples(columns, count)
    if len(samples) < count:
        columns = [array.take(samples) for array in columns]
    return Task(jobs[0].expression, jobs[0].kinds, columns, len(samples)), choice


def _present(array: pa.Array) -> tuple[Integers, pa.Array]:
    (rows,) = array.is_valid().to_numpy(zero_copy_only=False).nonzero()
    return rows, array.drop_null()


def _from_text(expression: Expression, failures: Failures, text: str) -> Any:
    if OPAQUE in text:
        return failures.of(cannot_compute(expression, UNREADABLE))
    return json.loads(text)


def _samples(columns: list[pa.Array], count: int) -> tuple[Integers, Integers]:
    """One of each set of equal rows if that is likely to pay, and each row's position there."""
    if not columns:
        return np.zeros(1, np.int64), np.zeros(count, np.int64)
    if count <= FEW_VALUES or not all(map(repeats_often, columns)):
        return np.arange(count), np.arange(count)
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
