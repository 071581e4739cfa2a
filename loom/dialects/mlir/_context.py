"""What xDSL knows of MLIR's dialects."""

from __future__ import annotations

from functools import cache

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import Builtin
from xdsl.ir import Dialect, Operation
from xdsl.irdl import IRDLOperation, OpDef
from xdsl.traits import (
    IsTerminator,
    MemoryEffect,
    MemoryReadEffect,
    NoMemoryEffect,
    SymbolOpInterface,
)


class _Resources(OpAsmDialectInterface):
    """xDSL's own is shared by the whole process, and renames a key that it has seen before."""

    def declare_resource(self, key: str) -> str:
        return super().declare_resource(key) if self.lookup(key) is None else key


def new_context() -> Context:
    context = Context(allow_unregistered=True)
    operations, attributes = list(Builtin.operations), list(Builtin.attributes)
    context.load_dialect(Dialect("builtin", operations, attributes, [_Resources()]))
    for name, factory in get_all_dialects().items():
        if name != "builtin":
            context.register_dialect(name, factory)
    return context


@cache
def class_named(name: str) -> type[Operation]:
    return new_context().get_op(name)


@cache
def definition_of(kind: type[Operation]) -> OpDef | None:
    return kind.get_irdl_definition() if issubclass(kind, IRDLOperation) else None


@cache
def effect_marks(kind: type[Operation]) -> dict[str, bool]:
    """An operation that only reads memory may be dropped, but not merged with another."""
    effects = kind.get_traits_of_type(MemoryEffect)  # type: ignore[type-abstract]
    if not effects or kind.has_trait(IsTerminator) or kind.has_trait(SymbolOpInterface):
        return {"effect": True}
    if all(isinstance(effect, NoMemoryEffect) for effect in effects):
        return {}
    if all(isinstance(effect, MemoryReadEffect) for effect in effects):
        return {"reads": True}
    return {"effect": True}
