"""Values as CSV cells.

CSV's own quotes carry no meaning, as spreadsheets add and drop them at will. Text that would be
read as anything else is written as a JSON string, whose quotes are part of the cell.
"""

from __future__ import annotations

import json
import re
import unicodedata
from typing import Any

from loom.codec import untagged
from loom.errors import FileError
from loom.graph.files.json_text import dumps
from loom.values import ABSENT

_WORDS = {"true": True, "false": False, "null": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"-?(0|[1-9][0-9]*),[0-9]+([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_LIKE_A_NUMBER = re.compile(
    r"[-+\u2212(]?[$€£]?\s?((?!0\d)\d+([,.'\s_]\d+)*\.?|\.\d+)(e[-+]?\d+)?\s?[%$€£)]?"
    r"|[-+]?(inf|infinity|nan|∞)|n/?a|#n/a|#div/0!|#num!|#value!|#ref!",
    re.IGNORECASE,
)


def is_like_a_number(cell: str) -> bool:
    """Whether a cell may have been meant as a number, or as a missing one."""
    return bool(_LIKE_A_NUMBER.fullmatch(unicodedata.normalize("NFKC", cell.strip())))


def to_cell(value: Any) -> str:
    """The cell for an encoded value. Only a number ever starts as a formula does."""
    if (
        isinstance(value, str)
        and (value[:1].isalpha() or value[:1] in ("_", "/"))
        and value.isprintable()
        and value == value.strip()
        and value.lower() not in _WORDS
        and not is_like_a_number(value)
    ):
        return value
    return dumps(value)


def from_cell(cell: str, decimal_comma: bool = False) -> Any:
    text = cell.strip()
    if not text:
        return ABSENT
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if decimal_comma and _DECIMAL_COMMA.fullmatch(text):
        if _GROUPED.fullmatch(text):
            raise FileError(
                f"{text} is ambiguous; write {text.replace(',', '.')} or {text.replace(',', '')}"
            )
        return float(text.replace(",", "."))
    if text[0] in '"[{' or _NUMBER.fullmatch(text):
        try:
            value = json.loads(text)
        except ValueError:
            return text
        # A hash such as 12e45678 is not a number that anyone meant.
        return text if value in (float("inf"), float("-inf")) else untagged(value)
    return text
