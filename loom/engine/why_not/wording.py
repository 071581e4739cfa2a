"""Clauses as AQL, and what the graph has in their place."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from loom.engine.why_not.probe import Match, Probe
from loom.graph.host import Host
from loom.language.pattern import (
    TYPE_KEY,
    Attribute,
    Edge,
    Key,
    Node,
    Operand,
    Parameter,
    Reference,
)
from loom.values import ABSENT, canonical, lookup, parallel_props

_LONGEST_VALUE = 60


def key_text(key: Key) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{_word(step)}" for step in key)
    return "".join(steps).removeprefix(".")


def value_text(value: Any) -> str:
    if value is ABSENT:
        return "absent"
    text = canonical(value)
    if text is None:
        return f"of type {type(value).__name__}, which JSON cannot hold"
    plain = json.loads(text)
    text = json.dumps(plain, ensure_ascii=False) if isinstance(plain, str) else repr(plain)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def clause_text(clause: Attribute) -> str:
    types = clause.subject in (TYPE_KEY, "via")
    operands = " | ".join(_operand_text(operand, bare=types) for operand in clause.operands)
    if clause.subject == TYPE_KEY and clause.operator == ":":
        return operands
    operator = ":" if clause.operator == ":" else f" {clause.operator}"
    return f"{_subject_text(clause)}{operator} {operands}"


def element_text(element: Node | Edge) -> str:
    clauses = ", ".join(map(clause_text, element.attributes))
    braces = f"{{{clauses}}}" if clauses else ""
    if isinstance(element, Node):
        return f"{element.name} {braces}".rstrip()
    return f"{element.source} ={braces}>{'+' * element.is_path} {element.target}"


def label(host: Host, vertex: int) -> str:
    props = host.props(vertex)
    words = (props.get("_type"), props.get("name"), f"#{props.get('_id', vertex)}")
    return " ".join(word for word in words if isinstance(word, str) and word)


def actual(host: Host, vertex: int, clause: Attribute) -> str:
    """What a vertex has for the subject of a clause."""
    if isinstance(clause.subject, str):
        edges = [(source, vertex) for source in host.sources(vertex)]
        if clause.subject in ("out", "uses"):
            edges = [(vertex, target) for target in host.targets(vertex)]
        if clause.subject in ("in", "out"):
            return f"the {clause.subject}-degree is {len(edges)}"
        further = sum(len(parallel_props(host.props(edge))) for edge in edges)
        return f"the number of {clause.subject} is {len(edges) + further}"
    return _has(host.props(vertex), clause.subject)


def actual_on_edge(host: Host, edge: tuple[int, int], clause: Attribute) -> str:
    assert isinstance(clause.subject, tuple)
    props = host.props(edge)
    found = (_has(one, clause.subject) for one in (props, *parallel_props(props)))
    return ", and on a parallel edge ".join(found)


def failure(probe: Probe, element: Node | Edge, match: Match) -> str:
    """The reason for an element that has been cut down to its one failing clause."""
    host, (clause,) = probe.host, element.attributes
    if isinstance(element, Node):
        facts = [actual(host, match[element.name], clause)]
    elif element.is_path:
        facts = [f"every path from {element.source} to {element.target} breaks this"]
    else:
        facts = [actual_on_edge(host, (match[element.source], match[element.target]), clause)]
    for operand in clause.operands:
        if isinstance(operand, Reference):
            value = lookup(host.props(match[operand.node]), operand.key)
            facts.append(f"{_operand_text(operand)} is {value_text(value)}")
        elif isinstance(operand, Parameter) and probe.params:
            facts.append(f"${operand.name} is {value_text(probe.params[operand.name])}")
    return f"{element_text(element)} fails: {', and '.join(facts)}"


def _has(props: Mapping[Any, Any], key: Key) -> str:
    subject = "the type" if key == TYPE_KEY else key_text(key)
    return f"{subject} is {value_text(lookup(props, key))}"


def _subject_text(clause: Attribute) -> str:
    return f"@{clause.subject}" if isinstance(clause.subject, str) else key_text(clause.subject)


def _operand_text(operand: Operand, *, bare: bool = False) -> str:
    if isinstance(operand, Reference):
        return key_text((operand.node, *operand.key))
    if isinstance(operand, Parameter):
        return f"${operand.name}"
    value = operand.value
    return _word(value) if bare and isinstance(value, str) else value_text(value)


def _word(text: str) -> str:
    return text if text.isidentifier() else json.dumps(text, ensure_ascii=False)
