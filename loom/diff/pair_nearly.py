"""Pairs the vertices of two graphs that differ, surest pairs first.

It starts from vertices whose surroundings occur once on each side. Each pair then offers its
neighbours. Where an edit breaks the chain, the pair beside it offers what lies just beyond.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from heapq import heappop, heappush
from itertools import count

from loom.diff.fingerprints import fingerprints
from loom.diff.sides import Sides

_Link = tuple[int, int]

_WIDE_LEVELS = 7
"""So many levels of fingerprints are strong enough to pair vertices wherever they are."""
_GAP = 48
"""How many vertices the search beyond an edit looks at."""
_MOST_LINKS_CHECKED = 64


class _Doubt(IntEnum):
    """Why two vertices are offered as a pair. The least doubt goes first."""

    ALONE_IN_WIDE_SURROUNDINGS = 0
    ONLY_SUCH_NEIGHBOURS = 1
    AMONG_LIKE_NEIGHBOURS = 2
    AT_ODDS_WITH_A_PAIR = 3
    BEYOND_AN_EDIT = 4
    ALONE_IN_CLOSE_SURROUNDINGS = 5
    MERELY_ALIKE = 6


def pair_nearly(sides: Sides) -> dict[int, int]:
    """The new vertex for each old one that is still there. A pair has one type."""
    return _Pairing(sides).run()


class _Pairing:
    def __init__(self, sides: Sides) -> None:
        self._sides, self._links = sides, sides.links
        self._levels, self._depths = fingerprints(sides)
        self._partners: dict[int, int] = {}
        self._offers: list[tuple[int, int, int, list[int], list[int]]] = []
        """A heap of doubt, level, age, and old and new vertices that are alike, best last."""
        self._ages = count()
        self._unsearched: list[int] = []
        self._guesses: list[int] = []

    def run(self) -> dict[int, int]:
        for level in range(_WIDE_LEVELS):
            self._offer_anywhere(level, _Doubt.ALONE_IN_WIDE_SURROUNDINGS)
            self._accept(up_to=_Doubt.ALONE_IN_WIDE_SURROUNDINGS)
        self._accept()
        for doubt in (_Doubt.ALONE_IN_CLOSE_SURROUNDINGS, _Doubt.MERELY_ALIKE):
            for level in range(len(self._levels) - 1):
                self._offer_anywhere(level, doubt)
                self._accept()
        self._offer_anywhere(len(self._levels) - 1, _Doubt.ALONE_IN_CLOSE_SURROUNDINGS)
        self._accept()
        strays = set(filter(self._is_stray, self._guesses))
        olds = (v for v in self._partners if v < self._sides.split and v not in strays)
        return {old: self._partners[old] for old in olds}

    def _accept(self, up_to: _Doubt = _Doubt.MERELY_ALIKE) -> None:
        offers, partners = self._offers, self._partners
        while True:
            if up_to >= _Doubt.BEYOND_AN_EDIT and not (
                offers and offers[0][0] < _Doubt.BEYOND_AN_EDIT
            ):
                while self._unsearched:
                    self._offer_beyond(self._unsearched.pop())
            if not offers or offers[0][0] > up_to:
                return
            doubt, level, age, olds, news = heappop(offers)
            for side in (olds, news):
                while side and side[-1] in partners:
                    side.pop()
            if not (olds and news):
                continue
            if doubt < _Doubt.AT_ODDS_WITH_A_PAIR and self._is_at_odds(olds[-1], news[-1]):
                late = (_Doubt.AT_ODDS_WITH_A_PAIR, level, age, olds, news)
                heappush(offers, late)
                continue
            if doubt >= _Doubt.BEYOND_AN_EDIT:
                self._guesses.append(olds[-1])
            self._pair(olds.pop(), news.pop())
            if olds and news:
                heappush(offers, (doubt, level, age, olds, news))

    def _pair(self, old: int, new: int) -> None:
        self._partners[old], self._partners[new] = new, old
        by_code = defaultdict[int, list[int]](list)
        for code, other in (*self._links[old], *self._links[new]):
            if other not in self._partners:
                by_code[code].append(other)
        if by_code:
            self._unsearched.append(old)
        for group in by_code.values():
            if len(group) > 2:
                group.sort(key=self._depths.__getitem__)
            self._offer(group, _Doubt.ONLY_SUCH_NEIGHBOURS, _Doubt.AMONG_LIKE_NEIGHBOURS)

    def _is_at_odds(self, old: int, new: int) -> bool:
        """Whether the two differ in their links to what is paired already."""
        if max(len(self._links[old]), len(self._links[new])) > _MOST_LINKS_CHECKED:
            return False
        expected, found = self._paired_links(old, new)
        return expected != found

    def _is_stray(self, old: int) -> bool:
        """Whether a vertex and its partner only look alike, and are in different places."""
        expected, found = self._paired_links(old, self._partners[old])
        is_inner = len({code & 1 for code, _ in self._links[old]}) == 2
        return is_inner and bool(expected or found) and expected.isdisjoint(found)

    def _paired_links(self, old: int, new: int) -> tuple[set[_Link], set[_Link]]:
        """Each one's links to vertices that have partners, in terms of the new graph."""
        links, partners = self._links, self._partners
        expected = {(code, partners[other]) for code, other in links[old] if other in partners}
        return expected, {link for link in links[new] if link[1] in partners}

    def _offer(self, group: list[int], if_alone: _Doubt, if_not: _Doubt) -> None:
        """Offer those of the group that are alike, at each level."""
        for level, hashes in enumerate(self._levels):
            if len(group) == 2 and hashes[group[0]] != hashes[group[1]]:
                continue
            for olds, news in self._alike(group, level):
                doubt = if_alone if len(olds) == len(news) == 1 else if_not
                heappush(self._offers, (doubt, level, next(self._ages), olds, news))
            if len(group) == 2:
                return

    def _offer_anywhere(self, level: int, doubt: _Doubt) -> None:
        free = [v for v in range(self._sides.count) if v not in self._partners]
        for olds, news in self._alike(sorted(free, key=self._depths.__getitem__), level):
            if doubt is _Doubt.MERELY_ALIKE or len(olds) == len(news) == 1:
                heappush(self._offers, (doubt, level, next(self._ages), olds, news))

    def _offer_beyond(self, old: int) -> None:
        if (olds := self._free_near(old)) and (news := self._free_near(self._partners[old])):
            self._offer(olds + news, _Doubt.BEYOND_AN_EDIT, _Doubt.BEYOND_AN_EDIT)

    def _free_near(self, start: int) -> list[int]:
        """Vertices without a partner, nearest first, by way of others without one."""
        found, seen = [start], {start}
        for vertex in found:
            for _, other in self._links[vertex][: None if vertex == start else _MOST_LINKS_CHECKED]:
                if other not in seen and other not in self._partners:
                    seen.add(other)
                    found.append(other)
            if len(found) > _GAP:
                break
        return found[1 : _GAP + 1]

    def _alike(self, vertices: list[int], level: int) -> Iterable[tuple[list[int], list[int]]]:
        """The old and the new vertices of each hash that both sides have, with the first last."""
        hashes, split = self._levels[level], self._sides.split
        olds, news = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for vertex in reversed(vertices):
            (olds if vertex < split else news)[hashes[vertex]].append(vertex)
        return [(own, news[key]) for key, own in olds.items() if key in news]
