"""The text of one instruction that is new, or that has other operands than it had."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from loom.dialects.llvm._opcodes import BINARY, CALLS, CASTS, COMPARISONS
from loom.dialects.llvm._spelling import HEAD, Head, top_level

_ONLY_OPERANDS = {
    "fneg",
    "freeze",
    "select",
    "extractelement",
    "insertelement",
    "br",
    "unreachable",
}
_NO_OPERAND = re.compile(
    r"\b(?:range|inrange|initializes|syncscope)\((?:[^()]|\([^()]*\))*\)|\balign \d+"
)
_CONVENTION = re.compile(r"^[^@]*? (\w+cc|cc\d+|\w+_kernel) ")


class Operand(NamedTuple):
    type: str
    text: str
    header: str | None = None
    """Of a function."""

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def patched(text: str, opcode: str, old: Sequence[str], new: Sequence[str]) -> str:
    """The text with new spellings for its operands. All else in it stays."""
    pairs = list(zip(old, new, strict=True))
    if opcode in CALLS:
        pairs.insert(0, pairs.pop())  # the callee is written first
    searched = _NO_OPERAND.sub(lambda found: "?" * len(found[0]), text)
    searched = ", ".join(own for own in top_level(searched, ", ") if not own.startswith("!"))
    if opcode in ("extractvalue", "insertvalue", "shufflevector"):
        searched = ", ".join(top_level(searched, ", ")[: len(old)])
    elif opcode == "switch":
        searched = re.sub(r"(?<=  )i\d+ \S+,", lambda found: "?" * len(found[0]), searched)

    # From the end, since a type may be spelt as a value is, and stands before it.
    first = next(number for number, (before, after) in enumerate(pairs) if before != after)
    stop = len(searched)
    for before, after in reversed(pairs[first:]):
        if before:  # metadata has no spelling
            stop = _last_place(searched, before, stop)
            text = text[:stop] + after + text[stop + len(before) :]
    return text


def _last_place(text: str, operand: str, stop: int) -> int:
    while (start := text.rfind(f" {operand}", 0, stop)) >= 0:
        following = text[start + 1 + len(operand) :]
        if following[:1] in ("", ",", "(", ")", " ") and not following.startswith(" x "):
            return start + 1
        stop = start + len(operand)
    raise ValueError(f"its operand {operand} is implied by its text, and so cannot be replaced")


def with_head(text: str, head: Head) -> str:
    return re.sub(HEAD, lambda _: str(head), text, count=1)


def with_settings(text: str, opcode: str, props: Mapping[str, Any]) -> str:
    """With the `align` and the `element_type` that a rule has given it."""
    pieces = top_level(text, ", ")
    if (align := props.get("align")) is not None:
        pieces = [f"align {align}" if own.startswith("align ") else own for own in pieces]
    element_type = props.get("element_type")
    if opcode == "getelementptr" and element_type:
        pieces[0] = f"{re.findall(HEAD, text)[0]} {element_type}"
    return ", ".join(pieces)


def printed(head: Head, props: Mapping[str, Any], operands: Sequence[Operand]) -> str:
    opcode, type, listed = head.opcode, props.get("type"), ", ".join(map(str, operands))
    if opcode in BINARY or opcode in COMPARISONS:
        if len(operands) != 2 or operands[0].type != operands[1].type:
            raise ValueError(f"it needs two operands of one type, and has {listed or 'none'}")
        return f"{head} {operands[0]}, {operands[1].text}"
    if opcode in CASTS:
        return f"{head} {listed} to {type}"
    if opcode in _ONLY_OPERANDS:
        return f"{head} {listed}"
    if opcode == "ret":
        return f"ret {listed or 'void'}"
    if opcode in ("load", "store"):
        # Without an alignment, LLVM would take the type's own for granted.
        loaded = f"{type}, " if opcode == "load" else ""
        return f"{head} {loaded}{listed}, align {props.get('align') or 1}"
    if opcode == "getelementptr":
        if not props.get("element_type"):
            raise ValueError('it needs the type that it steps over, as in {element_type: "i8"}')
        return f"{head} {props['element_type']}, {listed}"
    if opcode == "call" and operands:
        *arguments, callee = operands
        if "...)" in (header := callee.header or ""):
            raise ValueError("a rule cannot make a call of a variadic function")
        convention = _CONVENTION.findall(header)
        return " ".join(
            [str(head), *convention, f"{type} {callee.text}({', '.join(map(str, arguments))})"]
        )
    raise ValueError(f"a rule cannot make a {opcode}, or give one more or fewer operands")
