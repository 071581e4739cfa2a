"""How LLVM spells names, numbers, and the words that start an instruction."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_FLAGS = (
    "nuw|nsw|exact|disjoint|nneg|samesign|inbounds|nusw|atomic|weak|volatile|inalloca|swifterror"
    "|fast|reassoc|nnan|ninf|nsz|arcp|contract|afn"
)
_CALL_MARKS = ("tail", "musttail", "notail")
_COMPARISONS = ("icmp", "fcmp")
_FIRST_FLAGS = ("atomic", "weak", "inbounds", "nusw")
"""The parser takes other flags in any order, but these before them."""

HEAD = rf"^(?P<head>[if]cmp(?: (?:{_FLAGS})\b)* \w+|(?:\w*tail )?\w+(?: (?:{_FLAGS})\b)*)"
NAME = r'(?:"[^"]*"|[-\w.$]+)'
PLAIN_NAME = r"^(?:[-A-Za-z._][-A-Za-z0-9._]*|[0-9]+)$"
"""It needs no quotes. Digits alone are the number of a value without a name."""


class Head(NamedTuple):
    opcode: str
    flags: Sequence[str] = ()
    predicate: str | None = None

    @staticmethod
    def read(text: str) -> Head:
        words = text.split()
        opcode = words.pop(words[0] in _CALL_MARKS)
        predicate = words.pop() if opcode in _COMPARISONS else None
        return Head(opcode, words, predicate)

    def __str__(self) -> str:
        marks = [flag for flag in self.flags if flag in _CALL_MARKS]
        flags = [flag for flag in self.flags if flag not in marks]
        flags.sort(key=lambda flag: flag not in _FIRST_FLAGS)
        return " ".join(filter(None, [*marks, self.opcode, *flags, self.predicate]))


def quoted(name: bytes) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): "\\22"}
    pieces = (escapes.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:02X}") for b in name)
    return f'"{"".join(pieces)}"'


def spelt_name(name: str) -> str:
    return name if re.match(PLAIN_NAME, name) else quoted(name.encode())


def unquoted(text: str) -> bytes:
    """A name or a string, as it is spelt."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())

    return re.sub(rb"\\(\\|[0-9A-Fa-f]{2})", byte, text.strip('"').encode())


def number_in(text: str, type: str) -> int | float | None:
    """The value of a constant, if it is an integer or a float that Python can hold."""
    with suppress(ValueError, struct.error):
        if re.fullmatch(r"i\d+", type):
            return int(text == "true") if text in ("true", "false") else int(text)
        if type in ("float", "double", "half", "bfloat"):
            return _float_in(text)
    return None


def _float_in(text: str) -> float:
    if not text.startswith("0x"):
        return float(text)
    forms = {"H": (">e", text[3:]), "R": (">f", f"{text[3:]}0000")}
    layout, digits = forms.get(text[2], (">d", text[2:].zfill(16)))
    return float(struct.unpack(layout, bytes.fromhex(digits))[0])


def constant_text(props: Mapping[str, Any]) -> str:
    """A constant is spelt by its `value`. Without one, or if that agrees, by its `name`."""
    name, type, value = props.get("name"), str(props.get("type")), props.get("value")
    if isinstance(name, str) and (value is None or _is_same(number_in(name, type), value)):
        return name
    if not isinstance(value, int | float):
        raise ValueError('a constant needs a number as its value, or a name such as "null"')
    if vector := re.fullmatch(r"<(?:vscale x )?\d+ x (\w+)>", type):
        return f"splat ({vector[1]} {constant_text({'type': vector[1], 'value': value})})"
    if (width := re.fullmatch(r"i(\d+)", type)) and isinstance(value, int):
        half = 1 << int(width[1]) - 1
        return (
            str(bool(value & 1)).lower()
            if type == "i1"
            else str((value + half) % (2 * half) - half)
        )
    if type not in ("float", "double", "half"):
        raise ValueError(f"a constant of the type {type} cannot have the value {value!r}")
    return f"0x{struct.pack('>d', _rounded(value, type)).hex().upper()}"


def _is_same(first: int | float | None, second: Any) -> bool:
    return repr(first) == repr(second)  # which tells 0.0 from -0.0, and takes NaN for NaN


def _rounded(value: float, type: str) -> float:
    layout = {"half": "e", "float": "f", "double": "d"}[type]
    try:
        return float(struct.unpack(f">{layout}", struct.pack(f">{layout}", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def top_level(text: str, separator: str) -> list[str]:
    """The pieces between the separators that are outside all brackets and quotes."""
    pieces, depth, start = [], 0, 0
    for token in re.finditer(rf'"[^"]*"|[][(){{}}<>]|{separator}', text):
        if token[0] in ("(", "[", "{", "<"):
            depth += 1
        elif token[0] in (")", "]", "}", ">"):
            depth -= 1
        elif token[0] == separator and not depth:
            pieces.append(text[start : token.start()])
            start = token.end()
    return [*pieces, text[start:]]


def decoded(name: bytes) -> str:
    return name.decode(errors="backslashreplace")
