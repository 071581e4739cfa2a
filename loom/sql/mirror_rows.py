"""The rows that queries read, gathered from a memory store. `loom.compile.layout` has the columns.

Vertices are given as slots. The slot NONE, like its ID and its type, stands for no vertex.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.layout import SOURCE_INPUTS, hop_columns, value_columns
from loom.graph import operands
from loom.graph.bulk import NONE, Integers, distinct
from loom.graph.column import Column
from loom.graph.json_text import TEXT
from loom.graph.memory import MemoryStore
from loom.graph.uses import unfolded
from loom.language.pattern import Key
from loom.values import ABSENT, comparable_text

Columns: TypeAlias = dict[str, Any]

FORK_INPUTS = 16
"""Hops end at a vertex with more inputs, so that an edit after it does not reach all their rows."""

_MINUS = pa.scalar("-", TEXT)
_BRACKET = pa.scalar("[", TEXT)
_FALSE_AND_TRUE = pa.array(["false", "true"], TEXT)
_NO_TEXT = pa.scalar(None, TEXT)


def edge_rows(
    store: MemoryStore, sources: Integers, targets: Integers, hops: int = 0, inputs: bool = False
) -> Columns:
    rows = id_columns(store, src=sources) | {"fan_in": store.ins.sizes[targets].astype(np.int32)}
    for name, port in zip(SOURCE_INPUTS if inputs else (), (0, 1), strict=False):
        sizes, first = store.ins.sizes[sources], store.ins.starts[sources]
        found = np.where((port < sizes) & (sizes <= 2), store.ins.pool[first + port], NONE)
        rows[name] = id_columns(store, found=found)["found"]
    for hop in range(hops + 1):
        if hop:
            sources, targets = targets, next_hop(store, targets)
        target, peer = hop_columns(hop)
        rows |= id_columns(store, **{target: targets, peer: _peers(store, sources, targets)})
    return rows


def use_rows(
    store: MemoryStore, positions: Integers, targets: Integers, keys: Sequence[Key]
) -> Columns:
    """For the edges at these positions among the store's inputs."""
    edges, props = unfolded(store.ins.props.take(positions))
    ends = id_columns(store, src=store.ins.pool[positions[edges]], dst=targets[edges])
    return ends | _values(props, keys)


def vertex_rows(
    store: MemoryStore, slots: Integers, keys: Sequence[Key], degrees: Collection[Any]
) -> Columns:
    rows: Columns = dict(zip(("id", "type"), id_columns(store, id=slots).values(), strict=True))
    rows |= {"fan_in": store.ins.sizes[slots], "fan_out": store.outs.sizes[slots]}
    for degree in ("operands", "uses"):
        if degree in degrees:
            rows[f"fan_{degree}"] = operands.degrees(store, store.ids(slots), degree)
    return rows | _values(store.vertex_props.take(slots), keys) if keys else rows


def next_hop(store: MemoryStore, slots: Integers) -> Integers:
    """Each one's only consumer; NONE if it has none, or is a fork."""
    leads_on = (store.outs.sizes[slots] == 1) & (store.ins.sizes[slots] <= FORK_INPUTS)
    return np.where(leads_on, store.outs.pool[store.outs.starts[slots]], NONE)


def clear_hops(store: MemoryStore, slots: Integers, most: int) -> Integers:
    """For each one, how many of so many hops from it come before a fork."""
    counts, going = np.full(len(slots), most), np.arange(len(slots))
    for hop in range(most):
        outputs = store.outs.sizes[slots]
        is_fork = (outputs > 1) | (store.ins.sizes[slots] > FORK_INPUTS)
        counts[going[is_fork]] = hop
        if not len(going := going[leads_on := (outputs == 1) & ~is_fork]):
            break
        slots = store.outs.pool[store.outs.starts[slots[leads_on]]]
    return counts


def rows_that_name(
    store: MemoryStore, changed: tuple[Integers, ...], hops: int, inputs: bool
) -> Integers:
    """The targets of the edge rows that tell of these changes; see `Changes.vertices`."""
    written, heads, tails = map(store.slots, changed)
    found = newest = distinct(written, heads, store.outs.edges(written)[1])
    if hops:
        found = newest = distinct(found, tails)
    for _ in range(hops):
        sources = store.ins.edges(newest)[1]
        if not len(newest := sources[next_hop(store, sources) != NONE]):
            break
        found = distinct(found, newest)
    found = distinct(found, store.outs.edges(heads)[1]) if inputs else found
    return found.compress(store.types[found] != NONE)


def _peers(store: MemoryStore, sources: Integers, targets: Integers) -> Integers:
    first = store.ins.starts[targets]
    others = store.ins.pool[first] + store.ins.pool[first + 1] - sources
    return np.where(store.ins.sizes[targets] == 2, others, NONE)


def id_columns(store: MemoryStore, **ends: Integers) -> Columns:
    """Each column of slots as IDs and as types, in as few bytes as hold them."""
    ids = np.int32 if store.next_id < 2**31 else np.int64
    codes = np.int16 if len(store.codes.by_text) < 2**15 - 1 else np.int32
    rows = {}
    for name, slots in ends.items():
        rows[name] = store.ids(slots).astype(ids)
        rows[f"{name}_type"] = store.types[slots].astype(codes)
    return rows


def _values(props: Column, keys: Sequence[Key]) -> Columns:
    rows = {}
    for position, key in enumerate(keys):
        text, number = value_columns(position)
        texts = _texts(props, key)
        rows[text] = texts
        rows[number] = _numbers(texts)
    return rows


def _numbers(texts: pa.Array) -> pa.Array:
    """The nearest float of each number, where True is 1."""
    # Only a number's JSON starts with a character in this range, which has `I` and `N`.
    is_number = pc.and_(pc.greater_equal(texts, _MINUS), pc.less(texts, _BRACKET))
    numbers = pc.if_else(is_number, texts, _NO_TEXT).cast(pa.float64())
    return pc.coalesce(numbers, pc.index_in(texts, _FALSE_AND_TRUE).cast(pa.float64()))


def _texts(props: Column, key: Key) -> pa.Array:
    """As `loom.compile.layout.Value` describes them."""
    indexed = max((count for count, step in enumerate(key, 1) if isinstance(step, int)), default=0)
    owners = props.get(key[:indexed])
    values = owners.get(key[indexed:])
    texts = values.texts()
    if not texts.null_count:
        return texts
    # These are the values that are missing, or that JSON cannot hold.
    is_open = texts.is_null().to_numpy(zero_copy_only=False)
    if indexed:
        is_open = is_open & owners.present()
    others, choice = values.take(is_open).distinct()
    spelt = ["null" if value is ABSENT else comparable_text(value) for value in others]
    return pc.replace_with_mask(texts, pa.array(is_open), pa.array(spelt, TEXT).take(choice))
