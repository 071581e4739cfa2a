"""SQL that edits a row's two JSON columns alike (see `codec`), as a right-hand side asks.

Users' keys and values reach these statements only as sqlglot literals.
"""

from __future__ import annotations

from collections.abc import Sequence

from loom.aql.pattern import Key
from loom.compile import syntax
from loom.compile.json_layout import extract, pointer
from loom.compile.resolve_pattern import Field
from loom.compile.resolve_rewrite import Assignment
from loom.compile.syntax import column
from loom.sql.stored.codec import encode, escaped
from loom.values import OPAQUE

FULL = "coalesce(exact, props)"


def assigned(rows: str, assignments: Sequence[Assignment], field_rows: str) -> str:
    """`rows`, which has `m`, `props`, `exact` and `changed`, with the values set where they differ.

    `field_rows` has the `id`, `props` and `exact` of the vertices that values are read from.
    """
    for key, value in assignments:
        if isinstance(value, Field):
            source = f"""(SELECT m, {visible_at(value.key)} AS new_props,
                {exact_at(value.key)} AS new_exact
                FROM hit JOIN {field_rows} f ON f.id = hit.n{value.node})"""
            rows = f"SELECT * FROM ({rows}) JOIN {source} USING (m)"
        else:
            visible, exact = encode({"v": value}, lambda: "a value of the rewrite")
            new = [f"json_extract({_literal(text)}, '/v')" for text in (visible, exact or visible)]
            rows = f"SELECT *, {new[0]} AS new_props, {new[1]} AS new_exact FROM ({rows})"
        same = f"""json_normalize({visible_at(key)}) IS NOT DISTINCT FROM json_normalize(new_props)
            AND (NOT contains(new_props, '{OPAQUE}') OR {exact_at(key)} = new_exact)"""
        rows = f"SELECT *, new_props IS NOT NULL AND NOT ({same}) AS differs FROM ({rows})"
        for depth in range(1, len(key)):
            found = visible_at(key[:depth])
            is_dict = (
                f"coalesce(json_type({found}) = 'OBJECT' AND {found}::TEXT <> '{OPAQUE}', false)"
            )
            rows = _set(rows, f"differs AND NOT {is_dict}", key[:depth], "'{}'", "'{}'")
        rows = _set(rows, "differs", key, "new_props", "new_exact")
        rows = f"""SELECT * EXCLUDE (new_props, new_exact, differs)
            REPLACE (changed OR differs AS changed) FROM ({rows})"""
    return rows


def carried(rows: str, keys: Sequence[str]) -> str:
    """`rows` with these keys of `carrier_props` and `carrier_exact`, in each parallel edge too."""
    for key in keys:
        values = [
            visible_at((key,), "carrier_props"),
            exact_at((key,), "coalesce(carrier_exact, carrier_props)"),
        ]
        condition = f"{values[0]} IS NOT NULL"
        rows = _set(rows, condition, (key,), *values)
        lists = [
            f"to_json(list_transform({also}, lambda item: json_set(item, {path}, {value})))"
            for also, path, value in zip(also_lists(), _paths((key,)), values, strict=True)
        ]
        rows = _set(rows, f"{condition} AND len({also_lists()[0]}) > 0", ("_also",), *lists)
    return rows


def with_also(rows: str, condition: str, visible: str, exact: str) -> str:
    """`rows` with these lists of JSON added to `_also`."""
    lists = [
        f"to_json(list_concat({own}, {more}))"
        for own, more in zip(also_lists(), (visible, exact), strict=True)
    ]
    return _set(rows, condition, ("_also",), *lists)


def also_lists() -> tuple[str, str]:
    """The dicts in `_also`, as a list of JSON for each column."""
    visible = "json_extract(props, '$._also[*]')"
    items = f"""coalesce(json_extract({FULL}, '/_also/$tuple'), json_extract({FULL}, '/_also'))"""
    is_dict = f"json_type({visible}[i]) = 'OBJECT' AND {visible}[i]::TEXT <> '{OPAQUE}'"
    return (
        f"list_filter({visible}, lambda entry, i: {is_dict})",
        f"list_filter(coalesce(json_extract({items}, '$[*]'), []), lambda entry, i: {is_dict})",
    )


def visible_at(key: Key, document: str = "props") -> str:
    return extract(column(document), key).sql("duckdb")


def exact_at(key: Key, document: str = FULL) -> str:
    for step in key:
        if isinstance(step, int):
            document = f"coalesce(json_extract({document}, '/$tuple'), {document})"
        path = extract(column("_"), (step if isinstance(step, int) else escaped(step),))
        document = f"json_extract({document}, {path.expressions[1].sql('duckdb')})"
    return document


def _set(rows: str, condition: str, key: tuple[str, ...], visible: str, exact: str) -> str:
    paths = _paths(key)
    props = f"json_set(props, {paths[0]}, {visible}::JSON)::TEXT"
    full = f"json_set({FULL}, {paths[1]}, {exact}::JSON)::TEXT"
    # Most rows have nothing that needs the second column, and are spared a second edit.
    plain = f"exact IS NULL AND {visible}::TEXT = {exact}::TEXT AND {paths[0] == paths[1]}"
    return f"""SELECT * REPLACE (
        if({condition}, {props}, props) AS props,
        if({condition} AND NOT ({plain}), {full}, exact) AS exact
    ) FROM ({rows})"""


def _paths(key: tuple[str, ...]) -> list[str]:
    return [pointer(steps).sql("duckdb") for steps in (key, tuple(map(escaped, key)))]


def _literal(text: str) -> str:
    return syntax.string(text).sql("duckdb")
