"""The nearest misses of a term: for each root, the way in which it gets furthest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from itertools import combinations

import numpy as np

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.rewrite_pass import RewritePass
from loom.engine.terms.join_parts import Effort, join_parts
from loom.engine.terms.match_branches import match_branches
from loom.engine.terms.search import ROOT, TermSearch
from loom.engine.why_not.conditions import sifted
from loom.engine.why_not.faults import Faults, saying
from loom.engine.why_not.probe import Kind, Match
from loom.engine.why_not.right_side import skipped
from loom.engine.why_not.walk_term import Walk
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Integers,
    among,
    distinct,
    row_ranks,
    run_starts,
    sort_order,
)
from loom.graph.host import Host
from loom.language.selection import Selection, Typed

_MOST_REASONS = 3


def term_misses(
    host: Host, search: TermSearch, rule: RewritePass | None, sample: int
) -> tuple[list[tuple[Match, str]], list[str], bool]:
    """The misses with their reasons, nearest first; hints; and whether there is a true match."""
    evaluator, selection, hints = search.evaluator(host), search.pattern, list[str]()
    (every := copy(search)).max_n, every.deduplicate = 0, False
    with host.transaction("properties") if search.filters_in_python else nullcontext():
        matches = every.matches(host)
    if 0 < search.max_n < len(matches):
        hints.append(f"max_n={search.max_n} leaves out further matches")
    with host.store.lock:
        faults = skipped(rule, evaluator, matches) if rule and len(matches) else []
        if faults:
            own, *refused = _numbered([matches, *(f.found for f in faults)], selection.roots)
            matches = matches.take(~among(own, distinct(*refused)))
        shaped = list(_with_the_shape(search, evaluator, hints))
        faults += shaped
        if len(selection.roots) == 1:
            faults += _stopped(host, selection, selection.roots[0], try_any_type=not shaped)[0]
        elif not shaped:
            walks = [
                _stopped(host, selection, root, try_any_type=False) for root in selection.roots
            ]
            faults += [fault for own, fits in walks if not fits for fault in own]
            if all(fits for _, fits in walks):
                hints.append("each root fits somewhere, but no different ones agree on their names")
        return _nearest(faults, matches, selection, sample), hints, bool(len(matches))


def _with_the_shape(search: TermSearch, evaluator: Evaluator, hints: list[str]) -> Iterator[Faults]:
    """The faults of each place that has the term's shape. True matches may be among them."""

    trees, effort = match_branches(evaluator.host, search.branches, None), Effort(1)
    refusers = [f"{type(search.policy).__name__}.check"] * search.checks
    refusers += ["where"] * bool(search.where)
    for variant in search.variants:
        parts = [trees[branch] for branch in variant.branches if branch in trees]
        if len(parts) < len(variant.branches):
            continue
        found = join_parts(parts, [], evaluator, effort)
        if effort.is_partial:
            hints.append("the roots combine in too many ways to examine all")
        for one, other in combinations(search.pattern.roots, 2):
            found = found.take(np.any(np.not_equal(found.value(one), found.value(other)), 0))
        if len(found):
            passed, faults = sifted(search, evaluator, search.body.conditions_of(variant), found)
            yield from faults
            reasons = saying(f"{' or '.join(refusers)} refuses it")
            yield Faults(Kind.FILTER, passed if refusers else passed.take(slice(0)), reasons)


def _stopped(
    host: Host, selection: Selection, root: str, *, try_any_type: bool
) -> tuple[list[Faults], bool]:
    """Where the walks from this root stop, and whether any gets through."""
    faults, fits, vertices = list[Faults](), False, host.store.vertex_ids()
    for form in selection.forms:
        walk = Walk(host, root, vertices).follow(form)
        # A vertex that fails the first test is no near miss, unless it passes all the others.
        faults += [fault for fault in walk.faults if fault.distance]
        fits |= bool(len(walk.found))
        if selection.starred and len(selection.roots) == 1:
            reasons = saying("a starred name would stand for two different lists")
            faults.append(Faults(Kind.PART, walk.found, reasons, -walk.steps))
        typed = [fact for fact in form if isinstance(fact, Typed) and not fact.is_excluded]
        if try_any_type and len(typed) > 1 and typed[0].value == root:
            walk = Walk(host, root, vertices).follow(tuple(f for f in form if f is not typed[0]))
            if len(walk.found):
                walk.typed(typed[0])
                faults.append(walk.faults[-1])
    return faults, fits


def _numbered(tables: Sequence[Bindings], roots: Sequence[str]) -> list[Integers]:
    """For each table's rows, numbers that those with the same root vertices share, in any order."""
    keys = np.array([np.concatenate([t.value(r).vertices for t in tables]) + 1 for r in roots])
    ranks = row_ranks(*np.sort(keys, axis=0)) if keys.size else NO_IDS
    return np.split(ranks, np.cumsum([len(table) for table in tables])[:-1])


def _nearest(
    faults: list[Faults], matches: Bindings, selection: Selection, sample: int
) -> list[tuple[Match, str]]:
    if not (faults := [fault for fault in faults if len(fault.found)]):
        return []
    matched, *numbers = _numbered([matches, *(fault.found for fault in faults)], selection.roots)
    sizes, roots = list(map(len, numbers)), np.concatenate(numbers)
    groups, starts = np.arange(len(faults)).repeat(sizes), np.cumsum([0, *sizes])
    distances = np.concatenate([np.broadcast_to(f.distance, len(f.found)) for f in faults])
    ranks = row_ranks(np.repeat([f.kind for f in faults], sizes), distances - distances.min())
    order = sort_order(roots, ranks)
    best = order[run_starts(roots[order])]
    best = best[~among(roots[best], distinct(matched))]
    best = best[sort_order(ranks[best])[:sample]]
    # If several ways of matching a root get equally far, report the reason of each.
    (wanted := np.full(roots.max() + 1, NONE))[roots[best]] = ranks[best]
    (chosen,) = (wanted[roots] == ranks).nonzero()
    reasons: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for group in distinct(groups[chosen]).tolist():
        rows, fault = chosen[groups[chosen] == group], faults[group]
        texts = fault.reasons(fault.found.take(rows - starts[group]))
        for root, text in zip(roots[rows].tolist(), texts, strict=True):
            reasons[root][text] = None
    # Put rare faults first. A fault that occurs everywhere is unlikely to be the mistake.
    frequency = Counter(groups[best].tolist())
    return [
        (
            _match(faults[groups[row]].found, row - starts[groups[row]], selection),
            "; or ".join(list(reasons[roots[row]])[:_MOST_REASONS]),
        )
        for row in sorted(best.tolist(), key=lambda row: (ranks[row], frequency[groups[row]]))
    ]


def _match(found: Bindings, row: int, selection: Selection) -> Match:
    """A root that the term does not name gets a name."""

    def bound(names: Sequence[str]) -> Match:
        vertices = {n: int(found.values[n].vertices[row]) for n in names if n in found.values}
        return {name: vertex for name, vertex in vertices.items() if vertex != NONE}

    named = bound(selection.names)
    return {
        f"{ROOT}{selection.roots.index(root) + 1 if len(selection.roots) > 1 else ''}": vertex
        for root, vertex in bound(selection.roots).items()
        if vertex not in named.values()
    } | named
