"""What a search is asked for, whether its pattern is AQL or terms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.resolve_pattern import Query
from loom.compile.rule import Body
from loom.engine.bindings import Bindings
from loom.engine.callback import Callback
from loom.engine.evaluate import Evaluator
from loom.engine.functions import Functions
from loom.engine.policy import MatchPolicy
from loom.engine.result import Matches
from loom.graph.bulk import NO_IDS, NONE, Flags, among, distinct, row_ranks
from loom.graph.delta import Reader, Store
from loom.graph.host import Host
from loom.sql.matcher import Matcher, checked_limit
from loom.sql.mirror import is_asked_again, mirror_tables
from loom.sql.neighbourhood import Seeds, affected, around_rarest, around_seeds
from loom.sql.session import starting_duckdb
from loom.sql.subgraph import subgraph_tables
from loom.sql.tables import Tables


class Request(ABC):
    """A checked request for matches, which can be put to any graph."""

    def __init__(
        self,
        body: Body,
        policy: MatchPolicy,
        *,
        where: Callable[..., Any] | None = None,
        unless: Sequence[Request] = (),
        params: Mapping[str, Any] | None = None,
        max_n: int = 0,
        deduplicate: bool = True,
        functions: Functions | None = None,
        every_way: bool = False,
    ) -> None:
        """`unless` has a search for each of the body's. With `every_way`, roots may repeat."""
        self.body = body
        self.pattern = body.source
        self.conditions = body.where
        self.names: Sequence[str] = (*body.names, *body.starred)
        self.policy = policy
        self.unless = unless
        self.params = params
        self.functions = functions or {}
        self.max_n = checked_limit(max_n)
        self.every_way = every_way
        self.deduplicate = bool(deduplicate) and not every_way
        self.where = None if where is None else Callback("where", where, self.names)
        self.checks = getattr(policy.check, "__func__", None) is not MatchPolicy.check
        self.filters_in_python = self.checks or self.where is not None

    @abstractmethod
    def matches(self, host: Host, seeds: Seeds | None = None) -> Matches:
        """Find the matches. With `seeds`, a match that binds no seed may be left out.

        If there are Python filters, the caller must have a transaction open.
        """

    @abstractmethod
    def table(self, host: Host) -> pa.Table:
        """The matches, with a column for each name."""

    @abstractmethod
    def queries(self) -> Iterator[tuple[Query, bool, int]]:
        """Each query that the search runs, whether it is deduplicated, and its row limit."""

    def seeds_for(self, store: Store, changes: Seeds) -> Seeds | None:
        """Seeds for the matches that these changes may have made; None if those may be anywhere."""
        seeds: Seeds | None = changes
        for query, nodes in self._read_afar():
            if seeds is None or (more := affected(store, query, nodes, changes)) is None:
                return None
            seeds = Seeds(distinct(seeds.vertices, more.vertices), seeds.tails)
        return seeds

    def _read_afar(self) -> Iterator[tuple[Query, Sequence[int]]]:
        """The queries that see more than a match binds, each with the nodes that it does bind."""
        for other in self.unless:
            yield from other.body.parts(self.body.names)

    def evaluator(self, host: Host) -> Evaluator:
        return Evaluator(host, self.params, self.functions)

    def excluded(self, host: Host, found: Bindings) -> Flags:
        """The matches with which one of `unless` agrees on all the names that they share."""
        flags = np.zeros(len(found), bool)
        for other in self.unless if len(found) else ():
            shared, on_outputs = self.body.agreement(other.body)
            own = [found.value(name).vertices for name in shared]
            seeds = Seeds(distinct(own[0][own[0] != NONE]), NO_IDS) if shared else None
            if len(hits := other.matches(host, seeds)):
                theirs = (
                    hits if isinstance(hits, Bindings) else Bindings.of(other.names, hits.columns)
                )
                facets = [
                    np.concatenate([found.value(name)[facet], theirs.value(name)[facet]]) + 1
                    for name in shared
                    for facet in range(1 + on_outputs)
                ]
                ranks = row_ranks(*facets) if facets else np.zeros(len(found) + 1, np.int64)
                flags |= among(ranks[: len(found)], distinct(ranks[len(found) :]))
        return flags


@contextmanager
def matcher_for(
    host: Host, query: Query, deduplicate: bool, seeds: Seeds | None = None, *, narrow: bool = True
) -> Iterator[Matcher]:
    """The SQL side, on tables that no other thread changes during the block."""
    reader = host.reader
    with reader.lock:
        with nullcontext() if host.tables else starting_duckdb():
            tables = _narrowed(reader, query, seeds) if narrow else None
            if tables is None:
                tables = host.tables() if host.tables else mirror_tables(host.store, query)
        yield Matcher(tables, query, deduplicate)


def _narrowed(store: Reader, query: Query, seeds: Seeds | None) -> Tables | None:
    """The part of the graph that can have the matches, if it is quicker to read than the whole."""
    if not store.codes.by_text.keys().isdisjoint(query.annotations):
        return None  # the planner must see whether the graph has that type
    vertices = None
    if seeds:
        vertices = around_seeds(store, query, seeds)
    elif store.is_in_memory and not is_asked_again(store, query):
        vertices = around_rarest(store, query)
    return None if vertices is None else subgraph_tables(store, query, vertices)


@contextmanager
def read_only(host: Host) -> Iterator[None]:
    """For users' filters, which may still write to properties."""
    was_read_only = host.graph.read_only
    try:
        host.graph.read_only = True
        yield
    finally:
        host.graph.read_only = was_read_only
        host.exposed()
