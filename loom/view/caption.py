"""What a vertex is called, where an ID alone would say little."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_LABEL_WIDTH = 22
_LABEL_SYNTAX = re.compile(r"[\\{}|<>]")


def name_in(props: Mapping[Any, Any]) -> Any:
    """The vertex's name, or else that of its first result, or the ID in its file; or None."""
    outputs = props.get("outputs")
    names = [props.get("name"), *(outputs if isinstance(outputs, list) else ()), props.get("_id")]
    return next((name for name in names if _text(name)), None)


def type_and_name(props: Mapping[Any, Any], vertex: int) -> tuple[str, str]:
    """The ID stands in for a missing name. Both are empty if there is no type either."""
    kind, name = _text(props.get("_type")), _text(name_in(props))
    return kind, name or (f"#{vertex}" if kind else "")


def label(kind: str, name: str) -> str:
    """A line for each, which Graphviz shows as it is. Of a long name, the end says most."""
    short = name if len(name) <= _LABEL_WIDTH else "…" + name[1 - _LABEL_WIDTH :]
    return _LABEL_SYNTAX.sub(r"\\\g<0>", "\n".join(filter(None, (kind, short))))


def _text(value: Any) -> str:
    try:
        return "" if value is None else str(value)[:400]
    except Exception:  # a user's `__str__` must not break the run
        return ""
