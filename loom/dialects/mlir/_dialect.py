"""What rules need to know about MLIR."""

from __future__ import annotations

from collections.abc import Collection

from xdsl.dialects import get_all_dialects
from xdsl.irdl import VariadicDef

from loom.dialects.mlir._context import class_named, definition_of, effect_marks
from loom.engine import Dialect, Placement, Rewritten


class MlirDialect(Dialect):
    graph_type = "mlir"
    fixed_types = ("block", "argument")
    output_keys = ("type",)
    pinned_key = "pinned"
    effect_key = "effect"
    placement = Placement(
        location_keys=("function", "file", "line", "column", "_location"),
        type_key="type",
        choice_types=("arith.select", "llvm.select"),
    )

    def known_types(self) -> Collection[str]:
        """The operations of the dialects that the module was loaded with."""
        factories = get_all_dialects()
        names = factories.keys() & self.graph.pmap.get("_dialects", ())
        return {operation.name for name in names for operation in factories[name]().operations}

    def content(self, vertex: int) -> str | None:
        props = self.graph.pmap[vertex]
        if props.get("effect") or props.get("reads"):
            return None
        attrs = sorted(props.get("attrs", {}).items())
        return repr((props.get("_type"), props.get("type"), props.get("_results"), attrs))

    def after_pass(self, change: Rewritten) -> None:
        for vertex in change.created:
            props = self.graph.pmap[vertex]
            if "_properties" in props or props.get("_type") in self.fixed_types:
                continue  # it was loaded, and has only been given new values
            kind = class_named(str(props.get("_type")))
            props.update(effect_marks(kind))
            props.setdefault("attrs", {})
            definition = definition_of(kind)
            if definition is None or "_results" in props:
                continue
            results = [result for _, result in definition.results]
            if not results:
                props.pop("type", None)
            elif len(results) > 1 and not any(isinstance(own, VariadicDef) for own in results):
                props["_results"] = [{"type": props.get("type")} for _ in results]
