"""Runs the queries of a rewrite's delta on matches that are in memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.compile.plan import Plan
from loom.compile.resolve_rewrite import Rewrite
from loom.compile.select_delta import LINK_COLUMNS, select_contested, select_links
from loom.compile.select_matches import node_columns
from loom.compile.syntax import Sql
from loom.graph.bulk import Integers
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


def fetch_links(
    tables: Tables, plan: Plan, rewrite: Rewrite, bindings: Sequence[Integers]
) -> Links:
    """The new edges, given the vertices of each node of the rule."""
    key = ("links", plan.types, tables.layout)
    sql = generated(rewrite, key, lambda: select_links(rewrite, plan.types, tables.layout))
    if not sql:
        return Links(*[np.empty(0, np.int64)] * len(LINK_COLUMNS))
    few = len(bindings[0]) * _SPARSE < len(tables.id_range)
    tuned = tables.session.optimizers.tuned("probe" if few else "scan")
    with tuned, tables.session.lend({"hit": hit_table(bindings)}):
        columns = tables.session.fetch_columns(sql)
    return Links(*(column.astype(np.int64, copy=False) for column in columns))


def contested_sql(plan: Plan, rewrite: Rewrite, *, disjoint: bool) -> str:
    key = ("contested", plan.query, disjoint)
    return generated(rewrite, key, lambda: select_contested(plan.query, rewrite, disjoint=disjoint))


def hit_table(bindings: Sequence[Integers]) -> pa.Table:
    columns: dict[str, Any] = dict(zip(node_columns(len(bindings)), bindings, strict=True))
    return pa.table({"m": np.arange(len(bindings[0]), dtype=np.int64), **columns})


def generated(rewrite: Rewrite, key: Hashable, build: Callable[[], Sql | None]) -> str:
    """A statement's text, built once for the rule; empty if there is none."""
    if key not in rewrite.sql:
        if len(rewrite.sql) > 256:
            rewrite.sql.clear()
        tree = build()
        rewrite.sql[key] = tree.sql("duckdb", copy=False) if tree else ""
    return rewrite.sql[key]
