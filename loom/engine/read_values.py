"""What expressions read from a graph, as a column with a row for each match."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Bindings, Lists, Values
from loom.graph.arrow_parts import ArrowPart
from loom.graph.blocks import Blocks
from loom.graph.bulk import NONE, Integers, distinct, positions_in, run_starts, sort_order
from loom.graph.column import Column
from loom.graph.dialect import Dialect, dialect_of
from loom.graph.host import Host
from loom.graph.json_text import TEXT
from loom.graph.operands import degrees
from loom.language.expression import (
    CONTENT_KEY,
    INPUTS_KEY,
    Read,
)
from loom.language.read_expression import LAZY_KEY
from loom.sql import compute
from loom.thresholds import FEW_VALUES
from loom.values import ABSENT, RESULTS, output_keys


class ValueReader:
    """Reads one graph, which must not change meanwhile."""

    def __init__(self, host: Host) -> None:
        self.host = host

    @cached_property
    def dialect(self) -> Dialect | None:
        return dialect_of(self.host.graph)

    @cached_property
    def _content(self) -> Callable[[int], str | None]:
        return cache((self.dialect or Dialect(self.host.graph)).content)

    def argument(self, read: Read, found: Bindings) -> compute.Given:
        """In the form that SQL takes."""
        if read.kind == "count" or read.name not in found.lists:
            return self.read(read, found)
        lists = found.lists[read.name]
        texts = compute.as_json(self._of_values(read, lists.flat()[1])).storage
        listed = pa.LargeListArray.from_arrays(np.append(0, lists.sizes.cumsum()), texts)
        pieces = ("[", pc.binary_join(listed, pa.scalar(",", TEXT)), "]", "")
        arguments = [pa.scalar(p, TEXT) if isinstance(p, str) else p for p in pieces]
        return pa.json_(TEXT).wrap_array(pc.binary_join_element_wise(*arguments))

    def read(self, read: Read, found: Bindings) -> Column:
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
            return for_each_distinct(self.dialect.tensor, [_integers(vertices), _integers(outputs)])
        if read.key == (CONTENT_KEY,):
            known = distinct(vertices)
            texts = [self._content(vertex) for (vertex,) in self.host.visit([known])]
            return Column.of(texts).take(positions_in(known, vertices))
        if read.key == (INPUTS_KEY,):
            known = distinct(vertices)
            inputs = list(map(sorted, store.inputs(known).lists()))
            if self.dialect and self.dialect.placement:
                holders = Blocks(store, self.dialect.placement).holders(known).tolist()
                inputs = [
                    [v for v in own if v != h] for own, h in zip(inputs, holders, strict=True)
                ]
            return Column.of(inputs).take(positions_in(known, vertices))
        props = store.props(vertices)
        column = props.get(read.key)
        if outputs.any() and read.key[0] in output_keys(self.host.graph.pmap):
            for output in distinct(outputs[outputs > 0]).tolist():
                (rows,) = (outputs == output).nonzero()
                column = column.replaced(rows, props.take(rows).get((RESULTS, output, *read.key)))
        return column


def _integers(numbers: Integers) -> Column:
    if len(numbers) <= FEW_VALUES:
        return Column.of(numbers.tolist())
    return Column((ArrowPart(pa.array(numbers)),), np.arange(len(numbers)))


def _listed(lists: Lists, items: Column) -> Column:
    flat = [None if item is ABSENT else item for item in items.to_list()]
    stops = lists.sizes.cumsum().tolist()
    return Column.of([flat[start:stop] for start, stop in zip([0, *stops], stops, strict=False)])


def for_each_distinct(function: Callable[..., Any], columns: Sequence[Column]) -> Column:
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
