"""Types that rules look for, that nothing has, and that are close to one that something has."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from loom.aql import Pattern
from loom.graph.dialect import dialect_of
from loom.graph.host import Host
from loom.language.pattern import TYPE_KEY, Constant
from loom.language.replacement import Replacement
from loom.language.statements import RuleStatement

_CLOSE = 0.8
"""Less alike than this, two names are more often two operators."""


def misspelt_types(host: Host, rules: Sequence[RuleStatement]) -> Iterator[str]:
    codes = host.store.present_types()
    present = (json.loads(text) for text, code in host.store.codes.by_text.items() if code in codes)
    dialect = dialect_of(host.graph)
    known = {name for name in present if isinstance(name, str)}
    known.update(dialect.known_types() if dialect else ())
    made = {name for rule in rules for name in _made(rule)}
    by_folded = {name.casefold(): name for name in sorted(known)}
    # A dialect lists all its types, so there a rule's own new ones can be misspelt too.
    seen = known if dialect else known | made
    for rule in rules:
        for name in dict.fromkeys([*_sought(rule), *_made(rule)]):
            if name not in seen and (
                near := get_close_matches(name.casefold(), by_folded, 1, _CLOSE)
            ):
                yield (
                    f"rule {rule.name!r} ({rule.place.line}) names the type {name!r}, "
                    f"which no vertex has; did you mean {by_folded[near[0]]!r}?"
                )


def _sought(rule: RuleStatement) -> Iterator[str]:
    for select in (rule.sides.select, *rule.sides.unless):
        yield from _types_in(select) if isinstance(select, Pattern) else select.types


def _made(rule: RuleStatement) -> Iterator[str]:
    if isinstance(right := rule.sides.rewrite, Replacement):
        return (vertex.type for vertex in right.vertices if vertex.type is not None)
    return _types_in(right[0])


def _types_in(pattern: Pattern) -> Iterator[str]:
    for clause in (clause for node in pattern.nodes for clause in node.clauses()):
        for operand in clause.operands if clause.subject == TYPE_KEY else ():
            if isinstance(operand, Constant) and isinstance(operand.value, str):
                yield operand.value
