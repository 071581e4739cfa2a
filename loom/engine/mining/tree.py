"""A pattern as a tree of operators, and the term that spells it."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple, TypeAlias

from loom.engine.mining.operators import Signature

Port: TypeAlias = tuple[int, int]
"""A node's position in its tree, and one of its slots."""

ROOT: Port = (-1, 0)
"""Where the tree's own result goes."""

_KEYWORDS = ("as", "if", "unless", "not", "rule", "pattern", "test", "use", "input", "commutative")


class Node(NamedTuple):
    """An operator, and the port that one of its outputs goes to."""

    port: Port
    signature: int
    output: int


Tree: TypeAlias = tuple[Node, ...]
"""Each node comes before its operands, and those in the order of their slots."""


def next_ports(tree: Tree, signatures: Sequence[Signature]) -> Iterator[Port]:
    """Where a further node keeps that order. So each tree grows from just one smaller tree."""
    position, taken = len(tree) - 1, -1
    while position >= 0:
        slots = signatures[tree[position].signature].slots
        yield from ((position, slot) for slot in slots if slot > taken)
        position, taken = tree[position].port


def spell_tree(tree: Tree, signatures: Sequence[Signature], same: Mapping[Port, Port]) -> str:
    """Ports that `same` takes to the same port have one value, and so one name."""
    uses = Counter(same.values())
    operators = {same[node.port]: position for position, node in enumerate(tree)}
    names: dict[Port, str] = {}
    unused = _names()

    def spell(port: Port) -> str:
        if port not in same:
            return f"{next(unused)}?"
        if (value := same[port]) in names:
            return names[value]
        if value not in operators or uses[value] > 1:
            names[value] = next(unused)
        if value not in operators:
            return names[value]
        _, signature, output = tree[position := operators[value]]
        kind, width, _ = signatures[signature]
        operands = ", ".join(spell((position, slot)) for slot in range(width))
        text = f"{_spell_type(kind)}({operands})" + (f"[{output}]" if output else "")
        return f"{text} as {names[value]}" if value in names else text

    return spell(ROOT)


def _names() -> Iterator[str]:
    return (f"{letter}{number or ''}" for number in count() for letter in ascii_lowercase)


def _spell_type(name: str) -> str:
    is_bare = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name not in _KEYWORDS
    return name if is_bare else json.dumps(name, ensure_ascii=not name.isprintable())
