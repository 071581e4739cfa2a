"""Columns that are filled in pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from loom.dialects.llvm._walk import NONE, Integers


class Texts:
    """A column of strings, which is null until it is set."""

    def __init__(self, count: int) -> None:
        self.codes = np.full(count, NONE, np.int32)
        self._known: dict[str, int] = {}

    def set(self, ids: Integers, texts: Iterable[str | None], choice: Any = slice(None)) -> None:
        known = self._known
        codes = [NONE if text is None else known.setdefault(text, len(known)) for text in texts]
        self.codes[ids] = np.array(codes, np.int32)[choice]

    def decode(self, ids: Integers, keys: Sequence[Any], text_of: Callable[[Any], str]) -> None:
        """`text_of` is asked once about each different key."""
        if len(ids):
            coded = pa.array(keys).dictionary_encode()
            self.set(ids, map(text_of, coded.dictionary.to_pylist()), coded.indices.to_numpy())

    def among(self, *texts: str) -> Any:
        return np.isin(self.codes, [self._known[text] for text in texts if text in self._known])

    def array(self, ids: Integers | None = None) -> pa.Array:
        """With `ids`, the text of each of those, and null for NONE."""
        codes = self.codes if ids is None else np.where(ids == NONE, NONE, self.codes[ids])
        texts = pa.array(self._known, pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes == NONE), texts)


def spread(count: int, *pieces: tuple[Integers, pa.Array]) -> pa.Array:
    """A column that has each piece's values at its IDs, and null elsewhere."""
    ids = np.concatenate([own for own, _ in pieces])
    rows = np.full(count, NONE)
    rows[ids] = np.arange(len(ids))
    return pa.concat_arrays([own for _, own in pieces]).take(pa.array(rows, mask=rows == NONE))
