"""Attributes as values that rules can read and write, and from which they can be made again."""

from __future__ import annotations

import math
from io import StringIO
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.printer import Printer


def _implied_type(key: str, number: float, result_type: str | None) -> str:
    """The type of a number that is given without one."""
    if key == "value" and result_type:
        return result_type
    if isinstance(number, bool):
        return "i1"
    return "i64" if isinstance(number, int) else "f64"


class AttributeEncoder:
    def __init__(self) -> None:
        self._stream = StringIO()
        self._printer = Printer(self._stream)

    def text(self, attribute: Attribute) -> str:
        self._printer.print_attribute(attribute)
        return self._printed()

    def value(self, key: str, attribute: Attribute, result_type: str | None) -> Any:
        if isinstance(attribute, StringAttr):
            return attribute.data
        if isinstance(attribute, IntegerAttr | FloatAttr):
            number, own_type = attribute.value.data, self.text(attribute.type)
            if own_type == "i1":
                number = bool(number)
            fits = abs(number) < 2**63 if isinstance(number, int) else math.isfinite(number)
            if fits and own_type == _implied_type(key, number, result_type):
                return number
            if fits:
                return {"value": number, "type": own_type}
        return {"text": self.text(attribute)}

    def resources(self, context: Context) -> str:
        """The file's last section, with the data that the attributes so far refer to."""
        self._printer.print_metadata(context.loaded_dialects)
        return self._printed()

    def _printed(self) -> str:
        text = self._stream.getvalue()
        self._stream.seek(0)
        self._stream.truncate()
        return text


class AttributeDecoder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._parsed: dict[str, Attribute] = {}

    def parsed(self, text: str) -> Attribute:
        if text not in self._parsed:
            parser = Parser(self._context, text)
            attribute = parser.parse_attribute()
            if text[parser.pos :].strip():
                raise ValueError(f"{text!r} is more than one type or attribute")
            self._parsed[text] = attribute
        return self._parsed[text]

    def attribute(self, key: str, value: Any, result_type: str | None) -> Attribute:
        match value:
            case str():
                return StringAttr(value)
            case int() | float():
                return self._number(value, _implied_type(key, value, result_type))
            case {"value": int() | float() as number, "type": str(own_type)}:
                return self._number(number, own_type)
            case {"text": str(text)}:
                return self.parsed(text)
        raise ValueError(f'attrs.{key} is {value!r}; give a number, a string or {{"text": ...}}')

    def _number(self, number: float, type_text: str) -> Attribute:
        own_type = self.parsed(type_text)
        if isinstance(own_type, AnyFloat):
            return FloatAttr(float(number), own_type)
        return self.parsed(f"{int(number) if isinstance(number, bool) else number} : {type_text}")
