"""The two JSON columns of many stored rows at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import pyarrow as pa

from loom.codec import escaped
from loom.codec import from_row as decode
from loom.codec import to_row as encode
from loom.values import NO_PROPS, Props

__all__ = ["decode", "decode_all", "encode", "encode_all", "escaped"]

_SHARED_TEXTS = 4096


def encode_all(
    all_props: Iterable[Props], place: Callable[[int], object], *, lossy: bool = False
) -> dict[str, pa.Array]:
    """Both columns for many rows. `place` names a row, given its position."""
    visible, exact = [], []
    known: dict[int, tuple[Props, tuple[str, str | None]]] = {}
    for row, props in enumerate(all_props):
        if (entry := known.get(id(props))) is None:
            entry = props, encode(props, partial(place, row), lossy=lossy)
            if len(known) < _SHARED_TEXTS:  # rows often share one dict
                known[id(props)] = entry
        visible.append(entry[1][0])
        exact.append(entry[1][1])
    return {
        "props": pa.array(visible, pa.large_string()),
        "exact": pa.array(exact, pa.large_string()),
    }


def decode_all(table: pa.Table) -> list[Props]:
    """The properties of rows with both columns. Equal rows may share one dict."""
    known: dict[str, Props] = {"{}": NO_PROPS}
    decoded = []
    for visible, exact in zip(table["props"].to_pylist(), table["exact"].to_pylist(), strict=True):
        if exact is not None:
            decoded.append(decode(visible, exact))
            continue
        if (props := known.get(visible)) is None:
            props = decode(visible, None)
            if len(known) < _SHARED_TEXTS:
                known[visible] = props
        decoded.append(props)
    return decoded
