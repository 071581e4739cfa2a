"""SQL that edits the two JSON columns of rows, with the meaning of `graph.assign` and `graph.uses`.

Each function takes a query with the columns `props`, `exact` and `changed`, and gives another.
Values come from a second pair of columns, `<name>_props` and `<name>_exact`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from loom.codec import escaped
from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.spellings import DUCKDB
from loom.values import ALSO, OPAQUE

Spelling: TypeAlias = Literal["props", "exact"]

_TAGGED = r"""'^\{"\$[a-z]+":'"""
"""How `exact` starts a value that JSON lacks. A dict's own keys have a second `$`."""
_HIDDEN = r"""'"\$(bytes|array|float)":"[^"]*"|"\$decimal":"-?[A-Za-z]+"|"\$=.*'"""
"""A value that JSON lacks, or all that follows a key which it lacks."""


def with_value(rows: str, key: Sequence[str], name: str) -> str:
    """Each row takes the value that `name` has at the nested key, unless it has an equal one."""
    path, exact_path = _pointers(key)
    rows = f"""
        SELECT * REPLACE ({_exact_beside(name)} AS exact),
            json_extract({name}_props, {path}) AS value,
            json_extract({_exact_of(name)}, {exact_path}) AS exact_value
        FROM ({rows})"""
    for depth in range(1, len(key)):
        rows = _with_dict(rows, key[:depth])
    old = f"json_extract(props, {path})", f"json_extract(exact, {exact_path})"
    differs = differ(*old, "value", "exact_value")
    rows = f"SELECT *, value IS NOT NULL AND {differs} AS differs FROM ({rows})"
    return f"""
        SELECT * EXCLUDE (value, exact_value, differs) REPLACE (
            if(differs, json_set(props, {path}, value)::TEXT, props) AS props,
            if(differs, json_set(exact, {exact_path}, exact_value)::TEXT, exact) AS exact,
            changed OR differs AS changed
        ) FROM ({rows})"""


def with_carried(rows: str, keys: Sequence[str], name: str) -> str:
    """Each edge takes the values that `name` has for these keys, in all its uses."""
    for key in keys:
        path, exact_path = _pointers([key])
        value = f"json_extract({name}_props, {path})"
        exact_value = f"json_extract({_exact_of(name)}, {exact_path})"
        uses = _each_with("also", path, value)
        exact = _each_with("exact_also", exact_path, exact_value)
        applies = f"len(also) > 0 AND {name}_props IS NOT NULL"
        rows = f"""
            SELECT * EXCLUDE (also, exact_also) REPLACE (
                if({applies}, {_with_also("props", uses)}, props) AS props,
                if({applies}, {_with_also("exact", exact)}, exact) AS exact
            ) FROM (
                SELECT *, {_further_uses("props", "props")} AS also,
                    {_further_uses("exact", "exact")} AS exact_also
                FROM ({with_value(rows, [key], name)})
            )"""
    return rows


def with_uses(rows: str, name: str) -> str:
    """Each edge also stands for the uses that `name` lists, where that is not NULL."""

    def folded(document: str, spelling: Spelling) -> str:
        uses = f"list_concat({_further_uses(document, spelling)}, {name}_{spelling})"
        return f"if({name}_props IS NULL, {spelling}, {_with_also(document, uses)})"

    return f"""
        SELECT * REPLACE (
            {folded("props", "props")} AS props,
            {folded("coalesce(exact, props)", "exact")} AS exact,
            changed OR {name}_props IS NOT NULL AS changed
        ) FROM ({rows})"""


def differ(first: str, first_exact: str, second: str, second_exact: str) -> str:
    """Of values that JSON cannot hold, only `exact` tells whether they are equal."""
    return f"""(
        json_normalize({first}) IS DISTINCT FROM json_normalize({second})
        OR contains({second}, '{OPAQUE}')
            AND {_opaque_parts(first_exact)} <> {_opaque_parts(second_exact)}
    )"""


def _opaque_parts(exact: str) -> str:
    """A list of what `props` does not show. The rest may be spelt in several ways."""
    text = formula.inline(normal_json(formula.column(exact)), DUCKDB)
    return f"regexp_extract_all({text}, {_HIDDEN})"


def all_uses(document: str, spelling: Spelling) -> str:
    """The list of an edge's uses, each with only its own properties."""
    further = _further_uses(document, spelling)
    own = f"json_remove({document}, '/{ALSO}')"
    return f"if(len({further}) = 0, [{document}::JSON], list_prepend({own}, {further}))"


def _further_uses(document: str, spelling: Spelling) -> str:
    """The list of the dicts under an edge's `_also`."""
    listed = f"json_extract({document}, '/{ALSO}')"
    if spelling == "exact":
        listed = f"coalesce(json_extract({document}, '/{ALSO}/$tuple'), {listed})"
    items = f"json_extract({listed}, '$[*]')"
    dicts = f"list_filter({items}, lambda item: {_is_dict('item', spelling)})"
    return f"if(contains({document}, '\"{ALSO}\"'), coalesce({dicts}, []), [])"


def _each_with(dicts: str, path: str, value: str) -> str:
    """A value that is NULL sets nothing."""
    return f"list_transform({dicts}, lambda own: coalesce(json_set(own, {path}, {value}), own))"


def _with_also(document: str, uses: str) -> str:
    return f"json_set({document}, '/{ALSO}', to_json({uses}))::TEXT"


def _with_dict(rows: str, key: Sequence[str]) -> str:
    """Rows that get a value under the key have a dict there, in place of anything else."""
    path, exact_path = _pointers(key)
    has_dict = _is_dict(f"json_extract(coalesce(exact, props), {exact_path})", "exact")
    return f"""
        SELECT * EXCLUDE (stays) REPLACE (
            if(stays, props, json_set(props, {path}, '{{}}')::TEXT) AS props,
            if(stays, exact, json_set(exact, {exact_path}, '{{}}')::TEXT) AS exact
        ) FROM (
            SELECT *, value IS NULL OR coalesce({has_dict}, false) AS stays FROM ({rows})
        )"""


def _is_dict(value: str, spelling: Spelling) -> str:
    is_other = f"regexp_matches({value}, {_TAGGED})"
    if spelling == "props":
        is_other = f"starts_with({value}, '{OPAQUE}')"
    return f"(starts_with({value}, '{{') AND NOT {is_other})"


def _exact_of(name: str) -> str:
    return f"coalesce({name}_exact, {name}_props)"


def _exact_beside(name: str) -> str:
    """`exact` is NULL where it equals `props`, and must be spelt out to take such a value."""
    return f"if({name}_exact IS NULL, exact, coalesce(exact, props))"


def _pointers(key: Sequence[str]) -> tuple[str, str]:
    """The key's JSON pointer in `props` and in `exact`."""

    def pointer(steps: Sequence[str]) -> str:
        text = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)
        return syntax.written(syntax.string(text))

    return pointer(key), pointer([escaped(step) for step in key])
