"""One type for each column of a relation whose rows were computed in several databases."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from loom.errors import QueryError
from loom.values import canonical

_GUESSED = {"type": "guessed"}


def telling_schema(table: pa.Table) -> pa.Schema:
    """In which a column without values is marked, since its type is only a guess."""
    return pa.schema(
        field.with_metadata(_GUESSED) if column.null_count == len(column) else field
        for field, column in zip(table.schema, table.columns, strict=True)
    )


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """As in one database, integers join floats, and lists that share no type are JSON."""
    fields = zip(*schemas, strict=True)
    return pa.schema((own[0].name, _common_type(own)) for own in fields)


def conformed(rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for column, kind in zip(rows.columns, schema.types, strict=True):
        if column.null_count == len(column):
            column = pa.nulls(len(column))
        elif isinstance(column.type, pa.JsonType):
            column = column.storage
        elif isinstance(kind, pa.JsonType):
            column = pa.array(
                [own if own is None else canonical(own) for own in column.to_pylist()]
            )
        columns.append(column.cast(plain_type(kind), safe=False))
    return pa.record_batch(columns, schema.names)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Spark has one kind of text."""
    return pa.string() if isinstance(kind, pa.JsonType) or kind == pa.large_string() else kind


def _common_type(fields: Sequence[pa.Field]) -> pa.DataType:
    fields = [field for field in fields if not field.metadata] or fields[:1]
    try:
        alone = [pa.schema([field]) for field in fields]
        return pa.unify_schemas(alone, promote_options="permissive").types[0]
    except pa.ArrowException:
        kinds = {field.type for field in fields}
        if all(isinstance(kind, pa.JsonType | pa.ListType) for kind in kinds):
            return pa.json_()
        names = " and ".join(sorted(str(plain_type(kind)) for kind in kinds))
        raise QueryError(f"mixed kinds: the column {fields[0].name!r} has {names}") from None
