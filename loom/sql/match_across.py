"""Runs a `match` over the graphs of a database."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from loom.codec import from_row
from loom.compile.read_in_sql import UNTAGGED, Reading
from loom.compile.select_across import Across, Setting
from loom.compile.select_matches import node_columns
from loom.errors import QueryError
from loom.sql.dialect_groups import stored_groups
from loom.sql.matcher import Matcher, most_rows
from loom.sql.path_maps import lending_maps
from loom.sql.session import TOO_MANY_ROWS, Session
from loom.sql.tables import Tables
from loom.values import expression_text


def match_across(tables: Tables, request: Across, deduplicate: bool, limit: int) -> pa.Table:
    """The sorted matches: the graph's number, and a column for each name."""
    if request.plain:
        return Matcher(tables, request.plain, deduplicate).fetch(limit)
    groups = stored_groups(tables, request.params, request.wanted)
    parts = [_match(*group, request, deduplicate, limit) for group in groups]
    found = pa.concat_tables(parts).sort_by("graph") if len(parts) > 1 else parts[0]
    return found[: limit or None]


def _match(
    tables: Tables, setting: Setting, request: Across, deduplicate: bool, limit: int
) -> pa.Table:
    reading, session = Reading(tables.layout), tables.session
    parts, rows, order = request.compiled(
        reading, tables.statistics, setting, deduplicate=deduplicate
    )
    common = ", ".join(f"{name} AS ({reading.text(tree)})" for name, tree in parts.items())
    columns, most = ["graph", *node_columns(len(request.names))], most_rows(24 * len(order))
    sql = f"WITH {common} " * bool(common) + f"SELECT {', '.join(columns)} FROM "
    sql += f"({rows})" if limit else f"({rows} LIMIT {most})"
    sql += f" ORDER BY {', '.join(order)}" + f" LIMIT {limit}" * bool(limit)

    with lending_untagged(session, reading), session.optimizers.tuned("scan"):
        found = session.fetch(sql, long=True)
    if not limit and len(found) == most:
        raise QueryError(
            f"the pattern has {most:,} matches or more, too many for memory. {TOO_MANY_ROWS}"
        )
    lists = pa.large_list(pa.int64())
    types = [lists if pa.types.is_list(own.type) else pa.int64() for own in found.columns]
    return found.cast(pa.schema(zip(columns, types, strict=True)))


@contextmanager
def lending_untagged(session: Session, reading: Reading) -> Iterator[None]:
    """What the queries that were made with this `reading` must run in."""
    query = reading.tagged_values()
    tagged = [text for (text,) in session.execute(query, long=True)] if query else []
    plain = [expression_text(from_row("", f'{{"v":{text}}}')["v"]) for text in tagged]
    arrays = [pa.array(texts, pa.string()) for texts in (tagged, plain)]
    with (
        session.lend({UNTAGGED: pa.table(arrays, ["tagged", "plain"])}),
        lending_maps(session, reading.maps or {}),
    ):
        yield
