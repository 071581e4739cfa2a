"""Runs the queries of a rewrite's delta."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from loom.compile.plan import Plan
from loom.compile.resolve_rewrite import Rewrite
from loom.compile.select_conflicts import select_contested
from loom.compile.select_delta import LINK_COLUMNS, select_links
from loom.compile.syntax import Sql
from loom.graph.bulk import Integers
from loom.sql.hits import Hits
from loom.sql.session import parsed
from loom.sql.tables import Tables

_SPARSE = 2000
"""With one match to this many vertices, it pays to look their edges up rather than scan."""


class Links(NamedTuple):
    """The columns of `select_links`."""

    src: Integers
    out_anchor: Integers
    out_rank: Integers
    dst: Integers
    in_anchor: Integers
    in_rank: Integers
    old_src: Integers
    old_dst: Integers
    m: Integers
    inner_link: Integers


def links_sql(tables: Tables, plan: Plan, rewrite: Rewrite) -> str:
    key = ("links", plan.types, tables.layout)
    return generated(rewrite, key, lambda: select_links(rewrite, plan.types, tables.layout))


def fetch_links(tables: Tables, plan: Plan, rewrite: Rewrite, hits: Hits, created: range) -> Links:
    sql, session = links_sql(tables, plan, rewrite), tables.session
    if not sql:
        return Links(*[np.empty(0, np.int64)] * len(LINK_COLUMNS))
    few = len(hits) * _SPARSE < len(tables.id_range)
    with session.optimizers.tuned("probe" if few else "scan"), hits.lent(session, created):
        columns = session.fetch_columns(parsed(sql))
    return Links(*(column.astype(np.int64, copy=False) for column in columns))


def contested_sql(tables: Tables, plan: Plan, rewrite: Rewrite, *, disjoint: bool) -> str:
    key = ("contested", plan.query, plan.via, tables.layout, disjoint)
    return generated(
        rewrite, key, lambda: select_contested(plan, rewrite, tables.layout, disjoint=disjoint)
    )


def generated(rewrite: Rewrite, key: Hashable, build: Callable[[], Sql | None]) -> str:
    """A statement's text, built once for the rule; empty if there is none."""
    if key not in rewrite.sql:
        if len(rewrite.sql) > 256:
            rewrite.sql.clear()
        tree = build()
        rewrite.sql[key] = tree.sql("duckdb", copy=False) if tree else ""
    return rewrite.sql[key]
