"""Runs a compiled query on Spark, and iterates its recursive tables.

Spark's own recursion takes only UNION ALL, which lists every path and never ends on a cycle.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions
from sqlglot import exp

from loom.compile.spark_dialect import spark_sql
from loom.compile.syntax import Sql


def spark_query(session: SparkSession, query: Sql, tables: Mapping[str, DataFrame]) -> DataFrame:
    """The result, not yet computed. Paths are walked at once, and stay on the executors."""
    known = dict(tables)
    if common := query.find(exp.With):
        for table in common.pop().expressions:
            name, body = table.alias, table.this
            if any(source.name == name for source in body.find_all(exp.Table)):
                known[name] = _fixed_point(session, name, body, known)
            else:
                known[name] = _run(session, spark_sql(body), known)
    return _run(session, spark_sql(query), known)


def _fixed_point(
    session: SparkSession, name: str, body: exp.Union, tables: Mapping[str, DataFrame]
) -> DataFrame:
    first, step = _run(session, spark_sql(body.left), tables), spark_sql(body.right)
    columns = first.columns
    rows = first.distinct().withColumn("is_new", functions.lit(True))
    while True:
        rows = rows.localCheckpoint()  # or each round would run all earlier ones again
        newest = rows.where("is_new").drop("is_new")
        if newest.isEmpty():
            return rows.drop("is_new")
        reached = _run(session, step, {**tables, name: newest})
        rows = (
            rows.withColumn("is_new", functions.lit(False))
            .union(reached.withColumn("is_new", functions.lit(True)))
            .groupBy(columns)
            .agg(functions.bool_and("is_new").alias("is_new"))
        )


def _run(session: SparkSession, sql: str, tables: Mapping[str, Any]) -> DataFrame:
    return session.sql(sql, **tables)
