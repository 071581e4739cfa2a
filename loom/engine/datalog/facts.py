"""The rows of given relations, from the program's facts and from the caller's tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.datalog.select_clause import error_at
from loom.errors import ArgumentError, ArgumentTypeError, UnknownNameError, did_you_mean
from loom.graph.arrow_values import workable_type
from loom.language.clauses import Datalog, Relation
from loom.sql.datalog.columns import BadValue, Values, from_array, from_list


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
    columns = []
    for name, column in zip(relation.columns, _columns(relation, data), strict=True):
        try:
            columns.append(
                from_array(column) if isinstance(column, pa.Array) else from_list(column)
            )
        except BadValue as error:
            row, reason = error.args
            where = f"column {name!r} of {relation.name}, in row {row + 1}"
            raise error_at(relation.place, f"{reason}: {where}") from None
    return columns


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
    if all(table.column_names.count(name) == 1 for name in names):
        table = table.select(names)
    elif table.num_columns != len(names):
        raise ArgumentError(
            f"the facts for {what} have the columns {', '.join(table.column_names)}"
        )
    return [c.cast(workable_type(c.type)).combine_chunks() for c in table.columns]
