"""Disjoint sets of names, such as the variables and columns whose values meet."""

from __future__ import annotations

from collections.abc import Hashable


class Groups:
    def __init__(self) -> None:
        self._leaders: dict[Hashable, Hashable] = {}

    def leader(self, member: Hashable) -> Hashable:
        leaders = self._leaders
        while leaders.setdefault(member, member) != member:
            leaders[member] = leaders[leaders[member]]
            member = leaders[member]
        return member

    def join(self, member: Hashable, *others: Hashable) -> None:
        for other in others:
            self._leaders[self.leader(other)] = self.leader(member)
