"""`Processor`: match a pattern, and rewrite its matches in one pass."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from loom.compile.print_rule import print_body
from loom.engine.choose_kind import new_pass, new_search
from loom.engine.policy import MatchPolicy, checked_policy
from loom.engine.recording import Recording
from loom.engine.request import Request, matcher_for
from loom.engine.result import Outcome, RunResult, listed
from loom.engine.rewrite_pass import RewritePass, check_overlap
from loom.engine.terms.search import TermSearch
from loom.errors import ArgumentError
from loom.graph.host import Host, host_of
from loom.interrupts import interruptible
from loom.sql.explain import explain, readable_sql
from loom.sql.matcher import Matcher
from loom.sql.run_expressions import condition_sql

if TYPE_CHECKING:
    from loom.engine.why_not import WhyNot


class Processor(Recording):
    """Matches AQL patterns in a graph of any kind, and rewrites it in place."""

    def __init__(self, match_policy: MatchPolicy | None = None, snapshot: bool = True) -> None:
        super().__init__(snapshot)
        self.match_policy = checked_policy(match_policy)

    def run(
        self,
        graph: Any,
        select: Any,
        where: Callable[..., Any] | str | None = None,
        rewrite: Any = None,
        finalize: Callable[..., bool] | None = None,
        *,
        unless: Any = None,
        params: Mapping[str, Any] | None = None,
        max_n: int = 0,
        deduplicate: bool = True,
        overlap: str = "error",
        safe: bool | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> RunResult:
        """Find the matches of `select` that pass `where` and, given `rewrite`, replace them.

        The result is a dict of `matches`, `pattern` and `modified`; its attribute `skipped` lists
        the matches that were left alone. If anything raises, the graph is as it was.
        """
        search = new_search(
            select,
            self.match_policy,
            where=where,
            unless=unless,
            params=params,
            max_n=max_n,
            deduplicate=deduplicate,
            functions=functions,
        )
        host, result = host_of(graph), RunResult()

        def report(outcome: Outcome) -> None:
            lazily = host.tables is not None
            matches = listed(outcome.names, outcome.applied, lazily=lazily)
            result.update(matches=matches, pattern=search.pattern, modified=outcome.modified)
            result.skipped = outcome.skipped(lazily=lazily)

        if rewrite is None:
            check_overlap(overlap)
            if finalize is not None:
                raise ArgumentError("finalize needs a rewrite; repeat select to keep the match")
            with _reading(host, search):
                report(Outcome(search.names, search.matches(host)))
            return result
        rule = new_pass(search, rewrite, finalize=finalize, overlap=overlap, safe=safe)
        with rule.transaction(host):  # which Ctrl-C undoes until the result is ready
            report(self._apply(rule, host))
        return result

    def match(self, graph: Any, select: Any, **options: Any) -> pa.Table:
        """The matches as an Arrow table, with an integer column for each node of the pattern.

        The options are `run`'s for matching: `where`, `unless`, `params`, `max_n`, `deduplicate`
        and `functions`.
        """
        search, host = new_search(select, self.match_policy, **options), host_of(graph)
        with _reading(host, search):
            return search.table(host)

    def to_sql(self, graph: Any, select: Any, **options: Any) -> str:
        """The SQL that `match` would run on this graph."""
        search = new_search(select, self.match_policy, **options)
        queries = _described(host_of(graph), search, readable_sql)
        return ";\n\n".join([*queries, *map(condition_sql, search.body.conditions)])

    def explain(self, graph: Any, select: Any, **options: Any) -> str:
        """The pattern's atoms and conditions, then the plan of `match` with each step's rows."""
        search = new_search(select, self.match_policy, **options)
        host = host_of(graph)
        if isinstance(search, TermSearch):
            steps = list(search.explain(host))
        else:
            steps = _described(host, search, explain)
        return "\n".join([*print_body(search.body), "", *steps])

    def why_not(self, graph: Any, select: Any, *, limit: int = 5, **options: Any) -> WhyNot:
        """Up to `limit` of the nearest misses, each with its vertices and the clause that fails."""
        from loom.engine.why_not import why_not  # which a plain match should not wait for

        with interruptible():
            return why_not(graph, select, self.match_policy, limit=limit, **options)

    def _apply(self, rule: RewritePass, host: Host) -> Outcome:
        if self._history is None:
            return rule.apply(host)[0]
        with self._history.step(host, opaque=False) as step:
            (outcome,) = rule.apply(host, step=step)
            number = self._next_number()
            step.keep(f"rewrite #{number}", f"original #{number}")
        return outcome


def _described(host: Host, search: Request, describe: Callable[[Matcher, int], str]) -> list[str]:
    texts = []
    for query, deduplicate, limit in search.queries():
        with interruptible(), matcher_for(host, query, deduplicate, narrow=False) as matcher:
            texts.append(describe(matcher, limit))
    return texts


def _reading(host: Host, search: Request) -> AbstractContextManager[None]:
    """Even without a rewrite, what a failing callback wrote is undone."""
    return host.transaction("properties") if search.filters_in_python else interruptible()
