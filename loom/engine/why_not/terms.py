"""Where a term fits, and for each other root how far it gets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from loom.engine.bindings import Bindings
from loom.engine.request import Request
from loom.engine.terms.join_parts import Effort
from loom.engine.terms.match_branches import match_branches
from loom.engine.terms.search import TermSearch
from loom.engine.why_not.faults import Faults, Fitting, saying
from loom.engine.why_not.probe import Kind, Probe
from loom.engine.why_not.walk_term import Walk
from loom.graph.host import Host
from loom.language.read_options import Select
from loom.language.selection import Selection, Typed


class TermShapes:
    """Near misses are the walks down the term that stop on the way."""

    def __init__(self, probe: Probe, search: Request, unless: Sequence[Select]) -> None:
        assert isinstance(search, TermSearch)
        self._host = probe.host
        self._search = search
        self._fits = False
        self.hints: list[str] = []

    def fitting(self) -> Iterator[Fitting]:
        search, effort = self._search, Effort(1)
        with self._host.store.lock:
            trees = match_branches(self._host, search.branches, None)
        for variant in search.variants:
            parts = [trees[branch] for branch in variant.branches if branch in trees]
            if len(parts) < len(variant.branches):
                continue
            found = search.combined(search.evaluator(self._host), variant, parts, [], effort)
            if len(found):
                self._fits = True
                complete = partial(search.named, variant)
                yield Fitting(search.body.conditions_of(variant), found, complete)
        if effort.is_partial:
            self.hints.append("the roots combine in too many ways to examine all")

    def lacking(self, matches: Bindings, refused: Sequence[Faults]) -> list[Faults]:
        host, selection = self._host, self._search.pattern
        with host.store.lock:
            if len(selection.roots) == 1:
                return _stopped(host, selection, selection.roots[0], try_any_type=not self._fits)[0]
            if self._fits:
                return []
            walks = [
                _stopped(host, selection, root, try_any_type=False) for root in selection.roots
            ]
        if all(fits for _, fits in walks):
            self.hints.append(
                "each root fits somewhere, but no different ones agree on their names"
            )
        return [fault for own, fits in walks if not fits for fault in own]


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
