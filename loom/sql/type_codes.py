"""Vertex types as small integers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from loom.compile.statistics import UNTYPED
from loom.graph.bulk import Integers
from loom.values import ABSENT, Props, canonical


class TypeCodes:
    """Gives each distinct `_type` a small integer."""

    def __init__(self) -> None:
        self.by_text: dict[str, int] = {}
        self._by_name: dict[Any, int] = {ABSENT: UNTYPED}

    def of(self, all_props: Iterable[Props]) -> Integers:
        types = [props.get("_type", ABSENT) for props in all_props]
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
