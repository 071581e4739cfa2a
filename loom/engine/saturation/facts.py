"""The `inferred` properties, which belong to a class of equal values."""

from __future__ import annotations

from typing import Any

import numpy as np

from loom.graph.bulk import NONE, Integers, distinct, integers, run_starts, with_room
from loom.graph.column import Column, Objects
from loom.values import ABSENT, expression_text, same_value


class Contradiction(Exception):
    """Its arguments are the class, the key, and the two values."""


class Facts:
    """One key's value for each class. Values are known by their numbers, and NONE is unknown."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._of_class = np.full(1, NONE)
        self._values: list[Any] = []
        self._numbers: dict[str, int] = {}

    def numbers_of(self, classes: Integers) -> Integers:
        self._of_class = with_room(self._of_class, int(classes.max(initial=0)) + 1, NONE)
        return self._of_class[classes]

    def column(self, classes: Integers) -> Column:
        return Column((Objects(self._values),), self.numbers_of(classes))

    def numbered(self, values: Column) -> Integers:
        distinct_values, choice = values.distinct()
        return integers(list(map(self._number, distinct_values)))[choice]

    def learn(self, classes: Integers, numbers: Integers) -> Integers:
        """Join these values with what is known. Gives the classes of which more is known now."""
        before = self.numbers_of(classes)
        is_news = (numbers != NONE) & (numbers != before)
        width = len(self._values)
        classes, numbers = np.divmod(distinct((classes * width + numbers)[is_news]), max(width, 1))
        owners = distinct(classes)
        before = self._of_class[owners]
        is_first = run_starts(classes) & (self._of_class[classes] == NONE)
        self._of_class[classes[is_first]] = numbers[is_first]
        for own, number in zip(
            classes[~is_first].tolist(), numbers[~is_first].tolist(), strict=True
        ):
            sides = self._values[self._of_class[own]], self._values[number]
            if (value := _joined(*sides)) is ABSENT:
                raise Contradiction(own, self.key, *sides)
            self._of_class[own] = self._number(value)
        return owners.compress(self._of_class[owners] != before)

    def _number(self, value: Any) -> int:
        if value is ABSENT or value is None:
            return NONE
        text = expression_text(value)
        if text not in self._numbers:
            self._numbers[text] = len(self._values)
            self._values.append(value)
        return self._numbers[text]


def _joined(first: Any, second: Any) -> Any:
    """All that two descriptions of one value say, or ABSENT if they contradict each other."""
    if same_value(first, second):
        return first
    if not (isinstance(first, list | tuple) and isinstance(second, list | tuple)):
        return ABSENT
    items = list(map(_joined_item, first, second))
    return items if len(first) == len(second) and ABSENT not in items else ABSENT


def _joined_item(first: Any, second: Any) -> Any:
    """In a list, None is an unknown size, and a string names one."""
    for kind in (type(None), str):
        if isinstance(second, kind) or isinstance(first, kind):
            return first if isinstance(second, kind) else second
    return _joined(first, second)
