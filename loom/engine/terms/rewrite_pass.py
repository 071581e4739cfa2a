"""A term rule: what `Together` needs to know of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from loom.engine.bindings import Bindings
from loom.engine.result import Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.snapshots import EditRecorder
from loom.engine.terms.cycles import foreign_names
from loom.engine.terms.search import TermSearch
from loom.engine.terms.together import Together
from loom.graph.host import Host
from loom.language.replacement import Replacement
from loom.sql.neighbourhood import Seeds


class TermPass(RewritePass):
    search: TermSearch

    def __init__(
        self,
        search: TermSearch,
        right: Replacement,
        finalize: Callable[..., Any] | None,
        overlap: str,
    ) -> None:
        self.search = search
        self.right = self.actions = right
        self.roots = search.pattern.roots
        super().__init__([*search.names, *right.names], right.expressions, finalize, overlap, True)
        self.repeats = True
        self.tiers = [[value for value in self.values if not value.calls_python]]
        """The values in order. Python sees only the matches that have the earlier ones."""
        self.tiers += [[value] for value in self.values if value.calls_python]
        variants = search.variants if len(self.roots) > 1 else ()
        self.foreign = set().union(*(foreign_names(v, self.roots, right) for v in variants))
        """The names through which a match may close a cycle."""

    def fires_with(self, other: RewritePass) -> bool:
        """Replacing values by equal ones can be done in any order."""
        return isinstance(other, TermPass)

    def rehearse(self, host: Host, found: Bindings) -> Outcome:
        outcome = Outcome(self.search.names)
        Together(host, [self]).choose([found], [outcome])
        return outcome

    def _apply(
        self, host: Host, seeds: Seeds | None, step: EditRecorder | None, others: Sequence[Any]
    ) -> list[Outcome]:
        return Together(host, [self, *others]).apply(seeds, step)
