"""Puts relaxed patterns to the SQL matcher, always with a limit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, NamedTuple, TypeAlias

from loom.aql import Pattern
from loom.engine.choose_kind import new_search
from loom.engine.policy import IsoMatchPolicy, MatchPolicy
from loom.graph.host import Host

Match: TypeAlias = dict[str, int]

WINDOW = 10_000
"""The most rows that are fetched for a question that only Python can finish."""


class Kind(IntEnum):
    """What fails, nearest first: the right operators with a wrong value beat a wrong operator."""

    RIGHT_SIDE = auto()
    FILTER = auto()
    UNLESS = auto()
    CONDITION = auto()
    EXTRA_EDGE = auto()
    VALUE = auto()
    MISSING_EDGE = auto()
    TYPE = auto()
    PART = auto()


class Candidate(NamedTuple):
    kind: Kind
    match: Match
    reason: str


@dataclass(frozen=True)
class Probe:
    """`sample` is the number of candidates to take for each clause."""

    host: Host
    policy: MatchPolicy
    params: Mapping[str, Any] | None
    sample: int

    def find(
        self,
        pattern: Pattern,
        unless: Sequence[Pattern] = (),
        most: int = 0,
        *,
        loose: bool = False,
    ) -> list[Match]:
        """The first matches, in every permutation. `loose` allows further edges."""
        induced, shared = self.policy.induced and not loose, self.policy.shared
        search = new_search(
            pattern,
            IsoMatchPolicy(induced=induced, attributes=self.policy.attributes, shared=shared),
            unless=list(unless),
            params=self.params,
            max_n=most or self.sample,
            deduplicate=False,
        )
        return search.matches(self.host).dicts(pattern.names)
