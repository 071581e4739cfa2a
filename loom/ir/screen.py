"""The fast path of validation: one call into Pydantic's core clears a whole chunk of elements.

It checks each model's fields as a typed dict, so no instances are built. It only picks suspects;
the models themselves have the last word on those.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator, core_schema

from loom.values import Props


class Screen:
    """Finds the property dicts that may be invalid, given the model of each `_type`."""

    def __init__(self, models: Mapping[str, type[BaseModel]]) -> None:
        choices: dict[Any, Any] = {}
        definitions: dict[str, Any] = {}
        self._unscreened: set[str] = set()
        for name, model in models.items():
            schema: Any = model.__pydantic_core_schema__
            if model.__pydantic_complete__ and _is_declarative(schema):
                definitions |= {item["ref"]: item for item in schema.get("definitions", ())}
                choices[name] = _as_typed_dict(schema)
            if choices.get(name) is None:
                choices[name] = core_schema.any_schema()
                self._unscreened.add(name)
        chunk = core_schema.list_schema(core_schema.tagged_union_schema(choices, "_type"))
        self._validator = SchemaValidator(
            core_schema.definitions_schema(chunk, list(definitions.values()))
        )

    def suspects(self, chunk: list[Props]) -> list[int]:
        """The positions, in ascending order, of the dicts that need a closer look."""
        found: set[int] = set()
        try:
            self._validator.validate_python(chunk, extra="forbid")
        except ValidationError as error:
            details = error.errors(include_url=False, include_context=False, include_input=False)
            found = {int(detail["loc"][0]) for detail in details}
        if self._unscreened:
            found |= {
                position
                for position, props in enumerate(chunk)
                if position not in found and props["_type"] in self._unscreened
            }
        return sorted(found)


def _is_declarative(schema: Any) -> bool:
    """Whether validation runs none of the user's code, which may need instances or write."""
    if isinstance(schema, list | tuple):
        return all(map(_is_declarative, schema))
    if not isinstance(schema, dict):
        return True
    kind = schema.get("type")
    if not isinstance(kind, str):  # a table of fields or choices, whose keys are the user's
        return all(map(_is_declarative, schema.values()))
    if kind.startswith("function") or callable(schema.get("discriminator")):
        return False
    if any(map(schema.get, ("custom_init", "post_init", "default_factory_takes_data"))):
        return False
    unused = ("metadata", "serialization", "default")
    return all(_is_declarative(part) for key, part in schema.items() if key not in unused)


def _as_typed_dict(schema: Any) -> Any:
    """A schema for the model's fields alone, or None for a model of another shape."""
    if schema["type"] == "definitions":
        schema = schema["schema"]
    if schema["type"] != "model" or schema["schema"]["type"] != "model-fields":
        return None
    fields = {
        name: core_schema.typed_dict_field(
            field["schema"],
            required=field["schema"]["type"] != "default",
            validation_alias=field.get("validation_alias"),
        )
        for name, field in schema["schema"]["fields"].items()
    }
    return core_schema.typed_dict_schema(fields, config=schema.get("config"))
