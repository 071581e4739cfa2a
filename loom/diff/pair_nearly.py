"""Pairs the vertices of two graphs that differ, surest pairs first.

It starts from vertices whose surroundings occur once on each side. Each pair then offers its
neighbours. Where an edit breaks the chain, the pair beside it offers what lies just beyond.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import IntEnum
from heapq import heappop, heappush
from itertools import chain, count
from typing import NamedTuple

from loom.diff.fingerprints import WIDE_LEVELS, fingerprints
from loom.diff.sides import Sides

_Link = tuple[int, int]

_GAPS = (3, 6, 12, 48)
"""How many vertices the search beyond an edit looks at, in turn."""
_HUB_LINKS = 64
"""Checks and searches pass over the links of a vertex that has more."""


class _Doubt(IntEnum):
    """Why two vertices are offered as a pair. The least doubt goes first."""

    ONLY_SUCH_NEIGHBOURS = 0
    AMONG_LIKE_SIBLINGS = 1
    AT_ODDS_WITH_A_PAIR = 2
    BEYOND_AN_EDIT = 3
    AMONG_LIKE_LAYERS = 4
    ANYWHERE = 5


class _Offer(NamedTuple):
    doubt: _Doubt
    rank: int
    age: int
    olds: list[int]
    """They are all alike, and so are the `news`. The likeliest is last."""
    news: list[int]


def pair_nearly(sides: Sides) -> dict[int, int]:
    """The new vertex for each old one that is still there. A pair has one type."""
    return _Pairing(sides).run()


class _Pairing:
    def __init__(self, sides: Sides) -> None:
        self._sides, self._links = sides, sides.links
        self._levels, self._depths = fingerprints(sides)
        self._partners: dict[int, int] = {}
        self._offers: list[_Offer] = []
        self._ages = count()
        self._unsearched: list[int] = []
        self._guesses: list[int] = []

    def run(self) -> dict[int, int]:
        anchors = self._anchors()
        for old, new in anchors:
            self._partners[old], self._partners[new] = new, old
        for old, _ in anchors:
            self._offer_neighbours(old)
        self._accept_offers()
        levels = range(len(self._levels))
        for level in levels[:-1]:
            self._pair_anywhere(level, only_if_alone=True)
        for level in levels:
            self._pair_anywhere(level, only_if_alone=level == levels[-1])
        strays = set(filter(self._is_stray, self._guesses))
        olds = (v for v in self._partners if v < self._sides.split and v not in strays)
        return {old: self._partners[old] for old in olds}

    def _anchors(self) -> list[tuple[int, int]]:
        """Pairs whose wide surroundings occur just once in each graph.

        A vertex that gets different partners at different levels is left out.
        """
        pairs = {
            (olds[0], news[0])
            for level in range(WIDE_LEVELS)
            for olds, news in self._alike(range(self._sides.count), level)
            if len(olds) == len(news) == 1
        }
        claims = Counter(chain.from_iterable(pairs))
        return sorted((old, new) for old, new in pairs if claims[old] == claims[new] == 1)

    def _pair_anywhere(self, level: int, *, only_if_alone: bool) -> None:
        free = (v for v in range(self._sides.count) if v not in self._partners)
        for olds, news in self._alike(sorted(free, key=self._depths.__getitem__), level):
            if not only_if_alone or len(olds) == len(news) == 1:
                self._offer(_Doubt.ANYWHERE, level, olds, news)
        self._accept_offers()

    def _accept_offers(self) -> None:
        offers, partners = self._offers, self._partners
        while offers or self._unsearched:
            if self._unsearched and not (offers and offers[0].doubt < _Doubt.BEYOND_AN_EDIT):
                self._offer_beyond(self._unsearched.pop())
                continue
            doubt, rank, _, olds, news = offer = heappop(offers)
            for side in (olds, news):
                while side and side[-1] in partners:
                    side.pop()
            if not (olds and news):
                continue
            old, new = olds[-1], news[-1]
            if doubt < _Doubt.AT_ODDS_WITH_A_PAIR and (odds := self._odds(old, new)) is not None:
                self._offer(_Doubt.AT_ODDS_WITH_A_PAIR, odds * len(self._levels) + rank, olds, news)
                continue
            partners[old], partners[new] = new, old
            self._offer_neighbours(old)
            if doubt >= _Doubt.BEYOND_AN_EDIT:
                self._guesses.append(old)
            if len(olds) > 1 and len(news) > 1:
                heappush(offers, offer)

    def _offer(self, doubt: _Doubt, rank: int, olds: list[int], news: list[int]) -> None:
        heappush(self._offers, _Offer(doubt, rank, next(self._ages), olds, news))

    def _offer_neighbours(self, old: int) -> None:
        by_code, depths = defaultdict[int, list[int]](list), self._depths
        for code, other in (*self._links[old], *self._links[self._partners[old]]):
            if other not in self._partners:
                by_code[code].append(other)
        if by_code:
            self._unsearched.append(old)
        for group in by_code.values():
            group.sort(key=depths.__getitem__)
            for level, hashes in enumerate(self._levels):
                if len(group) <= 2 and hashes[group[0]] != hashes[group[-1]]:
                    continue
                for olds, news in self._alike(group, level):
                    if len(olds) == len(news) == 1:
                        doubt = _Doubt.ONLY_SUCH_NEIGHBOURS
                    elif all(depths[side[0]] == depths[side[-1]] for side in (olds, news)):
                        doubt = _Doubt.AMONG_LIKE_SIBLINGS
                    else:  # at different depths, like the readers of a mask that all layers share
                        doubt = _Doubt.AMONG_LIKE_LAYERS
                    self._offer(doubt, level, olds, news)
                if len(group) <= 2:
                    break

    def _offer_beyond(self, old: int) -> None:
        """The nearest go first, since one further on may be the same vertex of the next layer."""
        if not (olds := self._free_near(old)) or not (news := self._free_near(self._partners[old])):
            return
        levels = len(self._levels)
        for turn, gap in enumerate(_GAPS):
            is_last = gap == _GAPS[-1] or gap >= max(len(olds), len(news))
            for level in range(levels - 1):
                # A label alone says little, so that waits until all else is tried.
                rank = (turn + len(_GAPS) * (level == levels - 2)) * levels + level
                for alike in self._alike(olds[:gap] + news[:gap], level):
                    self._offer(_Doubt.BEYOND_AN_EDIT, rank, *alike)
            if is_last:
                return

    def _free_near(self, start: int) -> list[int]:
        """Vertices without a partner, nearest first, by way of others without one."""
        found, seen = [start], {start}
        for vertex in found:
            if len(found) > _GAPS[-1]:
                break
            for _, other in self._links[vertex] if len(self._links[vertex]) <= _HUB_LINKS else ():
                if other not in seen and other not in self._partners:
                    seen.add(other)
                    found.append(other)
        return found[1:]

    def _alike(self, vertices: Sequence[int], level: int) -> list[tuple[list[int], list[int]]]:
        """Group the vertices by hash, as (old, new), for each hash that both graphs have.

        Each list is in reverse order, so its first vertex is at the end.
        """
        hashes, split = self._levels[level], self._sides.split
        olds, news = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for vertex in reversed(vertices):
            (olds if vertex < split else news)[hashes[vertex]].append(vertex)
        return [(own, news[key]) for key, own in olds.items() if key in news]

    def _odds(self, old: int, new: int) -> int | None:
        """How badly a pair fits: its links to paired vertices that differ, less those that agree.

        None if all agree, or if either vertex is a hub.
        """
        if max(len(self._links[old]), len(self._links[new])) > _HUB_LINKS:
            return None
        expected, found = self._paired_links(old, new)
        return None if expected == found else len(expected ^ found) - len(expected & found)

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
