"""Remove the nodes that a pass has left without a reader, for the optimizer.

That follows the change alone. The rule `remove-dead` would read the whole graph in every round.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from loom.dialects.onnx._constants import is_constant

SWEPT = "_swept"
"""On a graph whose unread nodes are to go after each pass, how many have gone."""


def is_removable(props: Mapping[str, Any]) -> bool:
    """An operator of another domain may be there for its side effects."""
    return props.get("_type") not in ("Input", "Output") and not props.get("domain")


def sweep(graph: Any, released: Iterable[int]) -> list[int]:
    """Gives the vertices that remain and have lost a reader. Constants always remain."""
    lost: Counter[int] = Counter(dict.fromkeys(released, 0))
    waiting, dead = list(lost), set[int]()
    while waiting:
        vertex = waiting.pop()
        if vertex in dead or graph.num_out_vx(vertex) > lost[vertex]:
            continue
        if is_removable(props := graph.pmap[vertex]) and not is_constant(props):
            dead.add(vertex)
            operands = list(graph.in_vx(vertex))
            lost.update(operands)
            waiting += operands
    if dead:
        graph.rm_vx(sorted(dead))
        graph.pmap[SWEPT] += len(dead)
    return sorted(lost.keys() - dead)
