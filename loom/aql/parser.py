"""The way in: anything that stands for a pattern, to a `Pattern`."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Protocol

from loom.aql.build_pattern import build_pattern
from loom.aql.pattern import Pattern
from loom.aql.read_tree import read_tree
from loom.errors import ArgumentTypeError


class QGraphLike(Protocol):
    """What identifies heterograph's `QGraph`, which Loom cannot count on importing."""

    pattern: str
    graph_def: Any


def parse(source: str | Pattern | QGraphLike) -> Pattern:
    """The pattern that AQL text describes. A `QGraph` stands for the text it was made from.

    >>> parse("q => (a | b) => d").names
    ('q', 'a', 'b', 'd')
    """
    if isinstance(source, Pattern):
        return source
    text = getattr(source, "pattern", None) if hasattr(source, "graph_def") else source
    if not isinstance(text, str):
        raise ArgumentTypeError(
            f"a pattern must be AQL text, a Pattern or a QGraph, not {type(source).__name__}"
        )
    return _parse_text(text)


@lru_cache(maxsize=256)
def _parse_text(text: str) -> Pattern:
    return build_pattern(text, read_tree(text))
