"""Where a pattern of vertices and edges fits, and where it nearly does."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from loom.engine.bindings import Bindings
from loom.engine.request import Request
from loom.engine.why_not.faults import Faults, Fitting, saying
from loom.engine.why_not.one_clause import missing_edges, wrong_attributes
from loom.engine.why_not.parts import largest_parts, loose_ends
from loom.engine.why_not.probe import WINDOW, Candidate, Kind, Match, Probe
from loom.engine.why_not.reshape import components, part, spelled_out
from loom.engine.why_not.vetoes import extra_edges, found_unless
from loom.graph.bulk import NONE, integers
from loom.language.pattern import Pattern
from loom.language.read_options import Select


class EdgeShapes:
    """Near misses are the matches of the pattern with one atom relaxed."""

    def __init__(self, probe: Probe, search: Request, unless: Sequence[Select]) -> None:
        assert isinstance(search.pattern, Pattern)
        self._probe = probe
        self._search = search
        self._pattern = spelled_out(search.pattern, attributes=probe.policy.attributes)
        self._unless = [other for other in unless if isinstance(other, Pattern)]
        pieces = [part(self._pattern, names) for names in components(self._pattern)]
        self._pieces = pieces if len(pieces) > 1 else []
        self._counts = [len(probe.find(piece, most=WINDOW + 1)) for piece in self._pieces]
        self.hints: list[str] = []

    def fitting(self) -> Iterator[Fitting]:
        if not 0 < math.prod(self._counts) <= WINDOW:
            return
        search = self._search
        assert isinstance(search.pattern, Pattern)
        rows = self._probe.find(search.pattern, self._unless, WINDOW + 1)
        if len(rows) > WINDOW and (search.filters_in_python or search.conditions or search.unless):
            self.hints.append(f"only the first {WINDOW:,} candidates were put to where and check")
        conditions = search.body.conditions_of(search.body.variants[0])
        yield Fitting(conditions, self._bindings(rows[:WINDOW]))

    def lacking(self, matches: Bindings, refused: Sequence[Faults]) -> list[Faults]:
        fits = len(matches) > 0 or any(len(fault.found) for fault in refused)
        if not self._pieces:
            return self._faults(self._near(self._pattern, self._unless, fits))
        unfit = [own for own, count in zip(self._pieces, self._counts, strict=True) if not count]
        if unfit:
            return self._faults(miss for piece in unfit for miss in self._near(piece, [], False))
        if math.prod(self._counts) > WINDOW:
            self.hints.append(
                "each unconnected part matches; they combine in too many ways to examine"
            )
            return []
        # Relaxing an atom could make the product of the parts as large as it likes.
        faults = self._faults(found_unless(self._probe, self._pattern, self._unless))
        if not (fits or faults):
            self.hints.append(
                "each unconnected part matches, but not together on different vertices"
            )
        return faults

    def _near(self, pattern: Pattern, unless: Sequence[Pattern], fits: bool) -> list[Candidate]:
        found: list[Candidate] = []
        for find in (found_unless, extra_edges, wrong_attributes, missing_edges):
            found += find(self._probe, pattern, unless)
        find_parts = loose_ends if found or fits else largest_parts
        return [*found, *find_parts(self._probe, pattern)]

    def _faults(self, candidates: Iterable[Candidate]) -> list[Faults]:
        alike: defaultdict[tuple[Kind, str], list[Match]] = defaultdict(list)
        for kind, match, reason in candidates:
            alike[kind, reason].append(match)
        return [
            Faults(kind, self._bindings(rows), saying(reason))
            for (kind, reason), rows in alike.items()
        ]

    def _bindings(self, rows: Sequence[Match]) -> Bindings:
        names = self._pattern.names
        return Bindings.of(
            names, [integers([row.get(name, NONE) for row in rows]) for name in names]
        )
