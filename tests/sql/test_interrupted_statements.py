"""Ctrl-C at every step of a statement leaves its connection free for the undo."""

import threading
import time

import pyarrow as pa
import pytest

from loom.sql.session import own_session
from tests.support.signals import count_steps, interrupt


def slowly(session):
    """It starts late, so that it would meet the rollback if it were left running."""
    session.aside(lambda: (time.sleep(0.005), session.connection.execute("FROM t").fetchall()))


def lent(session):
    with session.lend({"page": pa.table({"x": [1]})}):
        session.fetch("FROM page")


def workers():
    return {thread for thread in threading.enumerate() if thread.name.startswith("ThreadPool")}


STATEMENTS = {
    "short": lambda session: session.execute("FROM t"),
    "long": lambda session: session.fetch("FROM t", long=True),
    "slow": slowly,
    "stream": lambda session: session.stream("FROM t", 1, list),
    "lent": lent,
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_rollback_runs_and_no_thread_is_left(name):
    session, others = own_session(), workers()
    session.execute("CREATE TEMP TABLE t (x INTEGER)")

    def write():
        with session.transaction():
            session.execute("INSERT INTO t VALUES (1)")
            STATEMENTS[name](session)

    write()
    outcomes = set()
    for moment in range(count_steps(write)):
        session.execute("DELETE FROM t")
        outcomes.add(raised := interrupt(write, moment))
        assert workers() <= others, moment
        assert threading.main_thread().is_alive(), moment
        assert session.count("SELECT count(*) FROM t") == (0 if raised else 1), moment
        assert session.count("SELECT count(*) FROM duckdb_views() WHERE view_name = 'page'") == 0
    assert {True, False} <= outcomes
    session.close()
