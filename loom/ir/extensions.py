"""Extension attributes: values under a vertex's `ext`, keyed by scoped name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, RootModel, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.tracked import plain_copy
from loom.ir.model import as_data
from loom.ir.scoped_name import ScopedName

EXT = "ext"


class ExtensionRegistry(Mapping[ScopedName, type[BaseModel]]):
    """The Pydantic model of each known extension. Values under other names pass unchecked.

    `owner` names the vertex in errors, which are Pydantic's `ValidationError`.
    """

    def __init__(self, models: Mapping[Any, type[BaseModel]] | None = None) -> None:
        if not isinstance(models, Mapping | None):
            raise ArgumentTypeError("extensions must be a dict from scoped names to models")
        self._models: dict[str, type[BaseModel]] = {}
        for name, model in (models or {}).items():
            self.register(name, model)

    def register(self, name: str | ScopedName, model: type[BaseModel]) -> None:
        """Give a name its model. A name keeps the first that it is given."""
        key = str(ScopedName.parse(name))
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise ArgumentTypeError(f"{key} needs a Pydantic model class, not {model!r}")
        if self._models.setdefault(key, model) is not model:
            raise ArgumentError(f"{key} has the model {self._models[key].__name__} already")

    def parse(self, name: str | ScopedName, value: Any, owner: str = "a vertex") -> Any:
        """The model's instance, or a `RootModel`'s root. An unknown name's value is copied."""
        key = str(name)
        if key not in self._models:
            return plain_copy(value)
        try:
            # As data, since Pydantic trusts an instance, and a validator may write to its input.
            parsed = self._models[key].model_validate(plain_copy(as_data(value)), extra="forbid")
        except ValidationError as error:
            details = [
                _detail(item["type"], (key, *item["loc"]), item["msg"], item["input"])
                for item in error.errors(include_url=False)
            ]
            raise ValidationError.from_exception_data(owner, details) from None
        return parsed.root if isinstance(parsed, RootModel) else parsed

    def normalize(self, ext: Mapping[Any, Any], owner: str = "a vertex") -> dict[str, Any]:
        """A vertex's `ext` as it is stored: printed names, and plain data with defaults."""
        if not isinstance(ext, Mapping):
            detail = _detail("dict_type", (), "must be a dict from scoped names to values", ext)
            raise ValidationError.from_exception_data(owner, [detail])
        stored = {}
        for name, value in ext.items():
            try:
                key = str(ScopedName.parse(name))
            except ArgumentError as error:
                detail = _detail("scoped_name", (str(name),), str(error), name)
                raise ValidationError.from_exception_data(owner, [detail]) from None
            parsed = self.parse(key, value, owner)
            stored[key] = as_data(parsed) if key in self._models else parsed
        return stored

    def __getitem__(self, name: str | ScopedName) -> type[BaseModel]:
        return self._models[str(name)]

    def __iter__(self) -> Iterator[ScopedName]:
        return map(ScopedName.parse, self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<ExtensionRegistry: {', '.join(self._models) or 'empty'}>"


def extension_faults(registry: ExtensionRegistry, ext: Any) -> list[str]:
    """What is wrong with a stored `ext`, a line for each fault."""
    if not isinstance(ext, dict):
        return ["ext: must be a dict from scoped names to values"]
    found = []
    for name, value in ext.items():
        if isinstance(name, ScopedName):  # no query would find it
            found.append(f"ext.{name}: the key must be a string")
        try:
            registry.normalize({name: value})
        except ValidationError as error:
            found += [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
    return found


def _detail(kind: Any, place: tuple[str | int, ...], message: Any, value: Any) -> InitErrorDetails:
    return InitErrorDetails(type=PydanticCustomError(kind, message), loc=(EXT, *place), input=value)
