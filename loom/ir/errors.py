"""The exception that only schemas raise."""

from __future__ import annotations

from typing import Any

from loom.errors import LoomError
from loom.ir.report import ValidationReport


class SchemaError(LoomError, RuntimeError):
    """A graph that fails a schema check. `report` has every issue."""

    def __init__(self, schema_name: str, report: ValidationReport) -> None:
        super().__init__(f"the graph is not valid {schema_name!r}: {report}")
        self.schema_name, self.report = schema_name, report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.schema_name, self.report), vars(self)
