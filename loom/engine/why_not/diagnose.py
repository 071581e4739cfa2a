"""Gathers the misses of every kind, and puts the nearest first."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from loom.aql import Pattern
from loom.engine.choose_kind import new_pass, new_search
from loom.engine.policy import MatchPolicy
from loom.engine.request import statistics_of
from loom.engine.rewrite_pass import RewritePass
from loom.engine.search import Search
from loom.engine.terms.search import TermSearch
from loom.engine.why_not.hints import unknown_words, words_of
from loom.engine.why_not.one_clause import missing_edges, wrong_attributes
from loom.engine.why_not.parts import largest_parts, loose_ends
from loom.engine.why_not.probe import WINDOW, Candidate, Match, Probe
from loom.engine.why_not.reshape import components, part, spelled_out
from loom.engine.why_not.result import Miss, WhyNot
from loom.engine.why_not.terms import term_misses
from loom.engine.why_not.vetoes import extra_edges, filtered, found_unless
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
    **options: Any,
) -> WhyNot:
    """At most `limit` of the nearest misses; with 0, all that were found."""
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 0:
        raise ArgumentError(f"limit must be a count, or 0 for all misses, not {limit!r}")
    search, host, rule = new_search(select, policy, **options), host_of(graph), None
    if rewrite is not None:
        rule = new_pass(search, rewrite, finalize=None, overlap="skip", safe=False)
    expressions = [*search.body.conditions, *(rule.values if rule else ())]
    search.evaluator(host).require_params(expressions)
    if isinstance(search, Search) and not search.pattern.nodes:
        return WhyNot((), ("the pattern has no nodes",), matched=False)
    probe = Probe(host, policy, search.params, max(_SAMPLE, 2 * limit) if limit else WINDOW)
    unless = unless_option(options.get("unless"))
    named = map(words_of, (search.pattern, *unless, *expressions))
    hints = list(unknown_words(host, named, probe.params)) if policy.attributes else []
    if isinstance(search, TermSearch):
        found, more, matched = term_misses(host, search, rule, probe.sample)
    else:
        assert isinstance(search, Search)
        search.query.refuse_second_types(statistics_of(host))
        within = [other for other in unless if isinstance(other, Pattern)]
        found, more, matched = _aql_misses(probe, search, within, rule)
    misses = (
        Miss(match, reason, tuple(label(host, vertex) for vertex in match.values()))
        for match, reason in found[: limit or None]
    )
    return WhyNot(tuple(misses), tuple(dict.fromkeys([*hints, *more])), matched)


def _aql_misses(
    probe: Probe, search: Search, unless: Sequence[Pattern], rule: RewritePass | None
) -> tuple[list[tuple[Match, str]], list[str], bool]:
    pattern, hints = spelled_out(search.pattern, attributes=probe.policy.attributes), []
    pieces = [part(pattern, names) for names in components(pattern)]
    counts = [len(probe.find(piece, most=WINDOW + 1)) for piece in pieces] if pieces[1:] else [1]
    matches: list[Match] = []
    found: list[Candidate] = []
    if not all(counts):
        for piece, count in zip(pieces, counts, strict=True):
            if not count:
                found += _near(probe, piece, [], [], [])
    elif math.prod(counts) > WINDOW:
        hints.append("each unconnected part matches; they combine in too many ways to examine")
    else:
        rows = probe.find(pattern, unless, WINDOW + 1)
        matches, refused = filtered(probe, search, rule, rows[:WINDOW])
        found = _near(probe, pattern, unless, matches, refused)
        if len(rows) > WINDOW and (search.filters_in_python or search.conditions or search.unless):
            hints.append(f"only the first {WINDOW:,} candidates were put to where and check")
        if pieces[1:] and not matches and not found:
            hints.append("each unconnected part matches, but not together on different vertices")
        distinct = {frozenset(match.values()) for match in matches}
        if 0 < search.max_n < len(distinct if search.deduplicate else matches):
            hints.append(f"max_n={search.max_n} leaves out further matches")
    return [(match, reason) for _, match, reason in _ranked(found, matches)], hints, bool(matches)


def _near(
    probe: Probe,
    pattern: Pattern,
    unless: Sequence[Pattern],
    matches: list[Match],
    refused: list[Candidate],
) -> list[Candidate]:
    found = [*refused, *found_unless(probe, pattern, unless)]
    if len(components(pattern)) > 1:
        # Relaxing a clause could make the product of the parts as large as it likes.
        return found
    for find in (extra_edges, wrong_attributes, missing_edges):
        found += find(probe, pattern, unless)
    return found + list((loose_ends if found or matches else largest_parts)(probe, pattern))


def _ranked(found: list[Candidate], matches: list[Match]) -> list[Candidate]:
    """Each set of vertices once, and none that matches in another order."""
    seen = {frozenset(match.values()) for match in matches}
    taken = {vertex for vertices in seen for vertex in vertices}
    frequency = Counter(candidate.reason for candidate in found)

    def distance(candidate: Candidate) -> tuple[Any, ...]:
        vertices = tuple(candidate.match.values())
        # Rank a miss last if most of its vertices are in true matches. It is probably one of those
        # with a vertex swapped, and not the place that the user means.
        is_echo = 2 * len(taken.intersection(vertices)) > len(vertices)
        # Put rare reasons first. A reason that applies everywhere is unlikely to be the mistake.
        return is_echo, -len(vertices), candidate.kind, frequency[candidate.reason], vertices

    ranked = []
    for candidate in sorted(found, key=distance):
        if (vertices := frozenset(candidate.match.values())) not in seen:
            seen.add(vertices)
            ranked.append(candidate)
    return ranked
