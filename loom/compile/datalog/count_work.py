"""The limits of a recursion that computes new values, and so may never end.

Each is a SQL sequence, which raises at its end. So they hold inside a single recursive query.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from loom.compile.datalog.kinds import Kind
from loom.thresholds import TRIAL_DERIVATIONS, TRIAL_ROUNDS

BYTES_PER_STEP = 64
LONGEST_VALUE = 8 << 20
TOO_LONG = "loom-too-long"
ROUNDS_RUN = "rounds_run"
"""A sequence without a limit."""
_ROUNDS_PER_CHECK = 8
"""To ask Python whether to stop takes longer than a small round does."""
_FREE_BYTES = 128
"""So much of each value is paid for by counting its row."""
_WEIGHTS: dict[Kind, int] = {"string": 1, "json": 16}
"""A list is taken apart for each use, which costs far more than to copy its text."""


class Limit(NamedTuple):
    sequence: str
    what: str
    spare: int
    per_input_row: int
    unit: int = 1

    @property
    def take_one(self) -> str:
        """An SQL test that is never true."""
        return f"nextval('{self.sequence}') < 0"

    def is_passed(self, error: Exception) -> bool:
        return "maximum value of sequence" in str(error) and f'"{self.sequence}"' in str(error)


ROUNDS = Limit("rounds", "rounds", 100_000, 1)
ROWS = Limit("new_rows", "new rows", 10_000_000, 20)
DERIVATIONS = Limit("derivations", "derivations", 200_000_000, 1_000)
BYTES = Limit("new_bytes", "bytes of long values", 4_000_000, 20, BYTES_PER_STEP)
LIMITS = ROUNDS, ROWS, DERIVATIONS, BYTES
TRIAL = Limit("trial", "derivations", TRIAL_DERIVATIONS, 0)
DEPTH = Limit("depth", "rounds", TRIAL_ROUNDS, 0)


def round_counter(is_cancelled: str, limits: Sequence[Limit] = ()) -> str:
    """A FROM clause that gives no row. It counts a round of `r`, and now and then may stop it."""
    stops = f"CASE WHEN nextval('{ROUNDS_RUN}') % {_ROUNDS_PER_CHECK} = 0 THEN {is_cancelled} END"
    tests = " OR ".join([stops, *(limit.take_one for limit in limits)])
    return f"FROM (FROM r LIMIT 1) WHERE {tests}"


def counting_derivations(step: str, limit: Limit) -> str:
    """Repeats are dropped at once, or else a round would hold all of them."""
    return f"SELECT DISTINCT * FROM ({step}) WHERE NOT {limit.take_one}"


def row_counters(new_rows: str, kinds: Sequence[Kind]) -> list[str]:
    """FROM clauses that give no row, and count the rows and the bytes of this table."""
    counters = [f"FROM {new_rows} WHERE {ROWS.take_one}"]
    texts = [
        f"{_WEIGHTS[kind]} * greatest(strlen(c{column}) - {_FREE_BYTES}, 0)"
        for column, kind in enumerate(kinds)
        if kind in _WEIGHTS
    ]
    if size := " + ".join(texts):
        steps = f"if({size} > {LONGEST_VALUE}, error('{TOO_LONG}'), ({size}) // {BYTES_PER_STEP})"
        long_rows = f"FROM {new_rows} WHERE {size} >= {BYTES_PER_STEP}"
        counters.append(f"FROM (SELECT unnest(range({steps})) {long_rows}) WHERE {BYTES.take_one}")
    return counters
