"""Gathers the misses of every kind, and puts the nearest first.

A miss either has the pattern's shape and is refused for something else, or lacks an atom.
"""

from __future__ import annotations

from typing import Any

from loom.engine.choose_kind import new_pass, new_search
from loom.engine.policy import MatchPolicy
from loom.engine.why_not.edges import EdgeShapes
from loom.engine.why_not.faults import Shapes
from loom.engine.why_not.hints import unknown_words, words_of
from loom.engine.why_not.nearest import count_places, nearest
from loom.engine.why_not.probe import WINDOW, Probe
from loom.engine.why_not.refused import refused
from loom.engine.why_not.result import Miss, WhyNot
from loom.engine.why_not.terms import TermShapes
from loom.engine.why_not.wording import label
from loom.errors import ArgumentError
from loom.graph.host import host_of
from loom.language.read_options import unless_option

_SAMPLE = 64


def why_not(
    graph: Any,
    select: Any,
    policy: MatchPolicy,
    *,
    limit: int = 5,
    rewrite: Any = None,
    safe: bool | None = None,
    **options: Any,
) -> WhyNot:
    """At most `limit` of the nearest misses; with 0, all that were found."""
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 0:
        raise ArgumentError(f"limit must be a count, or 0 for all misses, not {limit!r}")
    host, search = host_of(graph), new_search(select, policy, **options)
    rule = None
    if rewrite is not None:
        rule = new_pass(search, rewrite, finalize=None, overlap="skip", safe=safe)
    expressions = [*search.body.conditions, *(rule.values if rule else ())]
    search.evaluator(host).require_params(expressions)
    if not search.body.roots:
        return WhyNot((), ("the pattern has no nodes",), matched=False)

    probe = Probe(host, policy, search.params, max(_SAMPLE, 2 * limit) if limit else WINDOW)
    unless = unless_option(options.get("unless"))
    named = map(words_of, (search.pattern, *unless, *expressions))
    hints = list(unknown_words(host, named, probe.params)) if policy.attributes else []
    shapes: Shapes = (TermShapes if search.body.binds_values else EdgeShapes)(probe, search, unless)
    matches, faults = refused(host, search, rule, shapes.fitting())
    faults += shapes.lacking(matches, faults)
    hints += shapes.hints
    if 0 < search.max_n < count_places(search, matches):
        hints.append(f"max_n={search.max_n} leaves out further matches")

    misses = (
        Miss(match, reason, tuple(label(host, vertex) for vertex in match.values()))
        for match, reason in nearest(faults, matches, search.body, probe.sample)[: limit or None]
    )
    return WhyNot(tuple(misses), tuple(dict.fromkeys(hints)), matched=len(matches) > 0)
