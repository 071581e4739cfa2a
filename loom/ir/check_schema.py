"""A schema as a rule, to guard the start or the end of a run."""

from __future__ import annotations

from typing import Any

from loom.engine import Rule
from loom.errors import ArgumentTypeError
from loom.ir.errors import SchemaError
from loom.ir.schema import IRSchema


class CheckSchemaRule(Rule):
    """Changes nothing, and raises `SchemaError`, a `RuntimeError`, if the graph has errors."""

    def __init__(self, schema: IRSchema, name: str | None = None) -> None:
        if not isinstance(schema, IRSchema):
            raise ArgumentTypeError(f"CheckSchemaRule needs an IRSchema, not {schema!r}")
        super().__init__(
            name=name or f"check-{schema.name}",
            description=f"Check that the graph is valid {schema.name}",
        )
        self.schema = schema

    def apply(self, graph: Any) -> bool:
        report = self.schema.validate(graph)
        if not report.ok:
            raise SchemaError(self.schema.name, report)
        return False
