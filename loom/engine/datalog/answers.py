"""Answers a rule's questions about relations, for all of a pass's matches at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from loom.compile.datalog.find_local import is_local
from loom.engine.datalog.solve import Solver
from loom.engine.functions import BulkFunction, Functions
from loom.graph.arrow_parts import ArrowPart
from loom.graph.bulk import NONE, Integers, distinct, integers, positions_in, row_ranks
from loom.graph.column import Column
from loom.graph.delta import Store
from loom.graph.host import Host
from loom.language.clauses import Datalog
from loom.language.questions import Question
from loom.sql.datalog.columns import Values, from_properties
from loom.thresholds import FEW_VALUES, VERTICES_PER_EVALUATION, VERTICES_PER_QUESTION
from loom.values import ABSENT


class _Known:
    """The rows for what was asked, for as long as changes to the graph leave them true."""

    def __init__(self, store: Store, asked: list[Integers], rows: pa.Table, is_local: bool) -> None:
        self.rows = rows
        self.evaluations = 1
        self._changes = store.watch()
        self._asked = [distinct(asked[0])] if len(asked) == 1 else asked
        self._is_local = is_local
        self._is_stale = np.zeros(len(self._asked[0]), bool)

    def answers(self, asked: list[Integers]) -> bool:
        if self._changes and (self._changes.unknown or not self._is_local):
            return False
        if self._changes:
            written = positions_in(self._asked[0], self._changes.vertices()[0])
            self._is_stale[written[written != NONE]] = True
            self._changes.clear()
        rows = _first_rows(self._asked, asked)
        return not (NONE in rows or self._is_stale[rows].any())


class Answers:
    """Keeps the last answer to each question."""

    def __init__(self, program: Datalog, functions: Functions, facts: Mapping[str, Any]) -> None:
        self._program, self._functions, self._facts = program, functions, facts
        self._known: WeakKeyDictionary[Store, dict[str, _Known]] = WeakKeyDictionary()

    def function_for(self, question: Question) -> BulkFunction:
        has_one_vertex = len(self._program.relations[question.asked].columns) == 1
        local = has_one_vertex and is_local(self._program, question.relation)

        def answer(host: Host, params: Mapping[str, Any], arguments: Sequence[Column]) -> Column:
            asked = list(map(_vertices, arguments))
            table = self._rows(question, host, params, asked, local)
            rows = _first_rows([c.to_numpy() for c in table.columns[: len(asked)]], asked)
            if question.column is None:
                return Column.of([False, True]).take((rows != NONE).astype(np.int64))
            return Column((ArrowPart(table[question.column].combine_chunks()),), rows)

        return BulkFunction(answer, local)

    def _rows(
        self,
        question: Question,
        host: Host,
        params: Mapping[str, Any],
        asked: list[Integers],
        local: bool,
    ) -> pa.Table:
        store = host.store
        known = self._known.setdefault(store, {})
        last = known.get(question.relation)
        if last is not None and last.answers(asked):
            return last.rows
        evaluations = 0 if last is None else last.evaluations
        if local and evaluations * VERTICES_PER_EVALUATION > store.vertex_count:
            asked, evaluations = [distinct(asked[0], store.vertex_ids())], 0
        is_bound = np.all([column != NONE for column in asked], 0)
        given = {question.asked: [Values(pa.array(c[is_bound]), "whole") for c in asked]}
        solver = Solver(host, self._facts, params, self._functions, given=given)
        few = [question.asked] if VERTICES_PER_QUESTION * len(asked[0]) < store.vertex_count else []
        (rows,) = solver.answers(self._program, [question.relation], few)
        last = known[question.relation] = _Known(store, asked, rows, local)
        last.evaluations += evaluations
        return rows


def _vertices(column: Column) -> Integers:
    if len(column) <= FEW_VALUES:
        return integers([NONE if own is ABSENT else own for own in column.to_list()])
    vertices, is_there = np.full(len(column), NONE), column.present()
    if is_there.any():
        vertices[is_there] = from_properties(column.take(is_there)).array.to_numpy()
    return vertices


def _first_rows(table: Sequence[Integers], wanted: Sequence[Integers]) -> Integers:
    """For each wanted row, the first of the table that equals it, or NONE."""
    count = len(table[0])
    if len(table) == 1 and count:  # it is sorted
        rows = table[0].searchsorted(wanted[0])
        return np.where(table[0].take(rows, mode="clip") == wanted[0], rows, NONE)
    both = (
        np.concatenate([a, b], dtype=np.int64, casting="unsafe") + 1
        for a, b in zip(table, wanted, strict=True)
    )
    ranks = row_ranks(*both)
    firsts = np.full(len(ranks), NONE)
    firsts[ranks[:count][::-1]] = np.arange(count)[::-1]
    return firsts[ranks[count:]]
