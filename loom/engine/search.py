"""The matching half of a pass: SQL first, then the filters that only Python can run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from loom.aql import parse
from loom.compile.resolve_pattern import parse_unless, resolve_pattern
from loom.compile.select_matches import node_columns
from loom.engine.callback import Callback
from loom.engine.policy import MatchPolicy
from loom.engine.result import Matches
from loom.errors import ArgumentTypeError
from loom.graph.host import Host
from loom.sql.matcher import Matcher, checked_limit
from loom.sql.mirror import mirror_tables
from loom.sql.neighbourhood import Seeds

Row = tuple[int, ...]

_BYTES_PER_DICT = 400
_BATCH_ROWS = 4096
_resolve_once = lru_cache(maxsize=512)(resolve_pattern)


class Search:
    """A checked request for matches, which can be put to any graph."""

    def __init__(
        self,
        select: Any,
        policy: MatchPolicy,
        *,
        where: Callable[..., Any] | None = None,
        unless: Any = None,
        params: Mapping[str, Any] | None = None,
        max_n: int = 0,
        deduplicate: bool = True,
    ) -> None:
        if params is not None and not isinstance(params, Mapping):
            raise ArgumentTypeError(f"params must be a dict, not {type(params).__name__}")
        self.pattern, self.policy = parse(select), policy
        self.max_n, self.deduplicate = checked_limit(max_n), bool(deduplicate)
        self.where = None if where is None else Callback("where", where, self.pattern.names)
        self.checks = getattr(policy.check, "__func__", None) is not MatchPolicy.check
        self.filters_in_python = self.checks or self.where is not None
        options: dict[str, Any] = {
            "induced": bool(policy.induced),
            "attributes": bool(policy.attributes),
            "shared": frozenset(policy.shared),
            "unless": parse_unless(unless),
        }
        if params:
            self.query = resolve_pattern(self.pattern, params, **options)
        else:
            self.query = _resolve_once(self.pattern, **options)

    @property
    def sql_limit(self) -> int:
        return 0 if self.filters_in_python else self.max_n

    @contextmanager
    def matcher(self, host: Host, seeds: Seeds | None = None) -> Iterator[Matcher]:
        """The SQL side, on tables that no other thread changes during the block.

        With `seeds`, it need only find the matches that bind one.
        """
        with (store := host.store).lock:
            tables = host.tables() if host.tables else mirror_tables(store, self.query, seeds)
            # A filter may refuse one permutation of a match and pass the next, so it sees them all.
            yield Matcher(tables, self.query, self.deduplicate and not self.filters_in_python)

    def find(self, host: Host, seeds: Seeds | None = None, bytes_per_row: int = 0) -> pa.Table:
        """The matches. With Python filters, the caller has a transaction open."""
        if not self.filters_in_python:
            with self.matcher(host, seeds) as matcher:
                return matcher.fetch(self.max_n, bytes_per_row)
        was_read_only = host.graph.read_only
        try:
            host.graph.read_only = True
            passed = self._passing(host, self._candidates(host, bytes_per_row))
            rows = np.array(list(islice(passed, self.max_n or None)), np.int64)
        finally:
            host.graph.read_only = was_read_only
            host.exposed()
        width = len(self.query.names)
        return pa.table(list(rows.reshape(len(rows), width).T), names=node_columns(width))

    def matches(self, host: Host, seeds: Seeds | None = None) -> Matches:
        """Like `find`, for a caller that will list them."""
        table = self.find(host, seeds, 0 if host.tables else _BYTES_PER_DICT)
        return Matches([column.to_numpy() for column in table.columns])

    def _candidates(self, host: Host, bytes_per_row: int) -> Iterator[Row]:
        """In sort order. With `max_n` the first few may do, so they come in growing prefixes."""
        limit = self.max_n and max(_BATCH_ROWS, 4 * self.max_n)
        last: Row = ()
        while True:
            with self.matcher(host) as matcher:
                table, done = matcher.fetch(limit, bytes_per_row), last
            for last in host.visit([c.to_numpy() for c in table.columns]) if len(table) else ():
                if last > done:
                    yield last
            if not limit or len(table) < limit:
                return
            limit *= 16
            host.exposed()

    def _passing(self, host: Host, candidates: Iterator[Row]) -> Iterator[Row]:
        graph, names, where = host.graph, self.pattern.names, self.where
        seen: set[Row] = set()
        for row in candidates:
            if self.deduplicate and tuple(sorted(row)) in seen:
                continue
            if self.checks and not self.policy.check(
                graph, self.pattern, dict(zip(names, row, strict=True))
            ):
                continue
            if where is None or where(graph, row):
                seen.add(tuple(sorted(row)))
                yield row
