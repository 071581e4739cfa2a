"""What rules need to know about PyTorch's graphs."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from loom.dialects.fx._arguments import attrs_text
from loom.dialects.fx._source import source_of
from loom.dialects.fx._targets import STATE_TYPES, attribute, known_types
from loom.engine import Dialect, Rewritten


class FxDialect(Dialect):
    graph_type = "fx"
    fixed_types = ("Input", "Output")
    inferred_keys = ("shape", "dtype")
    pinned_key = "pinned"

    def known_types(self) -> Collection[str]:
        return known_types()

    def tensor(self, vertex: int, output: int) -> Any:
        """None unless it is a parameter or a buffer, and the program never writes it."""
        props = self.graph.pmap[vertex]
        if props.get("_type") not in ("Parameter", "Buffer") or "pinned" in props:
            return None
        if "value" in props:
            return props["value"]
        return attribute(source_of(self.graph).module, props["target"]).detach()

    def content(self, vertex: int) -> str | None:
        props = self.graph.pmap[vertex]
        kind, target = props.get("_type"), props.get("target")
        if "pinned" in props or kind in self.fixed_types or (kind in STATE_TYPES and not target):
            return None
        return attrs_text([kind, target, props.get("attrs") or {}])

    def after_pass(self, change: Rewritten) -> None:
        """A new vertex that replaces a value has that value's shape and type."""
        created = set(change.created)
        for old, _, vertex, _ in change.replaced:
            if vertex in created and "_origin" not in (props := self.graph.pmap[vertex]):
                known = {key: old[key] for key in ("shape", "dtype", "_replaces") if key in old}
                if "_origin" in old:
                    known["_replaces"] = old["_origin"]
                props.update(known | dict(props))
