"""Gives a program numbers in place of its symbols, and turns its answers back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.datalog.code_symbols import Symbols
from loom.language.clauses import Datalog
from loom.sql.datalog.columns import ARROW_TYPES, Values
from loom.thresholds import WORTH_CODING


class Coded:
    """`program` and `given` are what to evaluate."""

    def __init__(self, program: Datalog, given: Mapping[str, Sequence[Values]]) -> None:
        self.program = program
        self.given = {key: list(given[key]) for key in program.relations.keys() - program.clauses}
        self._symbols: Symbols | None = None
        columns = {
            (key, position): values
            for key, own in self.given.items()
            for position, values in enumerate(own)
        }
        texts = {column: own.array for column, own in columns.items() if own.kind == "string"}
        if sum(map(len, texts.values())) < WORTH_CODING:
            return

        self._symbols = Symbols(program, {column: own.kind for column, own in columns.items()})
        texts = {column: own for column, own in texts.items() if self._symbols.is_coded(column)}
        constants = self._symbols.constants()
        arrays = [pa.array(constants, ARROW_TYPES["string"]), *texts.values()]
        encoded = pc.dictionary_encode(pa.concat_arrays(arrays))
        order = pc.sort_indices(encoded.dictionary)
        self._texts = encoded.dictionary.take(order)
        numbers = pc.sort_indices(order).cast(pa.int64()).take(encoded.indices)

        start = len(constants)
        by_text = dict(zip(constants, numbers[:start].to_pylist(), strict=True))
        self.program = self._symbols.coded_program(by_text)
        for (key, position), array in texts.items():
            self.given[key][position] = Values(numbers.slice(start, len(array)), "whole")
            start += len(array)

    def decoded(self, key: str, rows: pa.Table) -> pa.Table:
        for position, column in enumerate(rows.columns if self._symbols else ()):
            assert self._symbols is not None
            if self._symbols.is_coded((key, position)) and pa.types.is_integer(column.type):
                name = rows.column_names[position]
                rows = rows.set_column(position, name, self._texts.take(column))
        return rows
