"""One use of an operator, with what is known of its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from loom.dialects.onnx._sizes import Size

Known: TypeAlias = dict[str, Any]
"""What is known of one value: `dtype`, `shape`, `items`, `is_fixed` and an operand's `value`."""


class UnknownError(Exception):
    """Too little is known of the operands."""


class Call(NamedTuple):
    op_type: str
    opset: int
    attrs: Mapping[str, Any]
    operands: Sequence[Known | None]
    results: int
    is_nonempty: bool = False
    """Whether the user has promised that no open size is 0."""

    def has(self, slot: int) -> bool:
        return slot < len(self.operands) and self.operands[slot] is not None

    def known(self, slot: int) -> Known:
        return (self.operands[slot] if slot < len(self.operands) else None) or {}

    def shape(self, slot: int = 0) -> list[Size]:
        if (shape := self.known(slot).get("shape")) is None:
            raise UnknownError
        return list(shape)

    def items(self, slot: int, attribute: str = "") -> list[Size]:
        """An operand's elements, with None for those unknown. Early opsets have an attribute."""
        if attribute in self.attrs:
            return list(self.attrs[attribute])
        if "items" in (known := self.known(slot)):
            return list(known["items"])
        match self.shape(slot):
            case []:
                return [None]
            case [int(count)] if count <= 1024:
                return [None] * count
        raise UnknownError

    def numbers(self, slot: int, attribute: str = "", default: Any = None) -> list[int]:
        if default is not None and attribute not in self.attrs and not self.has(slot):
            return list(default)
        return whole(self.items(slot, attribute))


def whole(sizes: Sequence[Size]) -> list[int]:
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) < len(sizes):
        raise UnknownError
    return numbers


def is_static(sizes: Sequence[Size] | None) -> bool:
    return sizes is not None and all(isinstance(size, int) for size in sizes)
