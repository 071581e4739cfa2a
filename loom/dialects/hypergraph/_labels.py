"""Comparing labels and types, which may be any Python values."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np


class _Wildcard(Enum):
    ANY = "ANY"

    def __repr__(self) -> str:
        return "ANY"


ANY = _Wildcard.ANY
"""In a left-hand side, any label or type, or any item of a tuple or field of a dataclass."""


def head(value: Any) -> str:
    """A key for SQL. Values that are the `same` share it, and so may others."""
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if isinstance(value, tuple):
        return f"{head(value[0]) if value else ''}()"
    return type(value).__name__


def wire_type(node_type: Any) -> str:
    return f"wire:{head(node_type)}"


def op_type(label: Any) -> str:
    return f"op:{head(label)}"


def has_wildcard(value: Any) -> bool:
    return value is ANY or any(map(has_wildcard, _parts(value) or ()))


def has_head(value: Any) -> bool:
    """Whether all that fits this pattern has its `head`."""
    return has_head(value[0]) if isinstance(value, tuple) and value else value is not ANY


def same(pattern: Any, value: Any, wildcards: bool = False) -> bool:
    if pattern is value or (wildcards and pattern is ANY):
        return True
    if isinstance(pattern, str):
        return isinstance(value, str) and pattern == value
    both_tuples = isinstance(pattern, tuple) and isinstance(value, tuple)
    if type(pattern) is not type(value) and not both_tuples:
        return False
    if (ours := _parts(pattern)) is not None:
        theirs = _parts(value) or ()
        return len(ours) == len(theirs) and all(
            same(a, b, wildcards) for a, b in zip(ours, theirs, strict=True)
        )
    if isinstance(pattern, np.ndarray):
        return pattern.dtype == value.dtype and np.array_equal(pattern, value)
    if hasattr(pattern, "is_isomorphic") and not isinstance(pattern, type):
        return bool(pattern.is_isomorphic(value))
    return head(pattern) == head(value) and bool(pattern == value)


def _parts(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, tuple | list):
        return tuple(value)
    if is_dataclass(value) and not isinstance(value, type):
        return tuple(getattr(value, field.name) for field in fields(value) if field.compare)
    return None
