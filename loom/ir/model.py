"""Between property dicts and one of the user's Pydantic models, which is never altered."""

from __future__ import annotations

from typing import Any

from pydantic import AliasChoices, BaseModel, RootModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import InitErrorDetails

from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.tracked import plain_copy
from loom.values import Props


class PropsModel:
    """Validates the properties of one type of element. `role` names that type in errors."""

    def __init__(self, cls: type[BaseModel], role: str) -> None:
        if not (isinstance(cls, type) and issubclass(cls, BaseModel)):
            raise ArgumentTypeError(f"{role} needs a Pydantic model class, not {cls!r}")
        self.cls = cls
        self._keys: dict[str, str] = {}
        for name, info in cls.model_fields.items():
            spellings = _spellings(cls, name, info)
            self._keys |= dict.fromkeys(spellings, spellings[0])
        if "_type" not in self._keys.values():
            raise ArgumentError(
                f"{cls.__name__}, the model of {role}, has no _type: "
                'add a field such as kind: str = Field(alias="_type")'
            )

    def validate(self, props: Props) -> BaseModel:
        """The model's instance, or Pydantic's `ValidationError`."""
        if self.cls.__pydantic_custom_init__:
            self._refuse_extras(props)
        # A validator may write to its input, and that belongs to the graph or the caller.
        return self.cls.model_validate(plain_copy(props), extra="forbid")

    def normalize(self, props: Props) -> Props:
        """The properties as they are stored: converted, with defaults, nested models as dicts."""
        stored: Props = as_data(self.validate(props))
        return stored | {"_type": props["_type"]}

    def accepts(self, key: str) -> bool:
        return key in self._keys

    def with_stored_keys(self, props: Props) -> Props:
        """The properties, each under the one key by which its field is stored."""
        return {self._keys.get(key, key): value for key, value in props.items()}

    def _refuse_extras(self, props: Props) -> None:
        # Pydantic does not carry `extra` through a model's own __init__.
        if extras := [key for key in props if key not in self._keys]:
            details = [
                InitErrorDetails(type="extra_forbidden", loc=(str(key),), input=props[key])
                for key in extras
            ]
            raise ValidationError.from_exception_data(self.cls.__name__, details)


def _spellings(cls: type[BaseModel], name: str, info: FieldInfo) -> list[str]:
    """The keys that a field accepts. It is stored under the first."""
    alias, config = info.validation_alias, cls.model_config
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    aliases = [choice for choice in choices if isinstance(choice, str)]
    if not aliases or config.get("validate_by_alias") is False:
        return [name]
    aliases.sort(key=lambda key: key != "_type")
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    return [*aliases, name] if by_name else aliases


def as_data(value: Any) -> Any:
    """The value with each model in it as a dict."""
    # Not model_dump: its serializers, exclusions and aliases give dicts that need not validate.
    if isinstance(value, RootModel):
        return as_data(value.root)
    if isinstance(value, BaseModel):
        cls = type(value)
        return {
            _spellings(cls, name, info)[0]: as_data(getattr(value, name))
            for name, info in cls.model_fields.items()
        }
    if type(value) is dict:
        return {key: as_data(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_data, value))
    return value
