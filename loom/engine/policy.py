"""What counts as a match."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from loom.aql import Pattern
from loom.errors import ArgumentError, ArgumentTypeError


class MatchPolicy:
    """The base of policies. A subclass's `check` filters, in Python, the matches that SQL finds."""

    induced: bool = True
    attributes: bool = True
    shared: frozenset[str] = frozenset()

    def check(self, graph: Any, pattern: Pattern, match: dict[str, int]) -> bool:
        """Whether to keep this match."""
        return True


class IsoMatchPolicy(MatchPolicy):
    """Subgraph isomorphism: each node has a vertex of its own.

    With `induced`, the matched vertices have no edges among them but the pattern's. Without
    `attributes`, what stands in braces is an annotation that constrains nothing. The nodes named
    in `shared` may bind one vertex together; such matches are not induced and cannot be rewritten.
    """

    def __init__(
        self, *, induced: bool = True, attributes: bool = True, shared: Iterable[str] = ()
    ) -> None:
        self.shared = frozenset([shared] if isinstance(shared, str) else shared)
        if self.shared and induced:
            raise ArgumentError("shared nodes need induced=False")
        self.induced, self.attributes = induced, attributes

    def __repr__(self) -> str:
        return f"{type(self).__name__}(induced={self.induced}, attributes={self.attributes})"


def checked_policy(policy: MatchPolicy | None) -> MatchPolicy:
    if policy is not None and not isinstance(policy, MatchPolicy):
        raise ArgumentTypeError(f"match_policy must be a MatchPolicy object, not {policy!r}")
    return IsoMatchPolicy() if policy is None else policy
