"""Typed IRs: schemas, their validation, extension attributes, and structural rules."""

from loom.ir.check_schema import CheckSchemaRule
from loom.ir.errors import SchemaError
from loom.ir.extensions import ExtensionRegistry
from loom.ir.report import Issue, Severity, ValidationReport
from loom.ir.schema import IRSchema
from loom.ir.scoped_name import ScopedName
from loom.ir.structure import require_acyclic, require_arity, require_connected

__all__ = [
    "CheckSchemaRule",
    "ExtensionRegistry",
    "IRSchema",
    "Issue",
    "SchemaError",
    "ScopedName",
    "Severity",
    "ValidationReport",
    "require_acyclic",
    "require_arity",
    "require_connected",
]
