"""Two structures as one graph of numbers, in which equal contents have equal labels."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from loom.diff.structure import Structure
from loom.values import OPAQUE, Props, sorted_json


class Sides:
    """The old graph's vertices come first. The new one's start at `split`."""

    def __init__(self, old: Structure, new: Structure) -> None:
        self.split, contents = len(old.ids), old.contents + new.contents
        self.count = len(contents)
        self.labels = _labels(contents)
        self.types = _labels({"_type": content.get("_type")} for content in contents)
        self.use_labels = _labels(use.content for use in old.uses + new.uses)
        self.sources = [u.source for u in old.uses] + [u.source + self.split for u in new.uses]
        self.targets = [u.target for u in old.uses] + [u.target + self.split for u in new.uses]
        self.links: list[list[tuple[int, int]]] = [[] for _ in contents]
        """Each vertex's uses, as a code and the other end. An input has an even code."""
        for source, target, label in zip(self.sources, self.targets, self.use_labels, strict=True):
            self.links[target].append((2 * label, source))
            self.links[source].append((2 * label + 1, target))


def comparable(value: Any) -> Hashable:
    """Equal for equal values, with infinity, NaN, bytes and arrays too, which JSON lacks."""
    if OPAQUE not in (text := sorted_json(value)):
        return text
    if isinstance(value, dict):
        return frozenset((comparable(key), comparable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, set | frozenset):
        return set, frozenset(map(comparable, value))
    if isinstance(value, np.ndarray):
        return np.ndarray, str(value.dtype), value.shape, comparable(value.tolist())
    if isinstance(value, float | np.floating):
        return float, repr(float(value))
    is_key = isinstance(value, Hashable) and value == value
    return type(value).__name__, value if is_key else repr(value)


def _labels(contents: Iterable[Props]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    known: dict[Hashable, int] = {}

    def label(content: Props) -> int:
        # Most contents are a few texts and integers, and repeat. Those are spelt only once.
        is_plain = all(type(value) is str or type(value) is int for value in content.values())
        if not is_plain:
            return numbers.setdefault(comparable(content), len(numbers))
        if (items := tuple(content.items())) not in known:
            known[items] = numbers.setdefault(comparable(content), len(numbers))
        return known[items]

    return list(map(label, contents))
