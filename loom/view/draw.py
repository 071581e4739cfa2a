"""Works out a graph's styles for some of its elements, by `HGraph`'s conventions.

A style's value may be a function. The function under `#name` has the last word on `name`, and
keys that start with `!` are not for Graphviz.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from loom.values import parallel_props
from loom.view.caption import label, type_and_name
from loom.view.describe import describe
from loom.view.state import Attributes, Drawing, DrawnElement, Inputs, Key

MAX_INPUTS = 32
_MAX_ATTRIBUTE = 4000
_MAKERS_OF_ID_LABELS = ("loom.graph.style", "heterograph.hgraph")
"""A new graph of either kind has a label function from one of these, which gives just the ID."""


def draw(
    graph: Any,
    elements: Iterable[Key],
    props: Callable[[Key], Mapping[Any, Any]],
    inputs: Callable[[int], Iterable[int]],
    *,
    total: int,
    overrides: Sequence[Mapping[str, Any] | None] = (None, None, None),
    forgiving: bool = True,
) -> Drawing:
    """Draw these elements. When `forgiving`, a style function that raises is passed over."""
    tables = (graph.style, graph.vstyle, graph.estyle)
    whole, vertex, edge = (
        _Style({**table, **(override or {})}, forgiving)
        for table, override in zip(tables, overrides, strict=True)
    )
    has_id_labels = getattr(vertex.functions.get("label"), "__module__", "") in _MAKERS_OF_ID_LABELS
    parts: dict[Key, DrawnElement] = {}
    for key in elements:
        if isinstance(key, tuple):
            parts[key] = DrawnElement(describe(props(key)), edge.of(graph, key))
        else:
            own, style = props(key), vertex.of(graph, key)
            ports, words = _inputs(key, inputs(key), props), type_and_name(own, key)
            if has_id_labels and any(words):
                style["label"] = label(*words)
            parts[key] = DrawnElement(describe(own), style, ports, " ".join(words).strip())
    clusters = []
    cluster = whole.functions.pop("cluster", None)
    style = whole.of(graph)
    try:
        for index in range(int(style.pop("nclusters", 0))):
            clusters.append(_Style(cluster(graph, index) if cluster else {}, forgiving).fixed)
    except Exception:
        if not forgiving:
            raise
    return Drawing(parts, style, clusters, describe(graph.pmap), total)


def _inputs(
    vertex: int, sources: Iterable[int], props: Callable[[Key], Mapping[Any, Any]]
) -> Inputs:
    slots: dict[int, int] = {}
    others: list[int] = []
    for source in islice(sources, MAX_INPUTS + 1):
        edge: Any = props((source, vertex))
        for use in (edge, *parallel_props(edge)[:MAX_INPUTS]):
            index = use.get("index")
            if type(index) is int and 0 <= index <= MAX_INPUTS and index not in slots:
                slots[index] = source
            else:
                others.append(source)
    operands: Inputs = tuple(slots.get(n, "absent") for n in range(max(slots, default=-1) + 1))
    listed = (*operands, *others)
    return listed if len(listed) <= MAX_INPUTS else (*listed[:MAX_INPUTS], "more")


class _Style:
    def __init__(self, table: Mapping[str, Any], forgiving: bool) -> None:
        self.forgiving = forgiving
        self.fixed: Attributes = {}
        self.functions: dict[str, Any] = {}
        for name, value in table.items():
            if value is None or not isinstance(name, str) or name.startswith(("#", "!")):
                continue
            if (wrapper := table.get(f"#{name}")) is not None:
                self.functions[name] = _wrapped(value, wrapper)
            elif callable(value):
                self.functions[name] = value
            else:
                self.fixed[name] = str(value)[:_MAX_ATTRIBUTE]

    def of(self, *arguments: Any) -> Attributes:
        attributes = self.fixed.copy()
        for name, function in self.functions.items():
            try:
                if (value := function(*arguments)) is not None:
                    attributes[name] = str(value)[:_MAX_ATTRIBUTE]
            except Exception:
                if not self.forgiving:
                    raise
        return attributes


def _wrapped(value: Any, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    def evaluate(*arguments: Any) -> Any:
        inner = value(*arguments) if callable(value) else value
        return None if inner is None else wrapper(*arguments, inner)

    return evaluate
