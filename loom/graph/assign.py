"""Setting one property of many vertices or edges."""

from __future__ import annotations

from functools import partial
from typing import Any

from loom.graph.bulk import Flags
from loom.graph.column import Column


def assigned(props: Column, key: tuple[str, ...], values: Column) -> tuple[Column, Flags]:
    """The properties with each value at a nested key, and which of them that changed.

    A value that is absent, or equal to the one there, sets nothing.
    """
    changed = values.present() & ~props.get(key).equals(values)
    (rows,) = changed.nonzero()
    old, values = props.take(rows), values.take(rows)
    if len(key) > 1:
        values = old.get(key[:1]).map(partial(_with_value, key[1:]), values)
    return props.replaced(rows, old.set(key[0], values)), changed


def _with_value(key: tuple[str, ...], container: Any, value: Any) -> Any:
    if not key:
        return value
    items = container if isinstance(container, dict) else {}
    return {**items, key[0]: _with_value(key[1:], items.get(key[0]), value)}
