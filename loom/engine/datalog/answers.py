"""Answers a rule's questions about relations, for all of a pass's matches at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from loom.engine.datalog.solve import Solver
from loom.engine.evaluate import BulkFunction, Functions
from loom.graph.arrow_parts import ArrowPart
from loom.graph.bulk import NONE, Integers, row_ranks
from loom.graph.column import Column
from loom.graph.delta import Changes, Store
from loom.graph.host import Host
from loom.language.clauses import Datalog
from loom.language.questions import Question
from loom.sql.datalog.columns import Values, from_properties

_FEW = 8
"""With matches for less than one vertex in so many, only what those need is computed."""


class _Known(NamedTuple):
    changes: Changes
    asked: list[Integers]
    rows: pa.Table


class Answers:
    """Keeps the last answer to each question, for as long as its graph does not change."""

    def __init__(self, program: Datalog, functions: Functions, facts: Mapping[str, Any]) -> None:
        self._program, self._functions, self._facts = program, functions, facts
        self._known: WeakKeyDictionary[Store, dict[str, _Known]] = WeakKeyDictionary()

    def function_for(self, question: Question) -> BulkFunction:
        def answer(host: Host, params: Mapping[str, Any], arguments: Sequence[Column]) -> Column:
            asked = list(map(_vertices, arguments))
            table = self._rows(question, host, params, asked)
            rows = _first_rows([c.to_numpy() for c in table.columns[: len(asked)]], asked)
            if question.column is None:
                return Column.of([False, True]).take((rows != NONE).astype(np.int64))
            return Column((ArrowPart(table[question.column].combine_chunks()),), rows)

        return BulkFunction(answer)

    def _rows(
        self, question: Question, host: Host, params: Mapping[str, Any], asked: list[Integers]
    ) -> pa.Table:
        known = self._known.setdefault(store := host.store, {})
        last = known.get(question.relation)
        if last is None or last.changes or NONE in _first_rows(last.asked, asked):
            is_bound = np.all([column != NONE for column in asked], 0)
            given = {question.asked: [Values(pa.array(c[is_bound]), "whole") for c in asked]}
            solver = Solver(host, self._facts, params, self._functions, given=given)
            few = [question.asked] * (_FEW * len(asked[0]) < store.vertex_count)
            rows = solver.answer(self._program.needed_by(question.relation), question.relation, few)
            last = known[question.relation] = _Known(store.watch(), asked, rows)
        return last.rows


def _vertices(column: Column) -> Integers:
    vertices, is_there = np.full(len(column), NONE), column.present()
    if is_there.any():
        vertices[is_there] = from_properties(column.take(is_there)).array.to_numpy()
    return vertices


def _first_rows(table: Sequence[Integers], wanted: Sequence[Integers]) -> Integers:
    """For each wanted row, the first of the table that equals it, or NONE."""
    count = len(table[0])
    both = (
        np.concatenate([a, b], dtype=np.int64, casting="unsafe") + 1
        for a, b in zip(table, wanted, strict=True)
    )
    ranks = row_ranks(*both)
    firsts = np.full(len(ranks), NONE)
    firsts[ranks[:count][::-1]] = np.arange(count)[::-1]
    return firsts[ranks[count:]]
