"""The rows of given relations, from the program's facts and from the caller's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.datalog.find_uses import columns_of_vertices
from loom.compile.datalog.kinds import WORDS, Kind
from loom.compile.datalog.select_clause import error_at
from loom.errors import ArgumentError, ArgumentTypeError, UnknownNameError, did_you_mean
from loom.graph.arrow_values import workable_type
from loom.language.clauses import Column, Datalog, Relation
from loom.sql.datalog.columns import ARROW_TYPES, BadValue, Values, from_array, from_list

_DECLARED: dict[str, Kind] = {"int": "whole", "float": "real", "str": "string", "bool": "flag"}


class BodyFacts(Mapping[str, Any]):
    """An ID in a fact names a vertex of the main graph, so in a body its input is empty."""

    def __init__(self, program: Datalog, asked: Iterable[str], facts: Mapping[str, Any]) -> None:
        self._program, self._asked, self._facts = program, list(asked), facts

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __getitem__(self, name: str) -> Any:
        rows = self._facts[name]
        positions = [position for own, position in self._of_vertices if own == name]
        columns = given_columns(self._program.relations[name], self._facts) if positions else []
        # `x.key` also reads a dict, which is no vertex.
        has_ids = any(columns[position].kind in ("whole", "real") for position in positions)
        return () if has_ids else rows

    @cached_property
    def _of_vertices(self) -> set[Column]:
        return columns_of_vertices(self._program, self._asked)


def checked_facts(program: Datalog, facts: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(facts, Mapping | None):
        raise ArgumentTypeError(f"facts must be a dict of tables, not {type(facts).__name__}")
    inputs = [relation.name for relation in program.relations.values() if relation.is_input]
    for name in facts or ():
        if name not in inputs:
            advice = did_you_mean(name, inputs) or f"; declare it with `input {name}(...)`"
            raise UnknownNameError(f"facts has {name!r}, which is no input of the program{advice}")
    return facts or {}


def given_columns(relation: Relation, facts: Mapping[str, Any]) -> list[Values]:
    if relation.is_input and relation.name not in facts:
        reason = f"the input {relation.name} is missing: pass its rows in facts"
        raise ArgumentError(str(relation.place.error(reason)))
    data = facts[relation.name] if relation.is_input else relation.facts
    columns: list[Values] = []
    for name, column in zip(relation.columns, _columns(relation, data), strict=True):
        try:
            values = from_array(column) if isinstance(column, pa.Array) else from_list(column)
            columns.append(_as_declared(values, relation.types.get(len(columns))))
        except BadValue as error:
            row, reason = error.args
            where = f"column {name!r} of {relation.name}, in row {row + 1}"
            raise error_at(relation.place, f"{reason}: {where}") from None
    return columns


def positions_by_name(names: Sequence[str], header: Sequence[str]) -> list[int | None]:
    """Where the header has each name. Case counts only where it tells two columns apart."""
    folded = [title.casefold() for title in header]

    def position(name: str) -> int | None:
        if header.count(name) == 1:
            return header.index(name)
        is_clear = folded.count(name.casefold()) == 1 and name.casefold() not in exact
        return folded.index(name.casefold()) if is_clear else None

    exact = {name.casefold() for name in names if name in header}
    return list(map(position, names))


def _as_declared(values: Values, declared: str | None) -> Values:
    if declared is None or (kind := _DECLARED[declared]) == values.kind:
        return values
    if values.kind == "none" or (values.kind, kind) == ("whole", "real"):
        with suppress(pa.ArrowInvalid):
            return Values(values.array.cast(ARROW_TYPES[kind]), kind)
    row = pc.index(values.array.is_valid(), True).as_py()
    raise BadValue(row, f"{WORDS[values.kind]} are given where {declared} is declared")


def _columns(relation: Relation, data: Any) -> Sequence[Any]:
    """A table's columns go by name if it has all the relation's, and otherwise by position."""
    names, what = relation.columns, f"{relation.name}({', '.join(relation.columns)})"
    if isinstance(data, list | tuple | set | frozenset | range):
        rows = [row if isinstance(row, list | tuple) else (row,) for row in data]
        if set(map(len, rows)) - {len(names)}:
            number, row = next((n, row) for n, row in enumerate(rows, 1) if len(row) != len(names))
            raise ArgumentError(f"row {number} of the facts for {what} has {len(row)} values")
        return list(zip(*rows, strict=True)) or [()] * len(names)
    try:
        if isinstance(data, np.ndarray):
            data = {f"#{i}": column for i, column in enumerate(np.atleast_2d(data.T))}
        elif hasattr(data, "reset_index") and not set(data.index.names) & set(names):
            data = data.reset_index(drop=True)  # or else pandas would add a column
        table = pa.table(data)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentTypeError(
            f"the facts for {what} must be an Arrow or pandas table, or a list of tuples: {error}"
        ) from error
    positions = positions_by_name(names, table.column_names)
    is_misplaced = any(own not in (None, place) for place, own in enumerate(positions))
    if None not in positions:
        table = table.select(positions)
    elif is_misplaced or table.num_columns != len(names):
        raise ArgumentError(
            f"the facts for {what} have the columns {', '.join(table.column_names)}"
        )
    return [c.cast(workable_type(c.type)).combine_chunks() for c in table.columns]
