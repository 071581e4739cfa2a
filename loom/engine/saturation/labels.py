"""Numbers that are equal for operators which do the same: their properties, less the names."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from itertools import count

import numpy as np

from loom.graph.arrow_parts import Records
from loom.graph.bulk import Integers, integers
from loom.graph.column import Column
from loom.values import OPAQUE, Props, expression_text


class Labels:
    def __init__(self, inferred: Collection[str]) -> None:
        self._ignored = {"name", *inferred}
        self._numbers: dict[Hashable, int] = {}
        self._next = count()

    def of_contents(self, contents: Iterable[Hashable]) -> Integers:
        """None equals nothing."""
        return integers(list(map(self._number, contents)))

    def unique(self, size: int) -> Integers:
        return self.of_contents([None] * size)

    def of_props(self, props: Column) -> Integers:
        labels = np.empty(len(props), np.int64)
        for part, positions, rows in props.groups():
            if isinstance(part, Records):
                part = Records(
                    part.batch.select([k for k in part.fields if k not in self._ignored])
                )
            dicts, choice = part.distinct(rows) if len(part) else ([], rows)
            texts = list(map(self._text, dicts)) or ["{}"]
            own = self.of_contents(texts).take(choice, mode="clip")
            is_opaque = np.array([text is None for text in texts]).take(choice, mode="clip")
            own[is_opaque] = self.unique(int(is_opaque.sum()))
            labels[positions] = own
        return labels

    def _text(self, props: Props) -> str | None:
        keys = sorted((key for key in props if key not in self._ignored), key=str)
        text = expression_text({key: props[key] for key in keys})
        return None if OPAQUE in text else text

    def _number(self, content: Hashable) -> int:
        if content is None:
            return next(self._next)
        if content not in self._numbers:
            self._numbers[content] = next(self._next)
        return self._numbers[content]
