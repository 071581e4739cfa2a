"""Vertex types as small integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from loom.graph.bulk import Integers
from loom.graph.column import Column
from loom.values import ABSENT, canonical

UNTYPED = 0
"""The code of a vertex without a `_type` that JSON can hold."""


class TypeCodes:
    """Gives each distinct `_type` a small integer."""

    def __init__(self) -> None:
        self.by_text: dict[str, int] = {}
        self._by_name: dict[Any, int] = {ABSENT: UNTYPED}

    def of(self, props: Column) -> Integers:
        types, choice = props.get(("_type",)).distinct()
        return self.of_values(types)[choice]

    def of_values(self, types: Sequence[Any]) -> Integers:
        """`ABSENT` stands for no type."""
        try:
            for name in dict.fromkeys(types):
                if type(name) is str and name not in self._by_name:
                    self._by_name[name] = self._code(name)
            return np.fromiter(map(self._by_name.__getitem__, types), np.int64, len(types))
        except (KeyError, TypeError):  # not all are strings
            return np.fromiter(map(self._code, types), np.int64, len(types))

    def _code(self, value: Any) -> int:
        text = canonical(value)
        return UNTYPED if text is None else self.by_text.setdefault(text, len(self.by_text) + 1)
