"""Replace tensors in a serialized model, without parsing or copying the bytes around them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

Chunks: TypeAlias = list[bytes | memoryview]

_SIZED = 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_DEEPEST = 100  # protobuf's own limit
_CHILDREN = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph"},
}
"""By their numbers in onnx.proto, the fields that lead to weights."""


class Field(NamedTuple):
    number: int
    whole: memoryview
    content: memoryview | None
    """None for a number."""


def fields(message: memoryview) -> Iterator[Field]:
    """Raises `ValueError` if the bytes are no message."""
    end = 0
    while end < len(message):
        start, content = end, None
        tag, end = _read_number(message, end)
        if tag & 7 == _SIZED:
            size, first = _read_number(message, end)
            content = message[first : (end := first + size)]
        elif tag & 7 == 0:
            _, end = _read_number(message, end)
        elif tag & 7 in _FIXED_WIDTHS:
            end += _FIXED_WIDTHS[tag & 7]
        else:
            raise ValueError("a field is of an unknown kind")
        if end > len(message):
            raise ValueError("a field is cut short")
        yield Field(tag >> 3, message[start:end], content)


def sized_field(number: int, content: Chunks) -> Chunks:
    return [_number(number << 3 | _SIZED) + _number(sum(map(len, content))), *content]


def replace_tensors(
    message: memoryview,
    is_wanted: Callable[[memoryview], bool],
    replace: Callable[[memoryview], Chunks],
    kind: str = "model",
    depth: int = 0,
) -> Chunks:
    """Only the messages that are wanted are looked into, or replaced if they are tensors."""
    if not is_wanted(message):
        return [message]
    if kind == "tensor":
        return replace(message)
    chunks: Chunks = []
    for number, whole, content in fields(message):
        child = _CHILDREN[kind].get(number)
        if child and content and depth < _DEEPEST and is_wanted(content):
            inner = replace_tensors(content, is_wanted, replace, child, depth + 1)
            chunks += sized_field(number, inner)
        else:
            chunks.append(whole)
    return chunks


def _read_number(data: memoryview, position: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise ValueError("a number is cut short")


def _number(number: int) -> bytes:
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])
