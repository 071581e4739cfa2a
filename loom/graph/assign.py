"""Setting properties of many vertices or edges."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from loom.graph.arrow_parts import ArrowPart, from_table, survives_arrow, to_array
from loom.graph.bulk import Flags
from loom.graph.column import Column
from loom.thresholds import FEW_VALUES
from loom.values import ABSENT, lookup, same_value


def assigned(
    props: Column, assignments: Sequence[tuple[tuple[str, ...], Column]]
) -> tuple[Column, Flags]:
    """The properties with each column of values at its nested key, and which of them that changed.

    A value that is absent, or equal to the one there, sets nothing.
    """
    changed = np.zeros(len(props), bool)
    if len(props) <= FEW_VALUES and assignments:
        dicts = props.to_list()
        for key, values in assignments:
            for row, value in enumerate(values.to_list()):
                if value is not ABSENT and not same_value(lookup(dicts[row], key), value):
                    dicts[row], changed[row] = _with_value(key, dicts[row], value), True
        return Column.of(dicts), changed
    for key, values in assignments:
        is_new, former = values.present(), props.get(key)
        (both,) = (is_new & former.present()).nonzero()
        is_new[both] = ~former.take(both).equals(values.take(both))
        (rows,) = is_new.nonzero()
        old, values, changed[rows] = props.take(rows), values.take(rows), True
        if len(key) > 1:
            values = old.get(key[:1]).map(partial(_with_value, key[1:]), values)
        props = props.replaced(rows, _in_columns(old, key[0], values) or old.set(key[0], values))
    return props, changed


def _in_columns(props: Column, key: str, values: Column) -> Column | None:
    """Where all rows share one plain dict, values that are in Arrow need not become dicts."""
    if len(props) <= FEW_VALUES or props.codes.min() != props.codes.max():
        return None
    if not all(isinstance(part, ArrowPart) for part, _, _ in values.groups()):
        return None
    (shared,) = props.take(slice(1)).to_list()
    if not all(type(name) is str for name in shared) or not survives_arrow(Column.of([shared])):
        return None
    arrays = {name: to_array(Column.repeated(own, len(props))) for name, own in shared.items()}
    return from_table(pa.table(arrays | {key: to_array(values)}), len(props))


def _with_value(key: tuple[str, ...], container: Any, value: Any) -> Any:
    if not key:
        return value
    items = container if isinstance(container, dict) else {}
    return {**items, key[0]: _with_value(key[1:], items.get(key[0]), value)}
