"""Misses that have the pattern's shape, and fail a condition, a filter or the right side."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from loom.engine.bindings import Bindings
from loom.engine.request import Request, read_only
from loom.engine.result import CONFLICT
from loom.engine.rewrite_pass import RewritePass
from loom.engine.terms.search import first_ways
from loom.engine.why_not.conditions import not_computable, sifted
from loom.engine.why_not.faults import Faults, Fitting, saying
from loom.engine.why_not.nearest import without_places
from loom.engine.why_not.probe import Kind
from loom.graph.host import Host


def refused(
    host: Host, search: Request, rule: RewritePass | None, fitting: Iterable[Fitting]
) -> tuple[Bindings, list[Faults]]:
    """The true matches, and the faults of the other places."""
    faults, ways = [], []
    for conditions, found, complete in fitting:
        with host.store.lock:
            passed, own = sifted(search, search.evaluator(host), conditions, found)
        passed, more = _in_python(host, search, complete(passed))
        faults += [*own, *more]
        if len(passed):
            ways.append(passed)
    matches = first_ways(search, ways)
    if rule is None or not len(matches):
        return matches, faults
    with host.store.lock:
        skipped = _skipped(host, rule, matches)
    return without_places(matches, skipped, search.body), faults + skipped


def _in_python(host: Host, search: Request, found: Bindings) -> tuple[Bindings, list[Faults]]:
    """The rows that pass the policy's `check` and `where`, and those that do not."""
    if not (search.filters_in_python and len(found)):
        return found, []
    policy: Any = search.policy
    is_checked, is_wanted = np.ones((2, len(found)), bool)
    with host.transaction("properties"), read_only(host):
        for row, match in enumerate(found.dicts(search.names)):
            if search.checks and not policy.check(host.graph, search.pattern, dict(match)):
                is_checked[row] = False
            elif search.where is not None:
                is_wanted[row] = bool(search.where(host.graph, list(match.values())))
    by_check = saying(f"{type(policy).__name__}.check refuses it")
    return found.take(is_checked & is_wanted), [
        Faults(Kind.FILTER, found.take(~is_checked), by_check),
        Faults(Kind.FILTER, found.take(~is_wanted), saying("where refuses it")),
    ]


def _skipped(host: Host, rule: RewritePass, found: Bindings) -> list[Faults]:
    """A match that loses to another is no miss, as a later pass looks at it again."""
    evaluator, faults = rule.search.evaluator(host), []
    for expression in rule.values:
        fails = evaluator.computed(expression, found).fails
        reasons = partial(not_computable, evaluator, expression)
        faults.append(Faults(Kind.RIGHT_SIDE, found.take(fails), reasons))
        found = found.take(~fails)
    if not len(found):
        return faults
    outcome = rule.rehearse(host, found)
    idle = [("nothing uses this output of the root", rows) for rows in outcome.postponed]
    for reason, rows in (*outcome.left_out, *idle):
        assert isinstance(rows, Bindings)
        if reason != CONFLICT:
            faults.append(Faults(Kind.RIGHT_SIDE, rows, saying(reason)))
    return faults
