"""Expressions on DuckDB."""

import pyarrow as pa

from loom.compile.expressions.spellings import DUCKDB
from loom.sql.session import scratch_session
from tests.support.random_expressions import compiled


def fetch(sql, columns):
    session = scratch_session()
    with session.show({"given": pa.table(columns)}):
        return session.execute(sql)


def results(text, rows):
    """The JSON, the truth and the failure for each row."""
    return [row[1:] for row in sorted(fetch(*compiled(text, rows, DUCKDB)))]
