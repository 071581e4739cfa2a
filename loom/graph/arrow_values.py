"""The Python values that an Arrow array stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom import codec
from loom.values import as_float

_SAMPLE_ROWS = 1024


def to_python(array: pa.Array) -> list[Any]:
    """JSON is decoded, and a narrow float becomes its shortest decimal, at any depth."""
    values = _storage(array).to_pylist(maps_as_pydicts="strict")
    read = _reader(array.type)
    return list(values if read is None else map(read, values))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType)


def value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary.take(array.indices) if pa.types.is_dictionary(array.type) else array


def coded(array: pa.Array) -> pa.DictionaryArray:
    """The array as indices into its values, of which there are no more than rows.

    Repeats share a value wherever Arrow can find them, which it cannot among lists and structs.
    """
    if pa.types.is_dictionary(array.type):
        return array if len(array.dictionary) <= len(array) else coded(decoded(array))
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    try:
        found = pc.dictionary_encode(_storage(array))
    except pa.ArrowNotImplementedError:
        is_null = array.is_null().to_numpy(zero_copy_only=False)
        return _dictionary(pa.array(np.arange(len(array), dtype=np.int32), mask=is_null), array)
    if isinstance(array.type, pa.JsonType):
        return _dictionary(found.indices, array.type.wrap_array(found.dictionary))
    return found


def repeats_often(array: pa.Array) -> bool:
    """Whether `coded` is likely to pay, by a sample of the rows."""
    if pa.types.is_dictionary(array.type):
        return 2 * len(array.dictionary) <= len(array)
    sample = array.take(np.arange(0, len(array), 1 + len(array) // _SAMPLE_ROWS))
    return 2 * len(coded(sample).dictionary) <= len(sample)


def concatenated_arrays(arrays: Sequence[pa.Array]) -> pa.Array:
    """Arrays of one value type, end to end. The result is a dictionary if the longest one is.

    Arrow's own way fails on a dictionary that holds a null or JSON, or outgrows its index type.
    """
    if not pa.types.is_dictionary(max(arrays, key=len).type):
        return decoded(arrays[0]) if len(arrays) == 1 else pa.concat_arrays(map(decoded, arrays))
    arrays = list(map(coded, arrays))
    if len(arrays) == 1 and not arrays[0].dictionary.null_count:
        return arrays[0]
    merged, indices, start = coded(pa.concat_arrays([a.dictionary for a in arrays])), [], 0
    for array in arrays:
        indices.append(merged.indices.slice(start, len(array.dictionary)).take(array.indices))
        start += len(array.dictionary)
    return _dictionary(pa.concat_arrays(indices), merged.dictionary)


def workable_type(kind: pa.DataType) -> pa.DataType:
    """A type for the same values that Arrow's kernels take. Only a whole column is a dictionary."""
    if pa.types.is_dictionary(kind):
        return workable_type(kind.value_type)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if is_list(kind) or pa.types.is_fixed_size_list(kind):
        items = kind.value_field.with_type(workable_type(kind.value_type))
        return pa.large_list(items) if pa.types.is_large_list(kind) else pa.list_(items)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(workable_type(field.type)) for field in kind])
    return kind


def check_values(array: pa.Array) -> None:
    """Raise what `to_python` would raise later on, converting as few values as will tell."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        check_values(coded(array).dictionary)
    elif is_list(kind):
        check_values(array.flatten())
    elif pa.types.is_struct(kind):
        to_python(array.drop_null()[:1])  # field names may repeat
        for field in array.flatten():
            check_values(field)
    elif is_text(kind):
        array.validate(full=True)
    elif pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        ticks = array.view(pa.int64() if kind.bit_width == 64 else pa.int32()).drop_null()
        if len(ticks := ticks.to_numpy()):
            # Only pandas has types for nanoseconds.
            extremes = ticks[[ticks.argmin(), ticks.argmax(), (ticks % 1000).argmax()]]
            to_python(pa.array(extremes).view(kind))
    elif isinstance(kind, pa.JsonType | pa.MapType):
        to_python(coded(array).dictionary)


def _storage(array: pa.Array) -> pa.Array:
    return array.storage if isinstance(array.type, pa.JsonType) else array


def _dictionary(indices: pa.Array, values: pa.Array) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _reader(kind: pa.DataType) -> Callable[[Any], Any] | None:
    """What finishes a value that Arrow has converted, if it needs anything."""
    kind = value_type(kind)
    if isinstance(kind, pa.JsonType):
        return _unless_none(codec.loads)
    if pa.types.is_floating(kind) and kind.bit_width < 64:
        narrow = np.dtype(f"f{kind.byte_width}").type
        return _unless_none(lambda number: as_float(narrow(number)))
    if pa.types.is_map(kind) and (item := _reader(kind.item_type)):
        return _unless_none(lambda items: {key: item(value) for key, value in items.items()})
    if is_list(kind) and (element := _reader(kind.value_type)):
        return _unless_none(lambda items: list(map(element, items)))
    if pa.types.is_struct(kind):
        reads = {field.name: read for field in kind if (read := _reader(field.type))}
        if reads:
            return _unless_none(lambda row: row | {k: read(row[k]) for k, read in reads.items()})
    return None


def _unless_none(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else read(value)
